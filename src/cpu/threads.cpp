#include "cpu/threads.hpp"

#include "base/clock.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <fstream>

namespace rnnc::cpu {
namespace {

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

// A pool may run its tasks one after another, so no task can count on another until it has seen it
// begin. The first to begin waits a while for the rest, and those that have come by then share the
// work. Later ones find nothing to do.
class RollCall {
public:
    RollCall(int wanted, int64_t patience, ThreadBody body)
        : wanted_(wanted), patience_(patience), body_(body) {}

    void answer() {
        const int thread = present_++;
        if (thread >= wanted_) return;
        if (thread == 0) {
            const int64_t deadline = now_in_nanoseconds() + patience_;
            while (present_ < wanted_ && now_in_nanoseconds() < deadline) sched_yield();
            granted_ = std::min(present_.load(), wanted_);
        }
        while (granted_ == 0) sched_yield();
        if (thread < granted_) body_(thread, granted_);
    }

    bool was_answered() const { return present_ != 0; }

private:
    int wanted_;
    int64_t patience_;
    ThreadBody body_;
    std::atomic<int> present_{0};
    std::atomic<int> granted_{0};
};

} // namespace

std::atomic<int> forks{has_forked_since_exec() ? 1 : 0};

void Threads::run_on_pool(int threads, int64_t work, ThreadBody body) const {
    // A thread that comes later than this would save less than the wait has cost.
    const int64_t patience = std::min<int64_t>(work / (2 * threads), 2'000'000);
    RollCall roll(threads, patience, body);
    pool_.run(
        pool_.context, threads, [](void *own) { static_cast<RollCall *>(own)->answer(); }, &roll);
    if (!roll.was_answered()) body(0, 1);
}

} // namespace rnnc::cpu
