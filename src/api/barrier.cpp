#include "api/barrier.hpp"

#include "base/environment.hpp"
#include "base/utf8.hpp"

#include <cstdio>

namespace rnnc {
namespace {

// Fixed in size, so that a failure to allocate can be reported too.
thread_local std::array<char, 2048> last_error{};

rnn_status remember(rnn_status status, const char *function, const char *message) noexcept {
    std::snprintf(last_error.data(), last_error.size(), "%s: %s", function, message);
    // Names from a file may be cut short or not be text at all, and bindings decode this as UTF-8.
    replace_invalid_utf8(last_error.data());
    try {
        if (verbosity_from_environment().errors) print_verbose("error", last_error.data());
    } catch (const std::bad_alloc &) { // NOLINT(bugprone-empty-catch): the status matters more
    }
    return status;
}

} // namespace

rnn_status status_of_current_exception(const char *function) noexcept {
    try {
        throw;
    } catch (const Error &error) {
        return remember(error.status(), function, error.what());
    } catch (const std::bad_alloc &) {
        return remember(RNN_OUT_OF_MEMORY, function, "out of memory");
    } catch (const std::exception &error) {
        return remember(RNN_INTERNAL_ERROR, function, error.what());
    } catch (...) {
        return remember(RNN_INTERNAL_ERROR, function, "unknown exception");
    }
}

} // namespace rnnc

const char *rnn_last_error() { return rnnc::last_error.data(); }
