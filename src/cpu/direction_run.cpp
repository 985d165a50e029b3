#include "cpu/direction_run.hpp"

namespace rnnc::cpu {

DirectionRun::DirectionRun(const Job &job, const RowGroup &group, const CompiledLayer &layer,
                           int side, const Crew &crew, const TeamScratch &scratch, LayerRows rows)
    : job_(job), group_(group), layer_(layer), direction_(layer.directions[side]),
      crew_(crew), rows_{rows.input + direction_.input_offset,
                         rows.output + direction_.output_offset},
      attention_(scratch.attention), partial_sums_(scratch.partial_sums.at(side)) {
    sweep_.buffers[temporary_buffer] = scratch.temporaries.at(side);
    sweep_.buffers[encoded_buffer] = scratch.encoded;
}

void DirectionRun::run(const Chunk &chunk) {
    const int64_t steps = chunk.steps.size();
    const int64_t most_rows = group_.rows_at(chunk.steps.first);
    sweep_.hoisted = steps > 1 && should_hoist(layer_, most_rows, job_.machine);
    const int64_t span_steps =
        sweep_.hoisted ? group_.steps_within(chunk.steps.first, max_hoisted_positions) : steps;

    int64_t positions_done = 0;
    for (int64_t done = 0; done < steps; done += span_steps) {
        const int64_t count = std::min(span_steps, steps - done);
        const int64_t first =
            direction_.reverse ? chunk.steps.last - done - count : chunk.steps.first + done;
        const int64_t positions = group_.positions_in({first, first + count});
        const Span span{{first, first + count},
                        direction_.reverse ? chunk.positions - positions_done - positions
                                           : positions_done,
                        positions};
        if (sweep_.hoisted) hoist(span);
        run_steps(span);
        positions_done += positions;
    }
}

// Each member hoists the units that it will use itself, so nobody has to wait.
void DirectionRun::hoist(const Span &span) {
    point_at_position(span, 0);
    sweep_.rows = span.positions;
    for (const CompiledStage &stage : direction_.stages)
        if (stage.hoisting_kernel != nullptr) run_share(stage, *stage.hoisting_kernel);
}

void DirectionRun::run_steps(const Span &span) {
    const int64_t count = span.steps.size();
    const int64_t most_rows = group_.rows_at(span.steps.first);
    const bool loops_in_kernel =
        crew_.threads.size() == 1 && span.positions == count * most_rows &&
        should_loop_in_kernel(job_.stack, direction_, most_rows, job_.machine);
    int64_t positions_done = 0;
    for (int64_t taken = 0; taken < count; ++taken, positions_done += sweep_.rows) {
        const int64_t step =
            direction_.reverse ? span.steps.last - 1 - taken : span.steps.first + taken;
        sweep_.rows = group_.rows_at(step);
        point_at_position(span, direction_.reverse ? span.positions - positions_done - sweep_.rows
                                                   : positions_done);
        point_at_states(step);
        for (const CompiledStage &stage : direction_.stages) {
            if (loops_in_kernel) {
                point_at_share(stage);
                return stage.kernel->run_steps(
                    sweep_, {count, direction_.reverse ? -most_rows : most_rows});
            }
            if (std::exchange(has_begun_, true)) crew_.barrier.wait_for(crew_.threads);
            run_share(stage, *stage.kernel);
        }
    }
}

void DirectionRun::point_at_position(const Span &span, int64_t position_in_span) {
    const RowStrides &strides = layer_.strides;
    const int64_t position = span.first_position + position_in_span;
    sweep_.buffers[input_buffer] = rows_.input + position * strides[input_buffer];
    sweep_.buffers[output_buffer] = rows_.output + position * strides[output_buffer];
    sweep_.buffers[attention_buffer] = attention_ + position;
    sweep_.buffers[partial_sum_buffer] =
        partial_sums_ + (sweep_.hoisted ? position_in_span : 0) * strides[partial_sum_buffer];
}

void DirectionRun::point_at_states(int64_t step) {
    const int64_t taken = direction_.reverse ? job_.call.steps - 1 - step : step;
    sweep_.buffers[last_state_buffer] = job_.states.row(direction_, group_.first(), taken);
    sweep_.buffers[next_state_buffer] = job_.states.row(direction_, group_.first(), taken + 1);
    sweep_.backward = job_.states.is_odd(taken);
}

void DirectionRun::point_at_share(const CompiledStage &stage) {
    sweep_.vectors = vector_share(stage, crew_.member, crew_.threads.size());
    sweep_.buffers[weight_buffer] = stage.weights;
}

void DirectionRun::run_share(const CompiledStage &stage, const Kernel &kernel) {
    point_at_share(stage);
    if (!sweep_.vectors.empty()) kernel.run(sweep_);
}

} // namespace rnnc::cpu
