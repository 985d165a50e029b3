#include "cpu/dispatcher.hpp"

#include "base/clock.hpp"
#include "os/signals.hpp"

#include <algorithm>
#include <thread>

namespace rnnc::cpu {
namespace {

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
            while (present_ < wanted_ && now_in_nanoseconds() < deadline) std::this_thread::yield();
            granted_ = std::min(present_.load(), wanted_);
        }
        while (granted_ == 0) std::this_thread::yield();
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

void Threads::run_on_pool(int threads, int64_t work, ThreadBody body) const {
    // A thread that comes later than this would save less than the wait has cost.
    const int64_t patience = std::min<int64_t>(work / threads / 2, 2'000'000);
    RollCall roll(threads, patience, body);
    const rnn_task_function answer = [](void *own) { static_cast<RollCall *>(own)->answer(); };
    const rnn_task_function answer_with_amx = [](void *own) {
        if (!thread_avoids_amx()) static_cast<RollCall *>(own)->answer();
    };
    pool_.run(pool_.context, threads, needs_amx_ ? answer_with_amx : answer, &roll);
    if (!roll.was_answered()) body(0, 1);
}

} // namespace rnnc::cpu
