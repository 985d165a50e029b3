// The RNN_* environment variables, and the lines that RNN_VERBOSE asks for.
#pragma once

#include <optional>
#include <string>

namespace rnnc {

std::optional<std::string> variable_named(const char *name);
struct Verbosity {
    bool errors = false;
    bool executions = false;
    bool plans = false;
};

// In lower case; empty when unset, and in a set-user-ID program.
std::string environment_value(const char *name);
bool environment_flag(const char *name);
// RNN_CACHE_DIR, or else ours among the user's caches. Empty for none.
std::string cache_folder();

Verbosity verbosity_from_environment();
void print_verbose(const char *event, const char *details);

// For a call that has already run, and so must not fail: without memory, the line is left out.
template <class MakeText>
void report_verbosely(const char *kind, MakeText make_text) {
    try {
        print_verbose(kind, make_text().c_str());
    } catch (const std::bad_alloc &) { // NOLINT(bugprone-empty-catch)
    }
}

} // namespace rnnc
