#include "os/threads.hpp"

#include "base/sizes.hpp"
#include "os/posix/differences.hpp"

#include <pthread.h>

#include <array>
#include <cstdlib>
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
    int64_t id;
    std::mutex *held_until_all_exist;
};

void *wait_for_the_rest(void *argument) {
    auto &probe = *static_cast<Probe *>(argument);
    probe.id = own_thread_id();
    const std::lock_guard wait(*probe.held_until_all_exist);
    return nullptr;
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
        wait_until_uncounted(probe.id);
    }
    return started;
}

} // namespace rnnc
