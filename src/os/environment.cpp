#include "os/environment.hpp"

#include "base/text.hpp"

#include <cstdio>

namespace rnnc {

std::string environment_value(const char *name) {
    std::string value = variable_named(name).value_or("");
    for (char &letter : value)
        if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    return value;
}

bool environment_flag(const char *name) {
    const std::string value = environment_value(name);
    return !value.empty() && value != "0";
}

Verbosity verbosity_from_environment() {
    const std::string value = environment_value("RNN_VERBOSE");
    Verbosity verbosity;
    for (const std::string_view word : split(value, ',')) {
        const bool all = word == "2" || word == "all" || word == "profile";
        verbosity.executions |= all || word == "1" || word == "profile_exec";
        verbosity.plans |= all || word == "profile_create";
        verbosity.errors |= all || word == "1" || word == "error";
    }
    return verbosity;
}

void print_verbose(const char *event, const char *details) {
    std::fprintf(stderr, "rnn_verbose,%s,%s\n", event, details);
    std::fflush(stderr); // Windows buffers it, unless it is a console
}

} // namespace rnnc
