#include "opencl/compiled_stages.hpp"

#include "opencl/sources.hpp"

namespace rnnc::opencl {

CompiledStages::CompiledStages(const Device &device, const Weights &weights,
                               const std::string &format, std::vector<LoweredStages> directions,
                               bool is_scan)
    : device_(device), weights_(weights), is_scan_(is_scan),
      table_size_(
          std::max(std::ssize(directions.front().table), std::ssize(directions.back().table))) {
    const bool are_alike = directions.front().stages == directions.back().stages;
    std::vector<int32_t> tables(directions.size() * table_size_);
    for (int64_t direction = 0; direction < std::ssize(directions); ++direction) {
        std::ranges::copy(directions[direction].table, tables.begin() + direction * table_size_);
        operands_.push_back(directions[direction].operands);
        if (direction == 0 || !are_alike)
            kernels_.push_back(
                build(format, directions,
                      {direction, are_alike ? std::ssize(directions) : direction + 1}));
    }
    tables_ = Buffer(device, std::ssize(tables), tables.data());
}

CompiledStages::Kernels CompiledStages::build(const std::string &format,
                                              std::span<const LoweredStages> all,
                                              Range directions) const {
    const LoweredStages &lowered = all[directions.first];
    const std::string source =
        format +
        text_of(lowered.stages, "", is_scan_ ? stage_kernels_text() : sources::each_position);
    Kernels kernels{.directions = directions};
    for (const PrintedStage &stage : lowered.stages) kernels.stages.push_back(stage.shape);
    if (!is_scan_) {
        kernels.each_position = &device_.kernel(source, "each_position");
        return kernels;
    }
    for (const ProductShape shape : kernels.stages)
        device_.check_turns(kernels.of_stage.emplace_back(device_, source, kernels.of_stage.size())
                                .effort_of(Method::sliced, shape)
                                .turns,
                            concat("a recurrent product of depth ", shape.depth));
    kernels.sequence =
        SequenceKernel::create(device_, format, all.subspan(directions.first, directions.size()));
    return kernels;
}

Tiling CompiledStages::tiling_of(const Kernels &kernels, size_t stage, int64_t batch) const {
    return kernels.of_stage[stage].best_tiling(device_.capacity, kernels.stages[stage], batch,
                                               kernels.directions.size());
}

std::optional<SequenceKernel::Sharing>
CompiledStages::sharing_of(const Kernels &kernels, int64_t steps, int64_t batch) const {
    if (!kernels.sequence || steps == 1) return std::nullopt;
    const SequenceKernel::Sharing sharing = kernels.sequence->sharing_of(batch);
    double cost_apart = 0;
    for (size_t stage = 0; stage < kernels.stages.size(); ++stage)
        cost_apart +=
            kernels.sequence->kernel().tuning.launch_cost +
            tiling_of(kernels, stage, batch).cost(device_.compute_units, kernels.directions.size());
    return sharing.most_steps != 0 && sharing.cost < cost_apart ? std::optional(sharing)
                                                                : std::nullopt;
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
    if (kernels.each_position != nullptr) {
        const Tuning &tuning = kernels.each_position->tuning;
        const int64_t units = kernels.stages.front().units;
        return launch(*kernels.each_position,
                      {divide_up(positions.count() * units, tuning.items()), 1}, tuning.finish_cost,
                      0, units);
    }

    const int64_t batch = positions.extent.batch;
    const int64_t count = positions.extent.steps;
    if (const auto sharing = sharing_of(kernels, count, batch); sharing && kernels.sequence) {
        const SequenceKernel &sequence = *kernels.sequence;
        buffers.mail.reserve(device_, sequence.mail_size(batch));
        for (int64_t done = 0; done < count; done += sharing->most_steps) {
            const int64_t steps = std::min(sharing->most_steps, count - done);
            queue.fill_with_zeros(buffers.mail.memory(), sequence.mail_size(batch) * float_bytes);
            launch(sequence.kernel(), {sharing->teams, sequence.team_size()},
                   static_cast<double>(steps) * sharing->group_cost, done, steps,
                   sharing->rows_each, sharing->turn_rows, sequence.team_size(),
                   buffers.mail.memory(), LocalBytes{sequence.local_bytes(sharing->turn_rows)});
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
    if (const auto sharing = sharing_of(kernels, 2, batch); sharing && kernels.sequence)
        return concat("one launch for up to ", counted(sharing->most_steps, "step"),
                      ", with the weights in ", counted(kernels.sequence->team_size(), "group"));
    return concat(kernels.stages.size(), " ",
                  method_names.at(static_cast<size_t>(tiling_of(kernels, 0, batch).method)),
                  kernels.stages.size() == 1 ? " launch" : " launches", " a step");
}

} // namespace rnnc::opencl
