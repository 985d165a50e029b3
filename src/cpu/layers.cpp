// The part of Worker that runs one layer over a chunk.
#include "cpu/worker.hpp"

namespace rnnc::cpu {

void Worker::run_layer(int64_t index, const Chunk &chunk, float *input, float *output) {
    const CompiledLayer &layer = job_.stack.layers[index];
    team_.begin_phase();
    if (layer.sizes.kind == LayerKind::embedding) {
        const int64_t size = layer.sizes.unit_count;
        return group_.for_each_position(
            chunk.steps, team_.share(chunk.positions), [&](int64_t at, int64_t step, int64_t row) {
                const int32_t token =
                    job_.call.tokens[job_.call.index_of(step, group_.caller_row(row))];
                std::copy_n(&job_.stack.embedding[token * size], size,
                            output + at * layer.strides[output_buffer]);
            });
    }

    // A team that OpenMP cut short runs as one crew.
    Crews crews = job_.schedule.crews[index];
    if (team_.threads.size() < job_.schedule.team_size)
        crews = {1, std::min(crews.count * crews.size, static_cast<int>(team_.threads.size()))};
    const int crew_index = team_.member < crews.size ? 0 : 1;
    const int64_t first_thread = team_.threads.first + int64_t{crew_index} * crews.size;
    const Crew crew{{first_thread, first_thread + crews.size},
                    team_.member - int64_t{crew_index} * crews.size};
    const bool is_idle = team_.member >= int64_t{crews.count} * crews.size;
    if (!layer.sizes.is_recurrent()) {
        if (!is_idle) run_feed_forward(layer, crew, chunk.positions, input, output);
        return;
    }

    int64_t count_after = team_.barrier.count();
    for (int side = 0; side < std::ssize(layer.directions); ++side) {
        count_after += chunk.steps.size() * std::ssize(layer.directions[side].stages);
        if (!is_idle && (crews.count == 1 || side == crew_index))
            run_direction(layer, side, crew, chunk, input, output);
    }
    team_.barrier.skip_to(count_after);
}

void Worker::run_feed_forward(const CompiledLayer &layer, const Crew &crew, int64_t positions,
                              float *input, float *output) const {
    const CompiledStage &stage = layer.directions.front().stages.front();
    Sweep sweep{.vectors = {0, stage.vector_count}, .backward = job_.states.is_odd(0)};
    Range own{0, positions};
    if (splits_positions(layer, positions, crew.threads.size()))
        own = share_of(positions, crew.member, crew.threads.size());
    else
        sweep.vectors = vector_share(stage, crew.member, crew.threads.size());
    if (sweep.vectors.empty()) return;

    sweep.buffers[weight_buffer] = stage.weights.data();
    for (int64_t first = own.first; first < own.last; first += max_chunk_positions) {
        sweep.rows = std::min(max_chunk_positions, own.last - first);
        sweep.buffers[input_buffer] = input + first * layer.strides[input_buffer];
        sweep.buffers[output_buffer] = output + first * layer.strides[output_buffer];
        stage.whole->run(sweep);
    }
}

void Worker::run_direction(const CompiledLayer &layer, int side, const Crew &crew,
                           const Chunk &chunk, float *input, float *output) {
    const CompiledDirection &direction = layer.directions[side];
    const RowStrides &strides = layer.strides;
    const int64_t most_rows = group_.rows_at(chunk.steps.first);
    const bool hoists = chunk.steps.size() > 1 && should_hoist(layer, most_rows, job_.machine);
    const int64_t span_steps = hoists ? max_hoisted_positions / most_rows : chunk.steps.size();

    Sweep sweep;
    sweep.buffers[temporary_buffer] = scratch_.temporaries.at(side);
    const auto point_at = [&](int64_t position, int64_t position_in_span) {
        sweep.buffers[input_buffer] =
            input + position * strides[input_buffer] + direction.input_offset;
        sweep.buffers[attention_buffer] = scratch_.attention + position;
        sweep.buffers[output_buffer] =
            output + position * strides[output_buffer] + direction.output_offset;
        sweep.buffers[partial_sum_buffer] =
            scratch_.partial_sums.at(side) +
            (hoists ? position_in_span : 0) * strides[partial_sum_buffer];
    };
    const auto run = [&](const CompiledStage &stage, const Kernel *kernel) {
        sweep.vectors = vector_share(stage, crew.member, crew.threads.size());
        sweep.buffers[weight_buffer] = stage.weights.data();
        if (kernel != nullptr && !sweep.vectors.empty()) kernel->run(sweep);
    };

    int64_t position = direction.reverse ? chunk.positions : 0;
    bool has_begun = false;
    for (int64_t done = 0; done < chunk.steps.size(); done += span_steps) {
        const int64_t count = std::min(span_steps, chunk.steps.size() - done);
        const int64_t first =
            direction.reverse ? chunk.steps.last - done - count : chunk.steps.first + done;
        sweep.rows = group_.positions_in({first, first + count});
        const int64_t span_start = direction.reverse ? position - sweep.rows : position;
        if (hoists) {
            // Each member hoists the units that it will use itself, so nobody has to wait.
            point_at(span_start, 0);
            for (const CompiledStage &stage : direction.stages) run(stage, stage.hoisted);
        }
        for (int64_t taken = 0; taken < count; ++taken) {
            const int64_t step = direction.reverse ? first + count - 1 - taken : first + taken;
            const int64_t steps_taken = direction.reverse ? job_.call.steps - 1 - step : step;
            sweep.rows = group_.rows_at(step);
            if (direction.reverse) position -= sweep.rows;
            point_at(position, position - span_start);
            if (!direction.reverse) position += sweep.rows;
            sweep.buffers[last_state_buffer] =
                job_.states.row(direction, group_.first(), steps_taken);
            sweep.buffers[next_state_buffer] =
                job_.states.row(direction, group_.first(), steps_taken + 1);
            sweep.backward = job_.states.is_odd(steps_taken);
            for (const CompiledStage &stage : direction.stages) {
                if (std::exchange(has_begun, true)) team_.barrier.wait_for(crew.threads);
                run(stage, hoists ? stage.after_hoisted : stage.whole);
            }
        }
    }
}

} // namespace rnnc::cpu
