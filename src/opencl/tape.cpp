#include "opencl/tape.hpp"

namespace rnnc::opencl {
namespace {

// Calls visit(each of the tape's buffers, the size that the call needs of it).
template <class AnyTape, class Visit>
void for_each_buffer(AnyTape &tape, const CompiledStack &stack, const Call &call, Visit visit) {
    const auto size = [&](int64_t layer, int64_t width) {
        return checked_product(
            (layer > stack.picked_layer() ? call.output_steps() : call.steps) * call.batch, width);
    };
    for (int64_t index = 0; index < std::ssize(stack.layers); ++index) {
        visit(tape.inputs[index], size(index, stack.layers[index].input_width()));
        visit(tape.kept[index],
              stack.recomputes ? 0 : size(index, stack.layers[index].kept_width()));
    }
    visit(tape.inputs.back(), size(std::ssize(stack.layers), stack.structure.output_size()));
    visit(tape.first_states,
          stack.recomputes ? checked_product(call.batch, stack.weights.states.stride) : 0);
}

} // namespace

DeviceTape::DeviceTape(const Device &device, const CompiledStack &stack, const Call &call)
    : inputs(stack.layers.size() + 1), kept(stack.layers.size()) {
    for_each_buffer(*this, stack, call,
                    [&](Buffer &, int64_t size) { device.check_fits(size, float_bytes); });
    for_each_buffer(*this, stack, call,
                    [&](Buffer &buffer, int64_t size) { buffer.reserve(device, size); });
}

bool DeviceTape::has_room_for(const CompiledStack &stack, const Call &call) const {
    bool has_room = true;
    for_each_buffer(*this, stack, call,
                    [&](const Buffer &buffer, int64_t size) { has_room &= size <= buffer.size(); });
    return has_room;
}

int64_t DeviceTape::bytes() const {
    int64_t total = first_states.bytes() + rows.lengths.bytes() + rows.attention.bytes();
    for (const auto *buffers : {&inputs, &kept})
        for (const Buffer &buffer : *buffers) total += buffer.bytes();
    return total;
}

} // namespace rnnc::opencl
