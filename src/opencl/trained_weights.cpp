#include "opencl/trained_weights.hpp"

#include "opencl/trainer.hpp"

namespace rnnc::opencl {
namespace {

class DeviceMoments final : public Moments {
public:
    DeviceMoments(const Queue &queue, int64_t count) : buffer(queue.device, count), queue_(queue) {
        queue_.fill_with_zeros(buffer.memory(), buffer.bytes());
        queue_.finish();
    }

    void read(float *data) const override {
        queue_.read(buffer.view(), std::as_writable_bytes(std::span(data, buffer.size())));
    }
    void write(const float *data) override {
        queue_.write(buffer.view(), std::as_bytes(std::span(data, buffer.size())));
        queue_.finish();
    }

    const Buffer buffer;

private:
    const Queue &queue_;
};

} // namespace

DeviceWeights::DeviceWeights(const Queue &queue, const Weights &weights, Model design)
    : queue_(queue), weights_(weights), try_step_(optimizer_kernel(queue.device, "try_step")),
      descend_(optimizer_kernel(queue.device, "descend")), design_(std::move(design)) {}

void DeviceWeights::read(Model &model) const {
    // All at once, so that a failure leaves the model as it was.
    std::vector<float> all(weights_.tensors.element_count());
    queue_.read(weights_.numbers.view(), std::as_writable_bytes(std::span(all)));
    for (const Tensor &tensor : weights_.tensors.list())
        std::copy_n(
            &all[tensor.offset], tensor.rows * tensor.columns,
            model.weights_in_place(tensor.layer, tensor.direction_index, tensor.role).begin());
}

void DeviceWeights::write(const Model &model) {
    for (const Tensor &tensor : weights_.tensors.list())
        queue_.write(weights_.numbers.view() + tensor.offset,
                     std::as_bytes(
                         model.parameters(tensor.layer, tensor.direction_index).find(tensor.role)));
    weights_.repack(queue_);
    queue_.finish();
}

std::unique_ptr<Moments> DeviceWeights::create_moments(int64_t arrays) const {
    return std::make_unique<DeviceMoments>(queue_, arrays * weights_.tensors.element_count());
}

StepOutcome DeviceWeights::try_step(const Trainer &gradients, const Moments &moments,
                                    const Descent &descent, size_t tensor) const {
    const auto &trainer = dynamic_cast<const DeviceTrainer &>(gradients);
    const Queue &queue = trainer.queue();
    const Tensor &which = weights_.tensors.list()[tensor];
    const int64_t size = which.rows * which.columns;
    std::vector<StepOutcome> of_groups(divide_up(size, try_step_.tuning.items()));
    const Buffer on_device(queue.device, 2 * std::ssize(of_groups));
    queue.for_each(try_step_, size, weights_.numbers.memory(), trainer.weight_gradients(),
                   dynamic_cast<const DeviceMoments &>(moments).buffer.memory(),
                   weights_.tensors.element_count(), descent, which.offset, size,
                   on_device.memory());
    queue.read(on_device.view(), std::as_writable_bytes(std::span(of_groups)));
    return {std::ranges::max(of_groups, {}, &StepOutcome::weight).weight,
            std::ranges::max(of_groups, {}, &StepOutcome::move).move};
}

void DeviceWeights::descend(Trainer &gradients, Moments &moments, const Descent &descent) {
    static_assert(sizeof(Descent) == 11 * float_bytes, "kernels/optimizer.cl repeats its fields");
    const auto &trainer = dynamic_cast<DeviceTrainer &>(gradients);
    const Queue &queue = trainer.queue();
    const int64_t count = weights_.tensors.element_count();
    queue.for_each(descend_, count, weights_.numbers.memory(), trainer.weight_gradients(),
                   dynamic_cast<DeviceMoments &>(moments).buffer.memory(), count, descent);
    weights_.repack(queue);
    queue.finish();
}

} // namespace rnnc::opencl
