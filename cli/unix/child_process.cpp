#include "unix/child_process.hpp"

#include "files.hpp"

#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

namespace {

void limit(int resource, int64_t most) {
    rlimit own{};
    getrlimit(resource, &own);
    own.rlim_cur = own.rlim_max = std::min<rlim_t>(own.rlim_cur, most);
    setrlimit(resource, &own);
}

// The result, or a message, is followed by a byte with the status.
[[noreturn]] void serve(const rnnc::Descriptor &pipe, const ChildLimits &limits,
                        const std::function<std::string()> &work) {
    close(STDERR_FILENO);
    limit(RLIMIT_CORE, 0);
    limit(RLIMIT_CPU, limits.seconds);
#ifndef __SANITIZE_ADDRESS__ // whose shadow memory would count
    limit(RLIMIT_DATA, limits.bytes);
#endif
    const auto send = [&](std::string_view bytes, rnn_status status) {
        pipe.write(std::as_bytes(std::span(bytes)), "");
        pipe.write(std::array{static_cast<std::byte>(status)}, "");
    };
    try {
        try {
            send(work(), RNN_OK);
        } catch (const rnnc::Error &error) {
            send(error.what(), error.status());
        }
    } catch (...) {
        _exit(1);
    }
    _exit(0);
}

} // namespace

std::optional<std::string> result_of_child(const ChildLimits &limits,
                                           const std::function<std::string()> &work) {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) fail("cannot make a pipe: ", last_system_error());
    rnnc::Descriptor reading(ends[0]);
    rnnc::Descriptor writing(ends[1]);
    // If whoever started the program ignores this signal, the child's status would be lost.
    std::signal(SIGCHLD, SIG_DFL);
    const pid_t child = fork();
    if (child < 0) fail("cannot start a process: ", last_system_error());
    if (child == 0) {
        reading.reset(-1);
        serve(writing, limits, work);
    }
    writing.reset(-1);
    std::string bytes = read_all(reading);
    int ending = 0;
    rnnc::uninterrupted([&] { return waitpid(child, &ending, 0); });
    if (ending != 0 || bytes.empty()) return std::nullopt;
    const auto status = static_cast<rnn_status>(static_cast<unsigned char>(bytes.back()));
    bytes.pop_back();
    if (status != RNN_OK) throw rnnc::Error(status, bytes);
    return bytes;
}
