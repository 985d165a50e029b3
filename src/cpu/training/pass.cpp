#include "cpu/training/pass.hpp"

#include "cpu/scratch.hpp"

namespace rnnc::cpu {
namespace {

// With so many tasks each, threads finish a phase nearly together.
constexpr int64_t tasks_per_thread = 4;

void run_in_groups(const Kernel &kernel, Sweep sweep, const RowStrides &strides, int64_t rows) {
    const int64_t groups = divide_up(rows, max_group_rows);
    for (int64_t group = 0; group < groups; ++group) {
        const Range share = share_of(rows, group, groups);
        Sweep part = sweep;
        part.buffers = Buffers{strides, sweep.buffers}.sweep_at(share.first).buffers;
        part.rows = share.size();
        kernel.run(part);
    }
}

} // namespace

Sweep Buffers::sweep_at(int64_t position) const {
    Sweep sweep{.buffers = starts, .vectors = {}};
    for (int buffer = 0; buffer < buffer_count; ++buffer)
        if (starts[buffer] != nullptr) sweep.buffers[buffer] += position * strides[buffer];
    return sweep;
}

void PassBase::run_on_positions(const CompiledStage &stage, const Kernel &kernel,
                                const Buffers &buffers, int64_t positions) {
    const int64_t groups = divide_up(positions, max_group_rows);
    const int64_t parts = std::min(
        thread_.count == 1 ? 1 : divide_up(tasks_per_thread * thread_.count, std::max(groups, 1L)),
        divide_up(stage.vector_count, stage.vector_grain));
    for (int64_t part = 0; part < parts; ++part) {
        for (int64_t group = 0; group < groups; ++group) {
            if (!thread_.claims_next_task()) continue;
            const Range rows = share_of(positions, group, groups);
            Sweep sweep = buffers.sweep_at(rows.first);
            sweep.rows = rows.size();
            sweep.vectors = vector_share(stage, part, parts);
            sweep.buffers[weight_buffer] = stage.weights;
            kernel.run(sweep);
        }
    }
}

void PassBase::run_steps(int64_t index, const Recurrence &recurrence, const Buffers &buffers,
                         const Segment &segment) {
    const auto &[stages, descends, hoisted, states] = recurrence;
    const Timeline &timeline = tape_.sequence;
    // Fewer threads may have been granted than the schedule has.
    const int64_t teams = std::min<int64_t>(job_.schedule.teams, thread_.count);
    const int64_t size = std::min<int64_t>(job_.schedule.crews[index].size, thread_.count / teams);
    const int64_t team = thread_.index / size;
    const Range own = team < teams ? timeline.share_of_rows(segment, team, teams) : Range{};
    const int64_t count_after = thread_.barrier.count() + segment.steps.size() * std::ssize(stages);

    for (int64_t taken = 0; taken < segment.steps.size() && !own.empty(); ++taken) {
        const int64_t step =
            descends ? segment.steps.last - 1 - taken : segment.steps.first + taken;
        const int64_t rows = std::min(own.last, timeline.rows_at(step)) - own.first;
        if (rows <= 0) continue;
        Sweep sweep =
            buffers.sweep_at(timeline.start_of(step) - segment.positions.first + own.first);
        sweep.buffers[last_state_buffer] = states.row(descends ? step + 1 : step, own.first);
        sweep.buffers[next_state_buffer] = states.row(descends ? step : step + 1, own.first);
        sweep.backward = (step & 1) != 0;
        sweep.hoisted = hoisted;
        for (const CompiledStage &stage : stages) {
            sweep.vectors = vector_share(stage, thread_.index % size, size);
            sweep.buffers[weight_buffer] = stage.weights;
            if (!sweep.vectors.empty()) run_in_groups(*stage.kernel, sweep, buffers.strides, rows);
            thread_.barrier.wait_for({team * size, (team + 1) * size});
        }
    }
    thread_.barrier.skip_to(count_after);
    thread_.meet();
}

bool PassBase::hoists(int64_t index) const {
    return should_hoist(layer_at(index), divide_up(tape_.sizes.batch, job_.schedule.teams),
                        job_.machine);
}

void PassBase::run_forward_steps(int64_t index, int side, const Segment &segment, float *kept,
                                 float *output) {
    const CompiledLayer &layer = layer_at(index);
    const CompiledDirection &direction = layer.directions[side];
    const int64_t first = segment.positions.first;
    Buffers buffers{layer.strides};
    buffers.starts[input_buffer] =
        tape_.input_of(index) + first * layer.strides[input_buffer] + direction.input_offset;
    if (tape_.attention() != nullptr) buffers.starts[attention_buffer] = tape_.attention() + first;
    buffers.starts[temporary_buffer] = kept;
    buffers.starts[output_buffer] = output + direction.output_offset;
    if (hoists(index)) {
        buffers.starts[partial_sum_buffer] = scratch_.deltas;
        for (const CompiledStage &stage : direction.stages)
            if (stage.hoisting_kernel != nullptr)
                run_on_positions(stage, *stage.hoisting_kernel, buffers, segment.positions.size());
        thread_.meet();
    }
    run_steps(index, {direction.stages, direction.reverse, hoists(index), forward_states(index)},
              buffers, segment);
}

// The same on a layer's output and on its gradient, since it only multiplies.
void PassBase::apply_dropout(int64_t index, float *rows) const {
    const Dropout &dropout = tape_.dropout;
    if (dropout.probability == 0 || !trained_.design().structure().has_dropout_after(index)) return;
    const CompiledLayer &layer = layer_at(index);
    const bool apart = layer_at(index + 1).sizes.towers;
    const int64_t size = apart ? layer.sizes.direction_size() : layer.sizes.output_size();
    const uint64_t threshold = dropout.threshold();
    const std::array factors{dropout.scale(), 0.0F};
    for_own_positions(tape_.sequence, [&](int64_t at, int64_t step, int64_t row) {
        const uint64_t key = dropout.key_of_row(index, step, tape_.caller_rows[row]);
        for (int side = 0; side < (apart ? 2 : 1); ++side) {
            float *values =
                rows + at * layer.strides[output_buffer] + layer.directions[side].output_offset;
            for (int64_t unit = 0; unit < size; ++unit)
                values[unit] *= factors[random_bits(key, side * size + unit) >> 32 < threshold];
        }
    });
}

} // namespace rnnc::cpu
