#include "opencl/compiled_stages.hpp"

#include "opencl/sources.hpp"

namespace rnnc::opencl {
namespace {

int64_t most_gates(std::span<const ProductShape> stages) {
    return std::ranges::max(stages, {}, &ProductShape::gates).gates;
}

std::string program_text(const LoweredStages &lowered, bool is_scan, bool is_resident) {
    std::string text = concat(define("MOST_GATES", most_gates(lowered.shapes)), sources::product,
                              sources::stage_job);
    std::string each_stage;
    for (size_t stage = 0; stage < lowered.shapes.size(); ++stage) {
        text += concat(define("STAGE(name)", concat("name##_", stage)),
                       define("GATES", lowered.shapes[stage].gates), lowered.texts[stage]);
        if (!is_scan) return text + sources::each_position;
        text += stage_kernels_text() + sliced_text("multiply_in_sequence", "SEQUENCE_ROWS",
                                                   is_resident ? "local" : "global");
        each_stage += concat("run(", stage, ") ");
    }
    return concat(text, is_resident ? define("RESIDENT", "") : "",
                  define("FOR_EACH_STAGE(run)", each_stage), sources::sequence);
}

} // namespace

CompiledStages::CompiledStages(const Device &device, const Weights &weights,
                               const std::string &format, std::vector<LoweredStages> directions,
                               bool is_scan)
    : device_(device), weights_(weights), is_scan_(is_scan),
      table_size_(
          std::max(std::ssize(directions.front().table), std::ssize(directions.back().table))) {
    const bool are_alike = directions.front().texts == directions.back().texts;
    std::vector<int32_t> tables(directions.size() * table_size_);
    for (int64_t direction = 0; direction < std::ssize(directions); ++direction) {
        std::ranges::copy(directions[direction].table, tables.begin() + direction * table_size_);
        operands_.push_back(directions[direction].operands);
        if (direction == 0 || !are_alike)
            kernels_.push_back(
                build(format, directions[direction],
                      {direction, are_alike ? std::ssize(directions) : direction + 1}));
    }
    tables_ = Buffer(device, std::ssize(tables), tables.data());
}

CompiledStages::Kernels CompiledStages::build(const std::string &format,
                                              const LoweredStages &lowered,
                                              Range directions) const {
    constexpr int64_t spare_local_bytes = 1024; // drivers take a little for themselves
    const Tuning &tuning = device_.tuning;
    const int64_t scratch_bytes =
        tuning.sequence_rows * float_bytes *
        std::max(strip_depth * most_parts, most_gates(lowered.shapes) * tuning.items());
    const int64_t weight_bytes = lowered.weight_count * size_of(weights_.type);
    const bool is_resident =
        weight_bytes <= std::min(tuning.most_resident_bytes,
                                 device_.local_bytes - scratch_bytes - spare_local_bytes);

    const std::string source = format + program_text(lowered, is_scan_, is_resident);
    Kernels kernels{.directions = directions,
                    .stages = lowered.shapes,
                    .resident_count = is_resident ? lowered.weight_count : 0};
    kernels.whole = &device_.kernel(source, is_scan_ ? "sequence" : "each_position");
    for (size_t stage = 0; is_scan_ && stage < lowered.shapes.size(); ++stage) {
        const ProductShape shape = lowered.shapes[stage];
        device_.check_turns(kernels.of_stage.emplace_back(device_, source, stage)
                                .effort_of(Method::sliced, shape)
                                .turns,
                            concat("a recurrent product of depth ", shape.depth));
    }
    return kernels;
}

Tiling CompiledStages::tiling_of(const Kernels &kernels, size_t stage, int64_t batch) const {
    return kernels.of_stage[stage].best_tiling(device_.capacity, kernels.stages[stage], batch,
                                               kernels.directions.size());
}

CompiledStages::Stretch CompiledStages::stretch_of(const Kernels &kernels, int64_t batch) const {
    const Tuning &tuning = kernels.whole->tuning;
    const int64_t directions = kernels.directions.size();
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

void CompiledStages::run(const Queue &queue, const Positions &positions,
                         const StageBuffers &buffers) const {
    for (const Kernels &kernels : kernels_) run(kernels, queue, positions, buffers);
}

void CompiledStages::run(const Kernels &kernels, const Queue &queue, const Positions &positions,
                         const StageBuffers &buffers) const {
    // As in kernels/stage_job.cl: the first direction's, and then the second's.
    std::array<cl_mem, 2 * max_operands> values{};
    std::array<cl_long, 2 * max_operands> offsets{};
    for (int64_t index = 0; index < kernels.directions.size(); ++index) {
        size_t at = index * max_operands;
        for (const ValueId value : operands_[kernels.directions.first + index]) {
            const Address start = buffers.start_of(value);
            values.at(at) = start.memory;
            offsets.at(at++) = start.offset;
        }
    }
    const auto launch = [&](const Kernel &kernel, Groups groups, double group_cost, int64_t step,
                            const auto &...more) {
        groups.back() = kernels.directions.size();
        queue.spread(kernel, groups, group_cost, std::span<const cl_mem>(values), offsets,
                     buffers.sums, weights_.numbers.memory(), weights_.matrices.get(),
                     positions.lengths, tables_.memory(), kernels.directions.first, table_size_,
                     positions.extent, buffers.parity, step, more...);
    };
    const Tuning &tuning = kernels.whole->tuning;
    const int64_t units = kernels.stages.front().units;
    if (!is_scan_)
        return launch(*kernels.whole, {divide_up(positions.count() * units, tuning.items()), 1},
                      tuning.finish_cost, 0, units);

    const int64_t batch = positions.extent.batch;
    const int64_t count = positions.extent.steps;
    if (const Stretch stretch = stretch_of(kernels, batch); count > 1 && stretch.steps != 0) {
        const LocalBytes resident{
            std::max(kernels.resident_count * size_of(weights_.type), float_bytes)};
        for (int64_t done = 0; done < count; done += stretch.steps) {
            const int64_t steps = std::min(stretch.steps, count - done);
            launch(*kernels.whole, {divide_up(batch, tuning.sequence_rows), 1},
                   static_cast<double>(steps) * stretch.step_cost, done, steps, resident);
        }
        return;
    }
    for (int64_t step = 0; step < count; ++step) {
        for (size_t stage = 0; stage < kernels.stages.size(); ++stage) {
            const Tiling tiling = tiling_of(kernels, stage, batch);
            launch(kernels.of_stage[stage][tiling.method], {tiling.row_groups, tiling.unit_groups},
                   tiling.group.cost, step);
        }
    }
}

std::string CompiledStages::describe(int64_t batch) const {
    const Kernels &kernels = kernels_.front();
    if (const int64_t steps = stretch_of(kernels, batch).steps; steps != 0)
        return concat("one launch for up to ", counted(steps, "step"),
                      kernels.resident_count != 0 ? ", with the weights on the chip" : "");
    return concat(kernels.stages.size(), " ",
                  method_names.at(static_cast<size_t>(tiling_of(kernels, 0, batch).method)),
                  kernels.stages.size() == 1 ? " launch" : " launches", " a step");
}

} // namespace rnnc::opencl
