#include "opencl/trainer.hpp"

#include "opencl/sources.hpp"

namespace rnnc::opencl {

const Kernel &optimizer_kernel(const Device &device, const char *name) {
    return device.kernel(concat(sources::reduce, sources::optimizer), name);
}

DeviceTrainer::DeviceTrainer(Workspace &workspace)
    : workspace_(workspace), stack_(workspace.stack),
      sum_squares_(optimizer_kernel(queue().device, "sum_squares")), gradients_(workspace) {}

void DeviceTrainer::prepare_record(const Call &call, std::unique_ptr<Tape> &tape) {
    const Device &device = queue().device;
    workspace_.scratch.reserve(device, stack_, call.steps, call.batch, stack_.widest_sums,
                               call.batch * stack_.widest_temporaries);
    workspace_.rows.assign(device, call);
    if (!tape || !dynamic_cast<DeviceTape &>(*tape).has_room_for(stack_, call))
        tape = std::make_unique<DeviceTape>(device, stack_, call);
}

void DeviceTrainer::record(const Call &call, const Dropout &dropout, Tape &tape) {
    auto &own = dynamic_cast<DeviceTape &>(tape);
    own.sizes = {call.steps, call.batch, call.batch_first, call.result};
    own.rows = workspace_.rows;
    own.dropout = dropout;
    own.first_parity = workspace_.states.parity();
    if (stack_.recomputes) workspace_.states.save(call.batch, own.first_states.view());
    run_forward(workspace_, call, &own);
}

void DeviceTrainer::allocate_weight_gradients() {
    if (weight_gradients() != nullptr) return;
    Buffer buffer(queue().device, stack_.weights.tensors.element_count());
    queue().fill_with_zeros(buffer.memory(), buffer.bytes());
    gradients_.of_weights = std::move(buffer);
}

void DeviceTrainer::prepare_backward(const Tape &tape) {
    const Call &sizes = dynamic_cast<const DeviceTape &>(tape).sizes;
    const int64_t positions = std::max<int64_t>(sizes.steps, 1) * sizes.batch;
    workspace_.scratch.reserve(queue().device, stack_, sizes.steps, sizes.batch,
                               std::max(stack_.widest_sums, stack_.widest_deltas),
                               stack_.recomputes ? checked_product(positions, stack_.widest_kept)
                                                 : 0);
    allocate_weight_gradients();
    gradients_.of_states.reserve(sizes.batch);
    if (stack_.recomputes) gradients_.recomputed_states.reserve(sizes.batch);
    if (stack_.structure.uses_attention())
        gradients_.of_attention.reserve(queue().device, positions);
}

void DeviceTrainer::backward(const Tape &tape, const BackwardCall &call) {
    const auto &own = dynamic_cast<const DeviceTape &>(tape);
    differentiated_ = own.sizes;
    fetched_.reset();
    run_backward(workspace_, gradients_, own, call);
}

const CallGradients &DeviceTrainer::call_gradients() {
    if (fetched_) return *fetched_;
    const int64_t batch = differentiated_.batch;
    CallGradients fetched(stack_.structure, differentiated_);
    for (int layer = 0; layer < std::ssize(stack_.layers); ++layer)
        for (const State state : {State::hidden, State::cell})
            for (int side = 0; side < stack_.layers[layer].sizes.direction_count(); ++side)
                if (std::vector<float> &values = fetched.initial_states[layer].of(state);
                    !values.empty())
                    gradients_.of_states.read({layer, side, state, {0, batch}, side * batch},
                                              values.data());
    if (!fetched.attention.empty())
        CallerArrays(queue(), stack_.copier, differentiated_, workspace_.rows,
                     {differentiated_.steps, batch})
            .store(gradients_.of_attention.view(), 1, fetched.attention.data());
    return fetched_.emplace(std::move(fetched));
}

void DeviceTrainer::read_gradient(size_t tensor, float *data) const {
    const Tensor &which = stack_.weights.tensors.list()[tensor];
    queue().read(gradients_.of_weights.view() + which.offset,
                 std::as_writable_bytes(std::span(data, which.rows * which.columns)));
}

void DeviceTrainer::write_gradient(size_t tensor, const float *data) {
    allocate_weight_gradients();
    const Tensor &which = stack_.weights.tensors.list()[tensor];
    queue().write(gradients_.of_weights.view() + which.offset,
                  std::as_bytes(std::span(data, which.rows * which.columns)));
}

double DeviceTrainer::gradient_norm() {
    const int64_t count = gradients_.of_weights.size();
    const Capacity &capacity = queue().device.capacity;
    const int64_t most_groups = divide_up(count, sum_squares_.tuning.items());
    // Enough to fill the device, and to keep each item's two loops within the driver's limit.
    const int64_t groups = std::max(std::min(most_groups, 8 * capacity.compute_units),
                                    divide_up(most_groups, capacity.most.turns / 4));
    const Buffer results(queue().device, 3 * groups);
    std::vector<std::array<float, 3>> fetched(groups);
    queue().launch(sum_squares_, {groups, 1, 1}, weight_gradients(), count, results.memory());
    queue().read(results.view(), std::as_writable_bytes(std::span(fetched)));
    double total = 0;
    for (const auto [high, low, exponent] : fetched)
        total += std::ldexp(double{high} + low, 2 * static_cast<int>(exponent));
    return std::sqrt(total);
}

int64_t DeviceTrainer::bytes() const {
    return gradients_.of_weights.bytes() + gradients_.of_attention.bytes() +
           gradients_.of_states.bytes() + gradients_.recomputed_states.bytes();
}

} // namespace rnnc::opencl
