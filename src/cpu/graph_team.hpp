// How threads go through a graph's whole program in one parallel region. Starting them costs more
// than most of a frame's kernels do, so it is done once.
//
// A large task is shared, and each thread keeps the same share from run to run, and so its weights
// in its own cache. The first thread does the small ones alone. There is no barrier between tasks:
// a thread waits only if it needs what another has written, or would overwrite what another reads.
#pragma once

#include "cpu/graph_tasks.hpp"

#include <exception>

namespace rnnc::cpu {

class GraphTeam {
public:
    // It takes the number of threads with the least estimated time, which may be one.
    GraphTeam(std::span<const graph::Instruction> instructions,
              std::span<const std::unique_ptr<Task>> tasks, const Machine &machine,
              int most_threads);

    int threads() const { return threads_; }
    int64_t one_thread_nanoseconds() const { return one_thread_nanoseconds_; }
    int64_t meetings() const { return meetings_; }

    // On each thread. The first has the profile, if there is one.
    void run(const Share &share, bool backward, Profile *profile) noexcept;
    // Afterwards: throws what a task has thrown.
    void check();

private:
    static constexpr int32_t none = -1;

    struct Step {
        enum class Kind { whole, opening, shared, closing };

        const graph::Instruction *instruction;
        Task *task;
        Kind kind;
        int threads; // those from 0 on
        // The latest earlier steps that it must wait for: of any threads, and of several.
        int32_t after = none;
        int32_t after_shared = none;
        bool is_awaited = false;

        // A chain's opening and closing add to its time, and are no calls of their own.
        int profiled_threads(int running) const {
            return kind == Kind::opening || kind == Kind::closing ? 0 : std::min(threads, running);
        }
    };

    void find_waits();
    void run(const Step &step, const Share &share, bool backward);

    int threads_ = 1;
    int64_t one_thread_nanoseconds_ = 0;
    int64_t meetings_ = 1;
    std::vector<Step> steps_;
    std::atomic<const Step *> failed_{nullptr};
    std::exception_ptr failure_;
};

// Charges the time since the last lap to the instruction, and unless `threads` is 0 its work too.
void lap(Profile &profile, const graph::Instruction &instruction, const Task &task, int threads);

} // namespace rnnc::cpu
