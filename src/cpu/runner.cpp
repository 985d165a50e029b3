// The order of a run: chunks, the head, segments, and which rows each instruction sees.
#include "cpu/runner.hpp"

namespace rnnc::cpu {

void Runner::run_forward() {
    const RowGroup &group = sequence_.group;
    const int64_t longest = sequence_.steps.last;
    const bool has_head = call_.result != Result::every_step;
    // Chunks keep the scratch small and in cache. A record holds all the steps anyway.
    const bool takes_chunks = !program_.source.needs_all_steps && program_.backward.empty();
    int64_t done = 0;
    do {
        if (takes_chunks)
            sequence_.move_to(
                {done, std::min(longest, done + group.steps_within(done, max_chunk_positions))});
        use_callers_arrays();
        for (const CompiledInstruction &instruction : program_.forward)
            if (!has_head || instruction.source.rows != Rows::outputs) run(instruction);
    } while ((done = sequence_.steps.last) < longest);
    for (const CompiledInstruction &instruction : program_.forward)
        if (has_head && instruction.source.rows == Rows::outputs) run(instruction);
}

// Between two chunks the threads meet twice, and meanwhile the second fetches what it needs.
void Runner::run_leg(const Relay &relay, const Share &share, Memory first) {
    const std::span<const CompiledInstruction> all = program_.forward;
    const bool is_second = share.thread == 1;
    const std::span own =
        is_second ? all.subspan(relay.first_instruction) : all.first(relay.first_instruction);
    const int64_t longest = sequence_.steps.last;
    const bool has_head = call_.result != Result::every_step;
    const auto run_chunk = [&] {
        for (const CompiledInstruction &instruction : own)
            if (!has_head || instruction.source.rows != Rows::outputs) run(instruction);
    };
    int64_t done = 0;
    do {
        sequence_.move_to({done, std::min(longest, done + job_.schedule.relay_steps)});
        use_callers_arrays();
        if (!is_second) run_chunk();
        share.barrier.wait_for({0, 2});
        first.arrays = memory_.arrays;
        for (const ValueId value : relay.handed_over)
            if (is_second && first.start_of(value) != memory_.start_of(value))
                std::copy_n(first.start_of(value),
                            sequence_.count * program_.layout.values[value].stride,
                            memory_.start_of(value));
        share.barrier.wait_for({0, 2});
        if (is_second) run_chunk();
    } while ((done = sequence_.steps.last) < longest);
    for (const CompiledInstruction &instruction : own)
        if (has_head && instruction.source.rows == Rows::outputs) run(instruction);
}

std::optional<int64_t> Runner::first_index_in_order() const {
    const RowGroup &group = sequence_.group;
    const bool rows_adjoin = group.size() == 1 || call_.index_of(0, 1) == 1;
    const bool steps_adjoin = sequence_.steps.size() == 1 || call_.index_of(1, 0) == group.size();
    if (group.is_ragged() || !rows_adjoin || !steps_adjoin) return std::nullopt;
    return call_.index_of(sequence_.steps.first, group.first());
}

void Runner::use_callers_arrays() {
    const std::optional<int64_t> first = first_index_in_order();
    memory_.arrays = {};
    if (first) memory_.arrays = program_.arrays_of(call_, *first);
}

void Runner::run(std::span<const CompiledInstruction> instructions) {
    for (const CompiledInstruction &instruction : instructions) run(instruction);
}

void Runner::run(const CompiledInstruction &instruction) {
    const Instruction &source = instruction.source;
    if (!job_.occasion.calls_for(source.when)) return;
    if (const auto *segments = std::get_if<Segments>(&source.work))
        return run_segments(instruction, segments->descends);
    if (const auto *own = std::get_if<Transfer>(&source.work);
        own != nullptr && own->port <= Port::output &&
        memory_.arrays[memory_.placement->places[own->view.value].array] != nullptr)
        return;
    if (!source.is_independent) team_.begin_phase();
    const Positions positions = positions_of(source.rows);
    std::visit(Overloaded{[&](const Stage &) { run_stage(instruction, positions); },
                          [&](const Scan &scan) { run_scan(instruction, scan); },
                          [&](const Gather &each) { gather(each, source.rows, positions); },
                          [&](const RowFunction &each) {
                              run_row_function(each, source.layer, positions);
                          },
                          [&](const Accumulate &sums) { accumulate(instruction, sums, positions); },
                          [&](const Transfer &each) { transfer(each, source, positions); },
                          [](const Segments &) {}},
               source.work);
    // The other teams have as many rows again, each.
    if (job_.profile != nullptr)
        lap(*job_.profile, program_, instruction, positions.count * job_.schedule.teams,
            job_.schedule.threads());
}

void Runner::run_segments(const CompiledInstruction &instruction, bool descends) {
    if (instruction.source.rows == Rows::outputs && call_.result != Result::every_step)
        return run(instruction.body);
    const Positions whole = sequence_;
    const auto move_to = [&](const Segment &segment) {
        sequence_.move_to(segment.steps);
        for (const Arena arena : {scratch_positions, record_positions})
            memory_.arenas[arena].first_row = segment.positions.first;
        memory_.arenas[record_checkpoints].first_row = segment.checkpoint_row;
    };
    for (size_t taken = 0, count = job_.segments.size(); taken < count; ++taken) {
        move_to(job_.segments[descends ? count - 1 - taken : taken]);
        run(instruction.body);
    }
    move_to({whole.steps, {0, whole.count}, 0});
}

Positions Runner::positions_of(Rows rows) const {
    const RowGroup &group = sequence_.group;
    if (rows == Rows::checkpoints)
        return {group, {sequence_.steps.first, sequence_.steps.first + 1}};
    const Result result = rows == Rows::outputs ? call_.result : Result::every_step;
    if (rows == Rows::batch || result == Result::final_state) return {one_step_each_, {0, 1}};
    // An empty row has no last step.
    if (result == Result::last_step) return {group, {0, std::min<int64_t>(group.length(0), 1)}};
    return sequence_;
}

Runner::Columns Runner::columns_of(View view, int64_t copy) const {
    const ValueLayout &layout = program_.layout.values[view.value];
    const std::vector<int64_t> &parts = program_.source.values[view.value].parts;
    float *start = memory_.start_of(view.value, copy);
    if (view.part == View::whole)
        return {start, layout.stride, layout.offsets.back() + parts.back()};
    return {start + layout.offsets[view.part], layout.stride, parts[view.part]};
}

} // namespace rnnc::cpu
