#include "cpu/executor.hpp"

#include "base/clock.hpp"
#include "cpu/float_mode.hpp"
#include "cpu/frame.hpp"

#include <numeric>

namespace rnnc::cpu {
namespace {

// Calls in this process that are large enough for threads. They share one set of cores.
std::atomic<int> large_calls{0};

} // namespace

CpuExecutor::CpuExecutor(const CpuProgram &program)
    : program_(program), most_threads_(program.threads()), states_(program.stack),
      scratch_(program.stack), alone_(program.stack), wanted_{alone_}, allowed_{alone_},
      governor_(program.threads_option == 0), arrivals_(most_threads_) {}

void CpuExecutor::reserve(int64_t steps, int64_t batch) {
    if (steps <= reserved_steps_ && batch <= reserved_batch_) return;
    if (batch == 0) return;
    scratch_.reserve(steps, batch, most_threads_);
    reserved_batch_ = 0; // until all of it has succeeded
    if (batch > states_.capacity()) states_.grow(batch);
    order_.reserve(batch);
    frame_scratch_ = scratch_.for_team(0, 1, std::min(batch, max_group_rows));
    reserved_steps_ = steps;
    reserved_batch_ = batch;
}

const Schedule &CpuExecutor::RememberedSchedule::choose(const CpuProgram &program, int64_t steps,
                                                        int64_t batch, int threads) {
    if (chosen_for != std::tuple(steps, batch, threads)) {
        choose_schedule(schedule, program.stack, program.machine, steps, batch, threads);
        chosen_for = {steps, batch, threads};
    }
    return schedule;
}

void CpuExecutor::run(const Call &call) {
    const FloatMode mode;
    if (most_threads_ > 1 && threads_are_usable()) {
        const int64_t mean_steps =
            call.lengths == nullptr
                ? call.steps
                : divide_up(std::accumulate(call.lengths, call.lengths + call.batch, int64_t{0}),
                            call.batch);
        const Schedule &wanted = wanted_.choose(program_, mean_steps, call.batch, most_threads_);
        if (wanted.threads() > 1) return run_governed(call, mean_steps, wanted);
    }
    run(call, alone_);
}

void CpuExecutor::run_governed(const Call &call, int64_t mean_steps, const Schedule &wanted) {
    const int64_t start = now_in_nanoseconds();
    const int callers = large_calls.fetch_add(1, std::memory_order_relaxed) + 1;
    const int cores = std::max(most_threads_, program_.machine.threads);
    const int threads = governor_.allow(cores, start, wanted.one_thread_nanoseconds, callers);
    const int64_t waited =
        run(call, threads >= wanted.threads()
                      ? wanted
                      : allowed_.choose(program_, mean_steps, call.batch, threads));
    large_calls.fetch_sub(1, std::memory_order_relaxed);
    const int64_t end = now_in_nanoseconds();
    governor_.record({start, end, last_threads_, end - start - waited});
}

int64_t CpuExecutor::run(const Call &call, const Schedule &schedule) {
    last_schedule_ = &schedule;
    last_threads_ = 1;
    if (schedule.threads() > 1 || !is_frame(call, program_.stack))
        return run_groups(call, schedule);
    run_frame(call, program_.stack, frame_scratch_, states_);
    return 0;
}

int64_t CpuExecutor::run_groups(const Call &call, const Schedule &schedule) {
    const Job job{call, program_.stack, program_.machine, schedule, states_};
    const RowGroup batch = order_.group(call, {0, call.batch});
    if (batch.is_ragged()) {
        order_.sort(call, schedule.teams);
        states_.sort(batch);
    }
    int64_t waited = 0;
    if (schedule.threads() > 1) {
        waited = run_in_parallel(job);
    } else {
        Barrier unused(nullptr, 0);
        run_team(job, 0, Team({0, 1}, 0, unused));
    }
    if (batch.is_ragged())
        states_.unsort(batch, call.steps);
    else
        states_.advance(call.steps);
    return waited;
}

int64_t CpuExecutor::run_in_parallel(const Job &job) {
    const Schedule &schedule = job.schedule;
    if (schedule.team_size > 1)
        for (Arrivals &arrivals : std::span(arrivals_).first(schedule.threads()))
            arrivals.count.store(0, std::memory_order_relaxed);

    const int64_t start = now_in_nanoseconds();
    int64_t working = 0;
    run_on_threads(schedule.threads(), [&](int thread, int granted) {
        const FloatMode mode;
        const int64_t own_start = thread == 0 ? now_in_nanoseconds() : 0;
        // With fewer threads than planned, teams shrink, and at worst take turns on a thread.
        const int64_t size = std::max(granted / schedule.teams, 1);
        const int64_t first = thread / size * size;
        Barrier barrier(arrivals_.data(), thread);
        for (int64_t team = thread / size; team < schedule.teams; team += granted)
            run_team(job, team, Team({first, first + size}, thread, barrier));
        if (thread != 0) return;
        working = now_in_nanoseconds() - own_start - barrier.nanoseconds_waited();
        last_threads_ = granted;
    });
    return now_in_nanoseconds() - start - working;
}

void CpuExecutor::run_team(const Job &job, int64_t index, Team team) const {
    const Call &call = job.call;
    const int64_t most_rows = share_of(call.batch, 0, job.schedule.teams).size();
    const TeamScratch scratch =
        scratch_.for_team(index, call.steps, std::min(most_rows, max_group_rows));
    const Range rows = share_of(call.batch, index, job.schedule.teams);
    const int64_t groups = divide_up(rows.size(), max_group_rows);
    for (int64_t number = 0; number < groups; ++number) {
        const Range part = share_of(rows.size(), number, groups);
        const RowGroup group =
            order_.group(call, {rows.first + part.first, rows.first + part.last});
        Worker(job, team, scratch, group).run();
    }
}

std::string CpuExecutor::describe_last_run() const {
    const bool cut_short = last_threads_ < last_schedule_->threads();
    return concat(last_schedule_->describe(),
                  cut_short ? concat(" (OpenMP granted ", last_threads_, ")") : "");
}

} // namespace rnnc::cpu
