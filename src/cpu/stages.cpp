// The part of Runner that shares out products over many positions: a Stage outside a Scan, and the
// gradients of the weights.
#include "cpu/runner.hpp"

namespace rnnc::cpu {
namespace {

// Each unit belongs to one thread, which adds its rows in order.
void add_in_doubles(const float *rows, int64_t stride, int64_t count, Range units, float *total) {
    constexpr int64_t strip = 64;
    for (int64_t first = units.first; first < units.last; first += strip) {
        const int64_t width = std::min(strip, units.last - first);
        std::array<double, strip> sums{};
        for (int64_t row = 0; row < count; ++row)
            for (int64_t at = 0; at < width; ++at) sums[at] += rows[row * stride + first + at];
        for (int64_t at = 0; at < width; ++at) total[first + at] += static_cast<float>(sums[at]);
    }
}

} // namespace

void Runner::run_stage(const CompiledInstruction &instruction, const Positions &positions) {
    const BoundStages &bound = instruction.bound.front();
    const CompiledStage &stage = bound.stages.front();
    Sweep start{.vectors = {0, stage.vector_count}, .backward = job_.parity != 0};
    bound.point_at_operands(start, memory_);
    start.buffers[weight_buffer] = stage.weights;
    start.buffers[encoded_buffer] = memory_.encoded;
    if (team_.has_tickets())
        return claim_tasks(bound, stage, *stage.kernel, start, positions.count);

    const Crews crews = job_.schedule.crews[instruction.source.layer];
    const int64_t size = std::min(int64_t{crews.count} * crews.size, team_.size());
    if (team_.member >= size) return;
    Range own{0, positions.count};
    if (splits_positions(positions.count, size))
        own = share_of(positions.count, team_.member, size);
    else
        start.vectors = vector_share(stage, team_.member, size);
    for (int64_t first = own.first; first < own.last && !start.vectors.empty();
         first += max_group_rows)
        stage.kernel->run(
            start.for_rows({first, std::min(first + max_group_rows, own.last)}, bound.strides));
}

void Runner::claim_tasks(const BoundStages &bound, const CompiledStage &stage, const Kernel &kernel,
                         const Sweep &start, int64_t positions) {
    // With so many tasks each, threads finish a phase nearly together.
    constexpr int64_t tasks_per_thread = 4;
    const int64_t groups = divide_up(positions, max_group_rows);
    const int64_t parts = std::min(team_.size() == 1 ? 1
                                                     : divide_up(tasks_per_thread * team_.size(),
                                                                 std::max<int64_t>(groups, 1)),
                                   divide_up(stage.vector_count, stage.vector_grain));
    for (int64_t part = 0; part < parts; ++part) {
        for (int64_t group = 0; group < groups; ++group) {
            if (!team_.claims_next_task()) continue;
            Sweep sweep = start.for_rows(share_of(positions, group, groups), bound.strides);
            sweep.vectors = vector_share(stage, part, parts);
            sweep.buffers[weight_buffer] = stage.weights;
            kernel.run(sweep);
        }
    }
}

void Runner::accumulate(const CompiledInstruction &instruction, const Accumulate &sums,
                        const Positions &positions) {
    for (size_t index = 0; index < sums.items.size() && positions.count != 0; ++index) {
        const Accumulate::Item &item = sums.items[index];
        const Columns deltas = columns_of(item.deltas);
        if (sums.method == Accumulate::Method::long_sums) {
            add_in_doubles(deltas.start, deltas.stride, positions.count, team_.share(deltas.width),
                           job_.gradients->row(item.target.entry, 0));
        } else if (sums.method == Accumulate::Method::by_token) {
            add_by_token(item, positions.count);
        } else {
            // Each task reads all of the source, so it takes many rows, unless threads would go
            // idle.
            constexpr int64_t least_rows = 12;
            const int64_t rows = item.source.exists() ? deltas.width : 1;
            const int64_t tasks = std::max(divide_up(rows, max_group_rows),
                                           std::min(team_.size(), rows / least_rows));
            for (int64_t task = 0; task < tasks; ++task)
                if (team_.claims_next_task())
                    add_product(item, *instruction.gradient_kernels[index],
                                share_of(rows, task, tasks), positions.count);
        }
    }
}

// Each token belongs to one thread, which adds its positions in order.
void Runner::add_by_token(const Accumulate::Item &item, int64_t positions) const {
    const Columns deltas = columns_of(item.deltas);
    const Columns tokens = item.source.exists() ? columns_of(item.source) : Columns{};
    for (int64_t at = 0; at < positions; ++at)
        if (const int64_t token = item.source.exists() ? token_in(tokens[at]) : 0;
            token % team_.size() == team_.member)
            add_to(job_.gradients->row(item.target.entry, token), deltas[at], deltas.width);
}

// To these rows of the target's block. A vector has one row, whose source is a constant 1.
void Runner::add_product(const Accumulate::Item &item, const Kernel &kernel, Range rows,
                         int64_t positions) const {
    const bool is_matrix = item.source.exists();
    const Columns deltas = columns_of(item.deltas);
    const Columns right = is_matrix ? columns_of(item.source) : deltas;
    float one = 1;
    Sweep sweep{.rows = rows.size(), .vectors = {0, divide_up(right.width, program_.lanes)}};
    sweep.buffers[zeros_buffer] = const_cast<float *>(program_.zeros.data());
    sweep.buffers[total_buffer] = job_.gradients->row(
        item.target.entry, item.target.block * (is_matrix ? deltas.width : 1) + rows.first);
    // A segment ends with a whole step, so it may pass the best depth by a little.
    const int64_t parts = divide_up(positions, best_sweep_depth * 5 / 4);
    for (int64_t part = 0; part < parts; ++part) {
        const Range share = share_of(positions, part, parts);
        sweep.depth = share.size();
        sweep.buffers[left_buffer] = is_matrix ? deltas[share.first] + rows.first : &one;
        sweep.buffers[right_buffer] = right[share.first];
        kernel.run(sweep);
    }
}

} // namespace rnnc::cpu
