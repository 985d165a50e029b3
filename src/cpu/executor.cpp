#include "cpu/executor.hpp"

#include "cpu/trainer.hpp"
#include "os/signals.hpp"

#include <numeric>

namespace rnnc::cpu {

CpuExecutor::CpuExecutor(const CpuExecutable &executable)
    : executable_(executable), program_(executable.inference()), states_(program_),
      scratch_(program_, 0, 0, 1), frame_(program_),
      alone_(program_), wanted_{alone_}, allowed_{alone_},
      dispatcher_(executable.threads(), executable.machine.threads,
                  executable.threads_option == 0) {}

std::unique_ptr<Trainer> CpuExecutor::create_trainer() {
#ifdef RNN_WITHOUT_TRAINING
    return nullptr;
#else
    return std::make_unique<CpuTrainer>(executable_, states_, dispatcher_, memory_);
#endif
}

void CpuExecutor::use_scratch(std::span<std::byte> memory) {
    memory_.use(memory);
    reserved_batch_ = 0;
}

bool CpuExecutor::has_room_for(int64_t steps, int64_t batch, int64_t group_positions) const {
    return steps <= reserved_steps_ && batch <= reserved_batch_ &&
           group_positions <= reserved_positions_ && scratch_.start() == memory_.last_provided();
}

// A program that needs all the steps keeps all the valid steps of a group, and no group has more
// than the longest rows have together.
void CpuExecutor::reserve_for(const Call &call) {
    if (has_room_for(call.steps, call.batch, any_positions)) return;
    if (call.lengths == nullptr || !program_.source.needs_all_steps)
        return provide(call.steps, call.batch, any_positions);
    order_.reserve(call.batch);
    order_.sort(call, 1);
    const RowGroup longest = order_.group(call, {0, std::min(call.batch, max_group_rows)});
    const int64_t positions = std::max(longest.positions_in({0, call.steps}), max_group_rows);
    // With room to spare, so that batches of like lengths do not each allocate anew.
    const bool saves_much = 2 * positions < call.steps * longest.size();
    if (!has_room_for(call.steps, call.batch, positions))
        provide(call.steps, call.batch, saves_much ? 2 * positions : any_positions);
}

void CpuExecutor::provide(int64_t steps, int64_t batch, int64_t group_positions) {
    if (has_room_for(steps, batch, group_positions) || batch == 0) return;
    reserved_batch_ = 0; // until all of it has succeeded
    scratch_ = Scratch(program_, steps, batch, executable_.threads(), group_positions);
    scratch_.place_at(memory_.provide(scratch_.size()));
    reserve_states(batch);
    order_.reserve(batch);
    Memory for_frames;
    scratch_.place(for_frames, 0, 0, 1, std::min(batch, max_group_rows), Result::every_step);
    for_frames.arenas[session_states] = states_.region(0);
    frame_.bind(for_frames);
    reserved_steps_ = steps;
    reserved_batch_ = batch;
    reserved_positions_ = group_positions;
}

const Schedule &CpuExecutor::RememberedSchedule::choose(const CpuExecutable &executable,
                                                        int64_t steps, int64_t batch, int threads) {
    if (chosen_for != std::tuple(steps, batch, threads)) {
        const FloatMode mode; // for the cost model's arithmetic
        choose_schedule(schedule, executable.inference(), executable.machine, steps, batch,
                        threads);
        chosen_for = {steps, batch, threads};
    }
    return schedule;
}

void CpuExecutor::run(const Call &call) {
    const int most_threads = dispatcher_.usable_threads();
    // A call's threads must round alike, or its bits would depend on their shares.
    if (most_threads == 1 || (executable_.bits_depend_on_thread() && thread_avoids_amx()))
        return run(call, alone_);
    const int64_t mean_steps =
        call.lengths == nullptr
            ? call.steps
            : divide_up(std::accumulate(call.lengths, call.lengths + call.batch, int64_t{0}),
                        call.batch);
    const Schedule &wanted = wanted_.choose(executable_, mean_steps, call.batch, most_threads);
    if (wanted.threads() == 1 || dispatcher_.waves_through(wanted.one_thread_nanoseconds))
        return run(call, alone_);
    dispatcher_.govern(
        wanted.one_thread_nanoseconds, wanted.meetings(mean_steps), [&](int threads) {
            run(call, threads >= wanted.threads()
                          ? wanted
                          : allowed_.choose(executable_, mean_steps, call.batch, threads));
        });
}

void CpuExecutor::run(const Call &call, const Schedule &schedule) {
    last_schedule_ = &schedule;
    if (!has_threads || schedule.threads() == 1) {
        const FloatMode mode;
        dispatcher_.note_running_alone();
        return run_alone(call);
    }
    begin(call, schedule);
    dispatcher_.run(schedule.threads(), schedule.team_size > 1,
                    [&](int thread, int granted, Barrier &barrier) {
                        run_share(call, schedule, {thread, granted, barrier});
                    });
    end(call);
}

void CpuExecutor::run_alone(const Call &call) {
    if (Frame::suits(call)) {
        frame_.run(call, executable_.machine, alone_, states_.parity(), profile_);
        return states_.advance(1);
    }
    Barrier unused(nullptr, 0);
    begin(call, alone_);
    run_share(call, alone_, {0, 1, unused});
    end(call);
}

void CpuExecutor::begin(const Call &call, const Schedule &schedule) {
    const RowGroup batch = order_.group(call, {0, call.batch});
    if (batch.is_ragged()) order_.sort(call, schedule.teams);
    states_.begin_call(batch);
}

void CpuExecutor::end(const Call &call) {
    states_.end_call(order_.group(call, {0, call.batch}), call.steps);
}

// With fewer threads than planned, teams shrink, and at worst take turns on a thread.
void CpuExecutor::run_share(const Call &call, const Schedule &schedule, const Share &share) const {
    const Job job{.program = program_,
                  .layers = program_.layers,
                  .machine = executable_.machine,
                  .schedule = schedule,
                  .call = call,
                  .occasion = {call.result, call.scores.exists()},
                  .parity = states_.parity(),
                  .profile = share.thread == 0 ? profile_ : nullptr};
    if (job.profile != nullptr) job.profile->lap();
    if (has_threads && program_.relay && schedule.relay_steps != 0 && share.threads > 1)
        return run_leg(job, *program_.relay, share);
    const int64_t size = std::max(share.threads / schedule.teams, 1);
    const int64_t first = share.thread / size * size;
    for (int64_t index = share.thread / size; index < schedule.teams; index += share.threads) {
        Team team({first, first + size}, share.thread, share.barrier);
        run_team(job, index, team);
    }
}

void CpuExecutor::run_leg(const Job &job, const Relay &relay, const Share &share) const {
    const Call &call = job.call;
    const auto memory_of = [&](int thread) {
        Memory memory = frame_.memory();
        scratch_.place(memory, thread, thread, call.steps, call.batch, call.result);
        memory.arenas[session_states] = states_.region(0);
        return memory;
    };
    Memory memory = memory_of(share.thread);
    Barrier unused(nullptr, 0);
    Team alone({0, 1}, 0, unused);
    const RowGroup group = order_.group(call, {0, call.batch});
    Runner(job, alone, memory, group).run_leg(relay, share, memory_of(0));
}

void CpuExecutor::run_team(const Job &job, int64_t index, Team &team) const {
    const Call &call = job.call;
    const int64_t most_rows = share_of(call.batch, 0, job.schedule.teams).size();
    Memory memory = frame_.memory(); // copying one takes less time than clearing one
    scratch_.place(memory, index, team.threads.first + team.member, call.steps,
                   std::min(most_rows, max_group_rows), call.result);
    const Range rows = share_of(call.batch, index, job.schedule.teams);
    const int64_t groups = divide_up(rows.size(), max_group_rows);
    for (int64_t number = 0; number < groups; ++number) {
        const Range part = share_of(rows.size(), number, groups);
        const RowGroup group =
            order_.group(call, {rows.first + part.first, rows.first + part.last});
        memory.arenas[session_states] = states_.region(group.first());
        Runner(job, team, memory, group).run_forward();
    }
}

std::string CpuExecutor::describe_last_run() const {
    const bool cut_short = last_threads() < last_schedule_->threads();
    return concat(last_schedule_->describe(),
                  cut_short ? concat(" (", last_threads(), " granted)") : "");
}

} // namespace rnnc::cpu
