// The part of Runner that takes a Scan through the steps at hand, forward and backward alike. A
// crew splits the units, and meets between stages. The members that are not in it count its
// barriers all the same, so that the whole team agrees on the next one.
#include "cpu/runner.hpp"

namespace rnnc::cpu {
namespace {

void point_at(Sweep &sweep, const std::array<float *, weight_buffer> &first_row, int64_t position,
              const RowStrides &strides) {
    for (int buffer = partial_sum_buffer; buffer < weight_buffer; ++buffer)
        if (first_row[buffer] != nullptr)
            sweep.buffers[buffer] = first_row[buffer] + position * strides[buffer];
}

void run_in_groups(const Kernel &kernel, const Sweep &sweep, const RowStrides &strides) {
    if (sweep.vectors.empty()) return;
    if (sweep.rows <= max_group_rows) return kernel.run(sweep);
    for (int64_t part = 0, parts = divide_up(sweep.rows, max_group_rows); part < parts; ++part)
        kernel.run(sweep.for_rows(share_of(sweep.rows, part, parts), strides));
}

} // namespace

Runner::Crew Runner::crew_for(int layer) const {
    const Schedule &schedule = job_.schedule;
    Crews crews = schedule.crews[layer];
    // Training's one team stands for all of the schedule's. Fewer threads may have been granted.
    const int64_t row_shares =
        team_.has_tickets() ? std::min<int64_t>(schedule.teams, team_.size()) : 1;
    const auto most = static_cast<int>(team_.size() / row_shares);
    if (team_.has_tickets() || most < schedule.team_size)
        crews = {1, std::min(crews.count * crews.size, most)};
    const int64_t index = team_.member / crews.size;
    const int64_t first = team_.threads.first + index * crews.size;
    return {.threads = {first, first + crews.size},
            .member = team_.member - index * crews.size,
            .direction = crews.count == 2 ? std::optional<size_t>(index) : std::nullopt,
            .row_share = crews.count == 2 ? 0 : index,
            .row_shares = row_shares,
            .is_idle = index >= row_shares * crews.count};
}

// Where the directions' outputs adjoin, the first one's last vector may reach into the second's.
// Taking turns, the second writes over that. Side by side, it leaves a gap that is closed
// afterwards.
void Runner::run_scan(const CompiledInstruction &instruction, const Scan &scan) {
    Crew crew = crew_for(instruction.source.layer);
    const bool is_idle = crew.is_idle;
    is_within_scan_ = false;
    Sweep sweep;
    sweep.buffers[encoded_buffer] = memory_.encoded;
    View shifted;
    int64_t gap = 0;
    for (size_t direction = 0; direction < scan.directions.size(); ++direction) {
        for (const auto &[buffer, value, offset] : instruction.bound[direction].operands) {
            if (!crew.direction || offset % program_.lanes == 0) continue;
            shifted = {value, 1};
            gap = round_up(offset, program_.lanes) - offset;
        }
        crew.is_idle = is_idle || crew.direction.value_or(direction) != direction;
        run_direction(instruction, direction, crew, sweep, gap);
    }
    if (gap == 0) return;
    const Columns second = columns_of(shifted);
    team_.meet();
    const Range own = team_.share(sequence_.count);
    for (int64_t at = own.first; at < own.last; ++at)
        std::copy(second[at] + gap, second[at] + gap + second.width, second[at]);
}

void Runner::run_direction(const CompiledInstruction &instruction, size_t direction,
                           const Crew &crew, Sweep &sweep, int64_t gap) {
    const BoundStages &bound = instruction.bound[direction];
    const Recurrence &recurrence = std::get<Scan>(instruction.source.work).directions[direction];
    const RowGroup &group = sequence_.group;
    const Range steps = sequence_.steps;
    const bool hoists =
        steps.size() > 1 && bound.strides[partial_sum_buffer] != 0 &&
        should_hoist(job_.layers[instruction.source.layer],
                     divide_up(group.rows_at(steps.first), crew.row_shares), job_.machine);
    // A span is the steps whose products are hoisted at once.
    const int64_t span_steps =
        hoists ? group.steps_within(steps.first, memory_.hoisted_positions) : steps.size();
    int64_t positions_done = 0;
    for (int64_t done = 0; done < steps.size(); done += span_steps) {
        const int64_t count = std::min(span_steps, steps.size() - done);
        const int64_t first = recurrence.reverse ? steps.last - done - count : steps.first + done;
        const Positions span(group, {first, first + count});
        const int64_t before =
            recurrence.reverse ? sequence_.count - positions_done - span.count : positions_done;
        positions_done += span.count;
        for (const auto &[buffer, value, offset] : bound.operands)
            sweep.buffers[buffer] = memory_.start_of(value) + before * bound.step_strides[buffer] +
                                    offset + (gap != 0 && offset % program_.lanes != 0 ? gap : 0);
        sweep.buffers[partial_sum_buffer] = hoists ? memory_.partial_sums.at(direction) : nullptr;
        sweep.rows = span.count;
        sweep.backward = sweep.hoisted = false;
        if (hoists) hoist(bound, crew, sweep, span.count);
        sweep.hoisted = hoists;
        const int64_t count_after = team_.barrier.count() + count * std::ssize(bound.stages);
        if (!crew.is_idle) run_steps(bound, recurrence, crew, sweep, span);
        team_.barrier.skip_to(count_after);
    }
}

// A member hoists the units that it will use itself, so nobody has to wait. Where crews share the
// rows, a step's positions are not one crew's own, and the whole team hoists.
void Runner::hoist(const BoundStages &bound, const Crew &crew, Sweep &sweep, int64_t positions) {
    const bool is_together = crew.row_shares > 1;
    if (is_together) team_.meet();
    for (const CompiledStage &stage : bound.stages) {
        if (stage.hoisting_kernel == nullptr) continue;
        sweep.vectors = vector_share(stage, crew.member, crew.threads.size());
        sweep.buffers[weight_buffer] = stage.weights;
        if (is_together)
            claim_tasks(bound, stage, *stage.hoisting_kernel, sweep, positions);
        else if (!crew.is_idle && !sweep.vectors.empty())
            stage.hoisting_kernel->run(sweep);
    }
    if (is_together) team_.meet();
}

void Runner::run_steps(const BoundStages &bound, const Recurrence &recurrence, const Crew &crew,
                       Sweep &sweep, const Positions &span) {
    const Range own = span.share_of_rows(crew.row_share, crew.row_shares);
    const int64_t count = span.steps.size();
    const int64_t most_rows = span.group.rows_at(span.steps.first);
    const bool loops_in_kernel =
        crew.threads.size() == 1 && span.count == count * most_rows &&
        should_loop_in_kernel(bound.stages, program_.lanes, own.size(), job_.machine);
    std::array<float *, weight_buffer> first_row{};
    for (const auto &[buffer, value, offset] : bound.operands)
        first_row[buffer] = sweep.buffers[buffer] + own.first * bound.strides[buffer];
    if (sweep.hoisted)
        first_row[partial_sum_buffer] =
            sweep.buffers[partial_sum_buffer] + own.first * bound.strides[partial_sum_buffer];
    for (const int copy : {0, 1})
        first_row[copy] =
            memory_.start_of(recurrence.state, copy) + own.first * bound.strides[last_state_buffer];
    int64_t copy =
        copy_at(recurrence.state, recurrence.reverse ? span.steps.last : span.steps.first);
    for (int64_t taken = 0, done = 0; taken < count; ++taken, copy ^= 1) {
        const int64_t all_rows = span.group.rows_at(recurrence.reverse ? span.steps.last - 1 - taken
                                                                       : span.steps.first + taken);
        const int64_t position = recurrence.reverse ? span.count - done - all_rows : done;
        done += all_rows;
        const int64_t rows = std::min(own.last, all_rows) - own.first;
        if (rows <= 0) continue;
        point_at(sweep, first_row, position, bound.step_strides);
        sweep.buffers[last_state_buffer] = first_row[copy];
        sweep.buffers[next_state_buffer] = first_row[copy ^ 1];
        sweep.rows = rows;
        sweep.backward = copy != 0;
        for (const CompiledStage &stage : bound.stages) {
            sweep.vectors = vector_share(stage, crew.member, crew.threads.size());
            sweep.buffers[weight_buffer] = stage.weights;
            if (loops_in_kernel)
                return stage.kernel->run_steps(sweep,
                                               {count, recurrence.reverse ? -all_rows : all_rows});
            if (std::exchange(is_within_scan_, true)) team_.barrier.wait_for(crew.threads);
            run_in_groups(*stage.kernel, sweep, bound.strides);
        }
    }
}

} // namespace rnnc::cpu
