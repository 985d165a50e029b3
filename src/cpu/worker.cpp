#include "cpu/worker.hpp"

#include "cpu/direction_run.hpp"
#include "cpu/normalization.hpp"
#include "cpu/row_passes.hpp"

namespace rnnc::cpu {

void Worker::run() {
    const int64_t longest = group_.length(0);
    for (Range steps{0, 0}; steps.last < longest;) {
        steps = {steps.last, longest};
        // A reverse direction needs all of the layer below; otherwise a chunk can go ahead alone.
        if (job_.stack.forward_only && steps.size() > 1)
            steps.last = std::min(
                longest, steps.first + group_.steps_within(steps.first, max_chunk_positions));
        run_chunk({steps, group_.positions_in(steps)});
    }
    if (job_.call.result != Result::every_step) return run_head();
    if (group_.is_ragged()) zero_padding();
}

void Worker::run_chunk(const Chunk &chunk) {
    const Call &call = job_.call;
    const CompiledStack &stack = job_.stack;
    const bool every_step = call.result == Result::every_step;
    const int64_t last = (every_step ? std::ssize(stack.layers) : stack.first_head_layer) - 1;
    const bool writes_in_place = every_step && call.output.plain() != nullptr &&
                                 lies_packed(chunk) &&
                                 stack.layers[last].strides[output_buffer] == stack.output_size;

    float *input = load_input(chunk);
    for (int64_t index = 0; index <= last; ++index) {
        float *output = scratch_.sequence_other_than(input);
        if (index == last && writes_in_place)
            output = call.output.plain() +
                     call.index_of(chunk.steps.first, group_.first()) * stack.output_size;
        run_layer(index, chunk, {input, output});
        if (index == last && !every_step) return pick(stack.layers[index], chunk, output);
        if (index == last && call.scores.exists()) store_output(chunk, output, call.scores);
        finish_rows(stack.layers[index], output, chunk.positions);
        input = output;
    }
    if (!writes_in_place) store_output(chunk, input, call.output);
}

// Whether the caller's arrays hold the chunk in the order of its positions, with nothing between.
bool Worker::lies_packed(const Chunk &chunk) const {
    const Call &call = job_.call;
    if (group_.is_ragged()) return false;
    const bool rows_adjoin = group_.size() == 1 || call.index_of(0, 1) == 1;
    return rows_adjoin && (chunk.steps.size() == 1 || call.index_of(1, 0) == group_.size());
}

// Null for token ids, which the embedding reads by itself.
float *Worker::load_input(const Chunk &chunk) {
    const Call &call = job_.call;
    const int64_t size = job_.stack.input_size;
    const int64_t stride = job_.stack.layers.front().strides[input_buffer];
    const bool copies = call.input.exists() &&
                        (call.input.plain() == nullptr || stride != size || !lies_packed(chunk));
    if (copies || call.attention != nullptr) {
        team_.begin_phase();
        group_.for_each_position(
            chunk.steps, team_.share(chunk.positions), [&](int64_t at, int64_t step, int64_t row) {
                const int64_t index = call.index_of(step, group_.caller_row(row));
                if (call.attention != nullptr) scratch_.attention[at] = call.attention[index];
                if (copies) call.input.read(index, size, scratch_.sequences[0] + at * stride);
            });
    }
    if (copies) return scratch_.sequences[0];
    if (!call.input.exists()) return nullptr;
    // No kernel stores to its input_buffer.
    return const_cast<float *>(call.input.plain()) +
           call.index_of(chunk.steps.first, group_.first()) * size;
}

void Worker::run_layer(int64_t index, const Chunk &chunk, LayerRows rows) {
    const CompiledLayer &layer = job_.stack.layers[index];
    team_.begin_phase();
    if (layer.sizes.kind == LayerKind::embedding) return look_up_tokens(layer, chunk, rows.output);
    if (layer.sizes.kind == LayerKind::normalization)
        return normalize(job_.stack.normalizations[index], layer.strides, rows.input, rows.output,
                         team_.share(chunk.positions));

    // A team that was granted fewer threads runs as one crew.
    Crews crews = job_.schedule.crews[index];
    if (team_.threads.size() < job_.schedule.team_size)
        crews = {1, std::min(crews.count * crews.size, static_cast<int>(team_.threads.size()))};
    const int64_t crew_index = team_.member < crews.size ? 0 : 1;
    const int64_t first_thread = team_.threads.first + crew_index * crews.size;
    const Crew crew{{first_thread, first_thread + crews.size},
                    team_.member - crew_index * crews.size,
                    team_.barrier};
    const bool is_idle = team_.member >= int64_t{crews.count} * crews.size;
    if (!layer.sizes.is_recurrent()) {
        if (!is_idle) run_feed_forward(layer, crew, chunk.positions, rows);
        return;
    }

    int64_t count_after = team_.barrier.count();
    for (int side = 0; side < std::ssize(layer.directions); ++side) {
        count_after += chunk.steps.size() * std::ssize(layer.directions[side].stages);
        if (!is_idle && (crews.count == 1 || side == crew_index))
            DirectionRun(job_, group_, layer, side, crew, scratch_, rows).run(chunk);
    }
    team_.barrier.skip_to(count_after);
}

void Worker::look_up_tokens(const CompiledLayer &layer, const Chunk &chunk, float *output) {
    const Call &call = job_.call;
    const int64_t size = layer.sizes.unit_count;
    group_.for_each_position(
        chunk.steps, team_.share(chunk.positions), [&](int64_t at, int64_t step, int64_t row) {
            const int32_t token = call.tokens[call.index_of(step, group_.caller_row(row))];
            std::copy_n(&job_.stack.embedding[token * size], size,
                        output + at * layer.strides[output_buffer]);
        });
}

void Worker::run_feed_forward(const CompiledLayer &layer, const Crew &crew, int64_t positions,
                              LayerRows rows) const {
    const CompiledStage &stage = layer.directions.front().stages.front();
    Sweep sweep{.vectors = {0, stage.vector_count}, .backward = job_.states.is_odd(0)};
    Range own{0, positions};
    if (splits_positions(layer, positions, crew.threads.size()))
        own = share_of(positions, crew.member, crew.threads.size());
    else
        sweep.vectors = vector_share(stage, crew.member, crew.threads.size());
    if (sweep.vectors.empty()) return;

    sweep.buffers[weight_buffer] = stage.weights;
    sweep.buffers[encoded_buffer] = scratch_.encoded;
    for (int64_t first = own.first; first < own.last; first += max_chunk_positions) {
        sweep.rows = std::min(max_chunk_positions, own.last - first);
        sweep.buffers[input_buffer] = rows.input + first * layer.strides[input_buffer];
        sweep.buffers[output_buffer] = rows.output + first * layer.strides[output_buffer];
        stage.kernel->run(sweep);
    }
}

void Worker::finish_rows(const CompiledLayer &layer, float *output, int64_t positions) {
    if (layer.row_pass == RowPass::none) return;
    team_.begin_phase();
    run_row_pass(layer, output, team_.share(positions));
}

void Worker::store_output(const Chunk &chunk, const float *output, OutputRows to) {
    const Call &call = job_.call;
    const int64_t size = job_.stack.output_size;
    const int64_t stride = job_.stack.layers.back().strides[output_buffer];
    team_.begin_phase();
    group_.for_each_position(
        chunk.steps, team_.share(chunk.positions), [&](int64_t at, int64_t step, int64_t row) {
            to.write(call.index_of(step, group_.caller_row(row)), size, output + at * stride);
        });
}

void Worker::zero_padding() {
    const Call &call = job_.call;
    const int64_t size = job_.stack.output_size;
    for (int64_t row = team_.member; row < group_.size(); row += team_.threads.size())
        for (int64_t step = group_.length(row); step < call.steps; ++step)
            call.output.write_zeros(call.index_of(step, group_.caller_row(row)), size);
}

// A direction's final state is its output at the step where it ends.
void Worker::pick(const CompiledLayer &layer, const Chunk &chunk, const float *output) {
    const int64_t stride = layer.strides[output_buffer];
    team_.begin_phase();
    const Range rows = team_.share(group_.rows_at(chunk.steps.first));
    for (const CompiledDirection &direction : layer.directions) {
        const bool takes_first = direction.reverse && job_.call.result == Result::final_state;
        for (int64_t row = rows.first; row < rows.last; ++row) {
            const int64_t step = takes_first ? 0 : group_.length(row) - 1;
            if (step >= chunk.steps.last) continue;
            const int64_t position = group_.positions_in({chunk.steps.first, step}) + row;
            std::copy_n(output + position * stride + direction.output_offset,
                        layer.sizes.direction_size(),
                        scratch_.picked + row * stride + direction.output_offset);
        }
    }
}

// An empty row ends in the state in which it began.
void Worker::pick_initial_states(const CompiledLayer &layer) {
    team_.begin_phase();
    for (int64_t row = group_.rows_at(0) + team_.member; row < group_.size();
         row += team_.threads.size())
        for (const CompiledDirection &direction : layer.directions)
            std::copy_n(
                job_.states.row(direction, group_.first() + row), layer.sizes.direction_size(),
                scratch_.picked + row * layer.strides[output_buffer] + direction.output_offset);
}

void Worker::run_head() {
    const CompiledStack &stack = job_.stack;
    const CompiledLayer &picked_layer = stack.layers[stack.first_head_layer - 1];
    const int64_t rows =
        job_.call.result == Result::final_state ? group_.size() : group_.rows_at(0);
    if (rows > group_.rows_at(0)) pick_initial_states(picked_layer);
    float *input = scratch_.picked;
    finish_rows(picked_layer, input, rows);
    for (int64_t index = stack.first_head_layer; index < std::ssize(stack.layers); ++index) {
        float *output = scratch_.sequence_other_than(input);
        run_layer(index, {{0, 1}, rows}, {input, output});
        if (index + 1 == std::ssize(stack.layers) && job_.call.scores.exists())
            store_head(output, rows, job_.call.scores);
        finish_rows(stack.layers[index], output, rows);
        input = output;
    }
    store_head(input, rows, job_.call.output);
}

void Worker::store_head(const float *output, int64_t rows, OutputRows to) {
    const CompiledStack &stack = job_.stack;
    team_.begin_phase();
    const Range share = team_.share(group_.size());
    for (int64_t row = share.first; row < share.last; ++row) {
        if (row < rows)
            to.write(group_.caller_row(row), stack.output_size,
                     output + row * stack.layers.back().strides[output_buffer]);
        else
            to.write_zeros(group_.caller_row(row), stack.output_size);
    }
}

} // namespace rnnc::cpu
