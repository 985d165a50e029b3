#include "opencl/compiled_pass.hpp"

#include "opencl/sources.hpp"

namespace rnnc::opencl {
namespace {

bool has_products(std::span<const ProductShape> stages) { return stages.front().depth != 0; }

int64_t most_gates(std::span<const ProductShape> stages) {
    return std::ranges::max(stages, {}, &ProductShape::gates).gates;
}

std::string program_text(const LoweredPass &lowered, bool is_resident) {
    std::string text = concat(define("MOST_GATES", most_gates(lowered.stages)), sources::product,
                              sources::pass_job);
    std::string each_stage;
    for (size_t stage = 0; stage < lowered.stages.size(); ++stage) {
        text += concat(define("STAGE(name)", concat("name##_", stage)),
                       define("GATES", lowered.stages[stage].gates), lowered.stage_texts[stage]);
        if (!has_products(lowered.stages)) return text + sources::each_position;
        text += stage_kernels_text() + sliced_text("multiply_in_sequence", "SEQUENCE_ROWS",
                                                   is_resident ? "local" : "global");
        each_stage += concat("run(", stage, ") ");
    }
    return concat(text, is_resident ? define("RESIDENT", "") : "",
                  define("FOR_EACH_STAGE(run)", each_stage), sources::sequence);
}

} // namespace

CompiledPass::CompiledPass(const Device &device, const Weights &weights, const std::string &format,
                           std::vector<LoweredPass> sides, bool is_backward)
    : device_(device), weights_(weights), is_backward_(is_backward),
      table_size_(std::max(std::ssize(sides.front().table), std::ssize(sides.back().table))) {
    const bool are_alike = sides.front().stage_texts == sides.back().stage_texts;
    std::vector<int32_t> tables(sides.size() * table_size_);
    for (int64_t side = 0; side < std::ssize(sides); ++side) {
        std::ranges::copy(sides[side].table, tables.begin() + side * table_size_);
        if (side == 0 || !are_alike)
            kernels_.push_back(
                build(format, sides[side], {side, are_alike ? std::ssize(sides) : side + 1}));
    }
    tables_ = Buffer(device, std::ssize(tables), tables.data());
}

CompiledPass::Kernels CompiledPass::build(const std::string &format, const LoweredPass &lowered,
                                          Range sides) const {
    constexpr int64_t spare_local_bytes = 1024; // drivers take a little for themselves
    const Tuning &tuning = device_.tuning;
    const int64_t scratch_bytes =
        tuning.sequence_rows * float_bytes *
        std::max(strip_depth * most_parts, most_gates(lowered.stages) * tuning.items());
    const int64_t weight_bytes = lowered.weight_count * size_of(weights_.type);
    const bool is_resident =
        weight_bytes <= std::min(tuning.most_resident_bytes,
                                 device_.local_bytes - scratch_bytes - spare_local_bytes);

    const std::string source = format + program_text(lowered, is_resident);
    Kernels kernels{.sides = sides,
                    .stages = lowered.stages,
                    .resident_count = is_resident ? lowered.weight_count : 0};
    kernels.whole =
        &device_.kernel(source, has_products(lowered.stages) ? "sequence" : "each_position");
    for (size_t stage = 0; has_products(lowered.stages) && stage < lowered.stages.size(); ++stage) {
        const ProductShape shape = lowered.stages[stage];
        device_.check_turns(kernels.of_stage.emplace_back(device_, source, stage)
                                .effort_of(Method::sliced, shape)
                                .turns,
                            concat("a recurrent product of depth ", shape.depth));
    }
    return kernels;
}

Tiling CompiledPass::tiling_of(const Kernels &kernels, size_t stage, int64_t batch) const {
    return kernels.of_stage[stage].best_tiling(device_.capacity, kernels.stages[stage], batch,
                                               kernels.sides.size());
}

CompiledPass::Stretch CompiledPass::stretch_of(const Kernels &kernels, int64_t batch) const {
    const Tuning &tuning = kernels.whole->tuning;
    const int64_t directions = kernels.sides.size();
    Effort step{.turns = 1}; // of one group
    double cost = 0;         // of a step of all groups, like the next
    double cost_apart = 0;
    for (size_t stage = 0; stage < kernels.stages.size(); ++stage) {
        const Tiling tiling =
            tiling_in_sequence(tuning, kernels.stages[stage], batch, kernels.resident_count != 0);
        step.cost += tiling.group.cost;
        step.turns += tiling.group.turns;
        cost += tiling.cost(device_.compute_units, directions);
        cost_apart += tuning.launch_cost +
                      tiling_of(kernels, stage, batch).cost(device_.compute_units, directions);
    }
    const int64_t copy_turns = loop_turns(divide_up(kernels.resident_count, tuning.items()));
    return {cost < cost_apart ? device_.capacity.repeats({cost, step.turns}, copy_turns) : 0,
            step.cost};
}

void CompiledPass::run(const Queue &queue, const Positions &positions,
                       const PassBuffers &buffers) const {
    for (const Kernels &kernels : kernels_) run(kernels, queue, positions, buffers);
}

void CompiledPass::run(const Kernels &kernels, const Queue &queue, const Positions &positions,
                       const PassBuffers &buffers) const {
    const auto launch = [&](const Kernel &kernel, Groups groups, double group_cost, int64_t step,
                            const auto &...more) {
        groups.back() = kernels.sides.size();
        queue.spread(kernel, groups, group_cost, buffers.input, buffers.output, buffers.states,
                     buffers.kept, buffers.sums, buffers.attention, weights_.numbers.memory(),
                     weights_.matrices.get(), positions.lengths, tables_.memory(),
                     kernels.sides.first, table_size_, positions.extent, buffers.parity, step,
                     more...);
    };
    const Tuning &tuning = kernels.whole->tuning;
    const int64_t units = kernels.stages.front().units;
    if (!has_products(kernels.stages))
        return launch(*kernels.whole, {divide_up(positions.count() * units, tuning.items()), 1},
                      tuning.finish_cost, 0, units);

    const int64_t batch = positions.extent.batch;
    const int64_t first = is_backward_ ? positions.extent.steps - 1 : 0;
    const int64_t count = positions.extent.steps + (is_backward_ ? 1 : 0);
    const int64_t change = is_backward_ ? -1 : 1;
    if (const Stretch stretch = stretch_of(kernels, batch); count > 1 && stretch.steps != 0) {
        const LocalBytes resident{
            std::max(kernels.resident_count * size_of(weights_.type), float_bytes)};
        for (int64_t done = 0; done < count; done += stretch.steps) {
            const int64_t steps = std::min(stretch.steps, count - done);
            launch(*kernels.whole, {divide_up(batch, tuning.sequence_rows), 1},
                   static_cast<double>(steps) * stretch.step_cost, first + done * change, steps,
                   change, resident);
        }
        return;
    }
    for (int64_t step = first; step != first + count * change; step += change) {
        for (size_t stage = 0; stage < (step < 0 ? 1 : kernels.stages.size()); ++stage) {
            const Tiling tiling = tiling_of(kernels, stage, batch);
            launch(kernels.of_stage[stage][tiling.method], {tiling.row_groups, tiling.unit_groups},
                   tiling.group.cost, step);
        }
    }
}

std::string CompiledPass::describe(int64_t batch) const {
    const Kernels &kernels = kernels_.front();
    if (const int64_t steps = stretch_of(kernels, batch).steps; steps != 0)
        return concat("one launch for up to ", counted(steps, "step"),
                      kernels.resident_count != 0 ? ", with the weights on the chip" : "");
    return concat(kernels.stages.size(), " ",
                  method_names.at(static_cast<size_t>(tiling_of(kernels, 0, batch).method)),
                  kernels.stages.size() == 1 ? " launch" : " launches", " a step");
}

} // namespace rnnc::opencl
