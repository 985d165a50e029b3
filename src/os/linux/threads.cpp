#include "os/threads.hpp"

#include "base/sizes.hpp"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <mutex>

namespace rnnc {
namespace {

// A number and one of the letters B, K, M and G, with K by default. 0 if the variable is not set.
size_t stack_bytes_in(const char *variable) {
    const char *text = std::getenv(variable); // NOLINT(concurrency-mt-unsafe): as OpenMP does
    if (text == nullptr) return 0;
    char *unit = nullptr;
    const size_t number = std::strtoull(text, &unit, 10);
    while (*unit == ' ') ++unit;
    const size_t power = std::string_view("bkmg").find(static_cast<char>(*unit | ('a' - 'A')));
    return number << 10 * (power == std::string_view::npos ? 1 : power);
}

struct Probe {
    pthread_t handle;
    pid_t id;
    std::mutex *held_until_all_exist;
};

void *wait_for_the_rest(void *argument) {
    auto &probe = *static_cast<Probe *>(argument);
    probe.id = gettid();
    const std::lock_guard wait(*probe.held_until_all_exist);
    return nullptr;
}

// For a library that is loaded only after the fork, too late for a handler.
bool has_forked_since_exec() {
    constexpr unsigned forked_without_exec = 0x40; // Linux's PF_FORKNOEXEC
    std::string status;
    std::getline(std::ifstream("/proc/self/stat"), status, '\0');
    // The flags are the seventh field after the program's name, which may hold anything.
    const auto fields = split(std::string_view(status).substr(status.rfind(')') + 1), ' ');
    const int64_t flags = fields.size() > 7 ? parse_number<int64_t>(fields[7]).value_or(0) : 0;
    return (flags & forked_without_exec) != 0;
}

[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { ++forks; });

} // namespace

std::atomic<int> forks{has_forked_since_exec() ? 1 : 0};

int count_startable_threads(int wanted) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    // A size of 0 is refused, which leaves the one before.
    for (const char *variable : {"GOMP_STACKSIZE", "OMP_STACKSIZE"})
        pthread_attr_setstacksize(&attributes, stack_bytes_in(variable));

    std::mutex gate;
    std::array<Probe, max_threads> probes{}; // not on the heap, which may be what has run out
    int started = 0;
    for (const std::lock_guard held(gate); started < wanted; ++started) {
        Probe &probe = probes.at(started);
        probe.held_until_all_exist = &gate;
        if (pthread_create(&probe.handle, &attributes, wait_for_the_rest, &probe) != 0) break;
    }
    pthread_attr_destroy(&attributes);
    for (const Probe &probe : std::span(probes).first(started)) {
        pthread_join(probe.handle, nullptr);
        // A thread counts against a limit on processes for a moment longer. Under a debugger that
        // may last, so the wait has an end.
        for (int turn = 0; turn < 1000 && tgkill(getpid(), probe.id, 0) == 0; ++turn) sched_yield();
    }
    return started;
}

} // namespace rnnc
