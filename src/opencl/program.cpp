#include "opencl/program.hpp"

#include "model/constants.hpp"

namespace rnnc::opencl {

DeviceProgram::DeviceProgram(const Queue &queue, const Model &model, Precision precision,
                             const Options &options)
    : device(queue.device), stack_(queue, model, precision, options) {
    if (options.training) trained_ = std::make_unique<DeviceWeights>(queue, stack_.weights, model);
}

std::unique_ptr<Executor> DeviceProgram::create_executor(Owned<cl_command_queue> queue) const {
    return std::make_unique<DeviceExecutor>(stack_, Queue(device, std::move(queue)));
}

Precision DeviceProgram::precision_of(int64_t layer) const {
    return stack_.layers[layer].sizes.weight_shape(Role::input_weights).count() != 0
               ? stack_.precision
               : Precision::f32;
}

std::string DeviceProgram::describe() const {
    std::string text =
        concat("opencl, ", name_of(stack_.precision), ", on ", device.describe(), "\n");
    for (size_t index = 0; index < stack_.layers.size(); ++index) {
        const CompiledLayer &layer = stack_.layers[index];
        text += concat("layer ", index, ": ", layer.sizes.describe(), "\n");
        if (!layer.sizes.is_recurrent()) continue;
        for (const int64_t batch : {1, 32, 1024})
            text += concat("  ", counted(batch, "row"), ": ",
                           layer.passes.at(Pass::forward).describe(batch), "\n");
    }
    if (trained_)
        text += concat("for training; a record keeps each layer's input, and ",
                       stack_.recomputes ? "its first states\n" : "its gates\n");
    return text;
}

} // namespace rnnc::opencl
