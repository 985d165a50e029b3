#include "opencl/executable.hpp"

#include "model/constants.hpp"
#include "program/differentiate.hpp"

namespace rnnc::opencl {

DeviceExecutable::DeviceExecutable(const Queue &queue, const Model &model, const Program &program,
                                   Precision precision, const Options &options)
    : device(queue.device), precision_(precision),
      kit_(queue, model, program, precision, options.training), inference_(program, kit_) {
    if (!options.training) return;
    training_ = std::make_unique<CompiledProgram>(
        differentiate(program, {.recomputes = options.recompute, .uses_segments = false}), kit_);
    trained_ = std::make_unique<DeviceWeights>(queue, kit_.weights, model);
}

std::unique_ptr<Executor> DeviceExecutable::create_executor(Owned<cl_command_queue> queue) const {
    return std::make_unique<DeviceExecutor>(inference_, training_.get(),
                                            Queue(device, std::move(queue)));
}

Precision DeviceExecutable::precision_of(int64_t layer) const {
    return kit_.structure.layers[layer].multiplied_count() != 0 ? precision_ : Precision::f32;
}

std::string DeviceExecutable::describe(const Structure &structure) const {
    std::vector<std::string> schedules(structure.layers.size());
    for (const CompiledInstruction &each : inference_.forward) {
        if (!each.stages || !std::holds_alternative<Scan>(each.source.work)) continue;
        const auto &stages = *each.stages;
        for (const int64_t batch : {1, 32, 1024})
            schedules[each.source.layer] +=
                concat("  ", counted(batch, "row"), ": ", stages.describe(batch), "\n");
    }
    std::string text = concat("opencl, ", name_of(precision_), ", on ", device.describe(), "\n");
    for (size_t index = 0; index < schedules.size(); ++index)
        text += concat("layer ", index, ": ", rnnc::describe(structure.layers[index]), "\n",
                       schedules[index]);
    return text + rnnc::describe(training_ ? training_->source : inference_.source);
}

} // namespace rnnc::opencl
