#include "os/environment.hpp"

#include "os/paths.hpp"
#include "os/windows/win32.hpp"

#include <cstdio>
#include <optional>

namespace rnnc {
namespace {

// Not getenv: each C runtime in a process has its own copy, which misses the host's changes.
std::optional<std::string> variable_named(const char *name) {
    const std::filesystem::path wide_name = name;
    std::wstring value(GetEnvironmentVariableW(wide_name.c_str(), nullptr, 0), L'\0');
    if (value.empty()) return std::nullopt;
    GetEnvironmentVariableW(wide_name.c_str(), value.data(), value.size());
    return utf8_of(value.c_str());
}

} // namespace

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

std::string cache_folder() {
    if (const auto named = variable_named("RNN_CACHE_DIR")) return *named;
    const std::string caches = variable_named("LOCALAPPDATA").value_or("");
    return caches.empty() ? "" : concat(caches, "\\librnn_c");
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
