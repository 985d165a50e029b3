#include "api/barrier.hpp"

#include "base/text.hpp"
#include "os/environment.hpp"

#include <cstdio>

namespace rnnc {
namespace {

// Fixed in size, so that a failure to allocate can be reported too.
thread_local std::array<char, 2048> last_error{};

rnn_status remember(rnn_status status, const char *function, const char *message) noexcept {
    const size_t start = std::snprintf(last_error.data(), last_error.size(), "%s: ", function);
    // A message may hold names from a file. Programs print it, and bindings decode it as UTF-8.
    const std::span room = std::span(last_error).subspan(start, last_error.size() - start - 1);
    last_error.at(start + write_escaped(message, room)) = '\0';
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
    } catch (const std::length_error &) { // a vector that the address space cannot hold
        return remember(RNN_OUT_OF_MEMORY, function, "out of memory");
    } catch (const std::exception &error) {
        return remember(RNN_INTERNAL_ERROR, function, error.what());
    } catch (...) {
        return remember(RNN_INTERNAL_ERROR, function, "unknown exception");
    }
}

} // namespace rnnc

const char *rnn_last_error() { return rnnc::last_error.data(); }
