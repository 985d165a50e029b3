#include "cpu/graph_team.hpp"

#include "graph/builder.hpp"

namespace rnnc::cpu {
namespace {

// A thread's count of barriers says how far it has come. Each step has this many for itself.
constexpr int count_bits = 40;
constexpr int64_t count_before(int64_t step) { return step << count_bits; }
constexpr int64_t count_after(int64_t step) { return count_before(step + 1); }
static_assert(count_after(3 * graph::max_instructions) > 0);

// A step further back than this is waited for without a look, which keeps binding quick.
constexpr int32_t longest_look = 16;

// Blocks share an arena, so it is their addresses that tell.
struct Access {
    bool conflicts_with(const Access &other) const {
        return (writes || other.writes) && first < other.last && other.first < last;
    }

    uintptr_t first;
    uintptr_t last;
    bool writes;
};
using Accesses = SmallVector<Access, 6>;

Accesses accesses_of(const graph::Instruction &instruction, const Task &task, bool opens,
                     bool closes) {
    Accesses all;
    const auto add = [&](const graph::View &view, bool is_written) {
        if (!view.exists() || view.block->is_constant()) return;
        const auto start = reinterpret_cast<uintptr_t>(view.block->address);
        all.push_back({start, start + static_cast<uintptr_t>(view.block->bytes()), is_written});
    };
    if (const auto own = reinterpret_cast<uintptr_t>(task.own_memory()))
        all.push_back({own, own + 1, true});
    const auto *layers = std::get_if<graph::Layers>(&instruction.work);
    if (layers == nullptr || (opens && closes)) {
        instruction.for_each_view(add);
        return all;
    }
    for (const graph::Layers::State &state : layers->states)
        if (opens || closes) add(opens ? state.initial : state.final, closes);
    if (opens) add(layers->lengths, false);
    if (opens ? layers->vocabulary_size != 0 : !closes) add(layers->input, false);
    if (!opens && !closes) add(layers->output, true);
    return all;
}

bool conflict(const Accesses &left, const Accesses &right) {
    return std::ranges::any_of(left, [&](const Access &own) {
        return std::ranges::any_of(right,
                                   [&](const Access &other) { return own.conflicts_with(other); });
    });
}

} // namespace

GraphTeam::GraphTeam(std::span<const graph::Instruction> instructions,
                     std::span<const std::unique_ptr<Task>> tasks, const Machine &machine,
                     int most_threads) {
    const auto nanoseconds_on = [&](int threads) {
        int64_t total = nanoseconds_to_start(threads);
        for (const std::unique_ptr<Task> &task : tasks) {
            const Task::Sharing sharing = task->share_between(threads);
            total += sharing.nanoseconds + nanoseconds_to_meet(machine, sharing.threads);
        }
        return total;
    };
    int64_t best = one_thread_nanoseconds_ = nanoseconds_on(1);
    for (int power = 2; power < 2 * most_threads && best > 2 * nanoseconds_to_start(power);
         power *= 2) {
        const int threads = std::min(power, most_threads);
        const int64_t nanoseconds = nanoseconds_on(threads);
        if (static_cast<double>(nanoseconds) * least_gain_of_threads >= static_cast<double>(best))
            continue;
        best = nanoseconds;
        threads_ = threads;
    }
    if (threads_ == 1) return;

    steps_.reserve(tasks.size());
    for (size_t index = 0; index < tasks.size(); ++index) {
        Task &task = *tasks[index];
        const Task::Sharing sharing = task.share_between(threads_);
        const auto add = [&](Step::Kind kind, int threads) {
            steps_.push_back({&instructions[index], &task, kind, threads});
        };
        if (sharing.threads == 1) {
            add(Step::Kind::whole, 1);
            continue;
        }
        meetings_ += 1 + sharing.meetings;
        if (task.own_memory() != nullptr) add(Step::Kind::opening, 1);
        add(Step::Kind::shared, sharing.threads);
        if (task.own_memory() != nullptr) add(Step::Kind::closing, 1);
    }
    find_waits();
}

void GraphTeam::find_waits() {
    std::vector<Accesses> accesses;
    accesses.reserve(steps_.size());
    int32_t far_shared = none; // the latest that is beyond a look
    for (int32_t index = 0; index < std::ssize(steps_); ++index) {
        Step &step = steps_[index];
        const bool is_whole = step.kind == Step::Kind::whole;
        accesses.push_back(accesses_of(*step.instruction, *step.task,
                                       is_whole || step.kind == Step::Kind::opening,
                                       is_whole || step.kind == Step::Kind::closing));
        const int32_t far = std::max(index - longest_look, none);
        if (far != none && steps_[far].threads > 1) far_shared = far;
        step.after = far;
        step.after_shared = far_shared;
        for (int32_t earlier = far + 1; earlier < index; ++earlier) {
            if (!conflict(accesses[index], accesses[earlier])) continue;
            step.after = earlier;
            if (steps_[earlier].threads > 1) step.after_shared = earlier;
        }
        // The first thread takes part in every step, and so never waits for itself.
        if (step.threads == 1) step.after = none;
        for (const int32_t awaited : {step.after, step.after_shared})
            if (awaited != none) steps_[awaited].is_awaited = true;
    }
}

void GraphTeam::run(const Step &step, const Share &share, bool backward) {
    switch (step.kind) {
    case Step::Kind::whole: return step.task->run(backward);
    case Step::Kind::opening: return step.task->open();
    case Step::Kind::closing: return step.task->close();
    case Step::Kind::shared:
        return step.task->run_share(
            {share.thread, std::min(step.threads, share.threads), share.barrier}, backward);
    }
}

// A thread that has no part in a step passes it at once, and says so like the rest.
void GraphTeam::run(const Share &share, bool backward, Profile *profile) noexcept {
    Barrier &barrier = share.barrier;
    int32_t seen_first = none; // what it knows the first thread, and all the threads, to have done
    int32_t seen_all = none;
    for (int32_t index = 0; index < std::ssize(steps_); ++index) {
        const Step &step = steps_[index];
        if (share.thread < step.threads) {
            if (step.after_shared > seen_all)
                barrier.await({0, share.threads}, count_after(seen_all = step.after_shared));
            if (step.after > std::max(seen_first, seen_all))
                barrier.await({0, 1}, count_after(seen_first = step.after));
            if (failed_.load(std::memory_order_relaxed) != nullptr) break;
            try {
                barrier.skip_to(count_before(index));
                run(step, share, backward);
            } catch (...) {
                failure_ = std::current_exception();
                failed_.store(&step, std::memory_order_relaxed);
                break;
            }
            if (profile != nullptr)
                lap(*profile, *step.instruction, *step.task, step.profiled_threads(share.threads));
        }
        if (!step.is_awaited || (step.threads == 1 && share.thread != 0)) continue;
        barrier.skip_to(count_after(index));
        barrier.announce();
    }
    if (failed_.load(std::memory_order_relaxed) == nullptr) return;
    // Nobody may go on waiting for this thread.
    barrier.skip_to(INT64_MAX);
    barrier.announce();
}

void GraphTeam::check() {
    if (!failure_) return;
    const Step &step = *failed_.exchange(nullptr, std::memory_order_relaxed);
    try {
        std::rethrow_exception(std::exchange(failure_, nullptr));
    } catch (const Error &error) {
        fail_in(*step.instruction, error);
    }
}

void lap(Profile &profile, const graph::Instruction &instruction, const Task &task, int threads) {
    // The call of a graph that is a chain has a line for each of its own instructions.
    if (instruction.node == nullptr && task.own_memory() != nullptr) return profile.lap();
    profile.lap(
        &instruction,
        [&] {
            Profile::Work work = threads != 0 ? task.work(instruction) : Profile::Work();
            work.threads = threads;
            return work;
        },
        [&] { return instruction.describe(); });
}

} // namespace rnnc::cpu
