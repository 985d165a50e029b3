#include "os/environment.hpp"

#include "base/text.hpp"
#include "os/posix/differences.hpp"

#include <cstdio>

namespace rnnc {

std::string environment_value(const char *name) {
    const char *given = trusted_variable(name);
    std::string value = given != nullptr ? given : "";
    for (char &letter : value)
        if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    return value;
}

bool environment_flag(const char *name) {
    const std::string value = environment_value(name);
    return !value.empty() && value != "0";
}

std::string cache_folder() {
    if (const char *named = trusted_variable("RNN_CACHE_DIR")) return named;
    const char *caches = trusted_variable("XDG_CACHE_HOME");
    if (caches != nullptr && *caches == '/') return concat(caches, "/librnn_c");
    const char *home = trusted_variable("HOME");
    return home != nullptr && *home == '/' ? concat(home, caches_in_home, "/librnn_c") : "";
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
}

} // namespace rnnc
