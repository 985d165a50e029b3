#include "opencl/trainer.hpp"

#include "opencl/sources.hpp"

namespace rnnc::opencl {
namespace {

class DeviceMoments final : public Moments {
public:
    DeviceMoments(const Queue &queue, int64_t count) : buffer(queue.device, count), queue_(queue) {
        queue_.fill_with_zeros(buffer.memory(), buffer.bytes());
        queue_.finish();
    }

    void read(float *data) const override {
        queue_.read(buffer.address(), std::as_writable_bytes(std::span(data, buffer.size())));
    }
    void write(const float *data) override {
        queue_.write(buffer.address(), std::as_bytes(std::span(data, buffer.size())));
        queue_.finish();
    }

    const Buffer buffer;

private:
    const Queue &queue_;
};

} // namespace

const Kernel &optimizer_kernel(const Device &device, const char *name) {
    return device.kernel(concat(sources::reduce, sources::optimizer), name);
}

DeviceTrainer::DeviceTrainer(const CompiledProgram &program, const Structure &structure,
                             Workspace &workspace)
    : program_(program), structure_(structure), workspace_(workspace),
      sum_squares_(optimizer_kernel(queue().device, "sum_squares")),
      gradients_{{}, {}, States(program, workspace.queue)} {}

void DeviceTrainer::prepare_record(const Call &call, std::unique_ptr<Tape> &tape) {
    const bool returns_every_step = call.result == Result::every_step;
    const MemoryPlan &plan = program_.layout.plan(returns_every_step);
    workspace_.reserve(program_, returns_every_step, call.steps, call.batch);
    workspace_.rows.assign(queue().device, call);
    if (tape && dynamic_cast<DeviceTape &>(*tape).blocks.has_room_for(plan, call.steps, call.batch))
        return;
    auto fresh = std::make_unique<DeviceTape>();
    fresh->blocks.reserve(queue().device, plan, call.steps, call.batch);
    tape = std::move(fresh);
}

void DeviceTrainer::record(const Call &call, const Dropout &dropout, Tape &tape) {
    auto &own = dynamic_cast<DeviceTape &>(tape);
    own.sizes = {call.steps, call.batch, call.batch_first, call.result};
    own.rows = workspace_.rows;
    own.dropout = dropout;
    run_forward(program_, workspace_, call, &own);
}

void DeviceTrainer::allocate_weight_gradients() {
    if (weight_gradients() != nullptr) return;
    Buffer buffer(queue().device, program_.kit.weights.table.element_count());
    queue().fill_with_zeros(buffer.memory(), buffer.bytes());
    gradients_.of_weights = std::move(buffer);
}

void DeviceTrainer::prepare_backward(const Tape &tape) {
    const Call &sizes = dynamic_cast<const DeviceTape &>(tape).sizes;
    workspace_.reserve(program_, sizes.result == Result::every_step, sizes.steps, sizes.batch);
    allocate_weight_gradients();
    gradients_.of_states.reserve(sizes.batch);
    if (structure_.uses_attention())
        gradients_.of_attention.reserve(queue().device, sizes.steps * sizes.batch);
}

void DeviceTrainer::backward(const Tape &tape, const BackwardCall &call) {
    const auto &own = dynamic_cast<const DeviceTape &>(tape);
    differentiated_ = own.sizes;
    fetched_.reset();
    run_backward(program_, workspace_, gradients_, own, call);
}

const CallGradients &DeviceTrainer::call_gradients() {
    if (fetched_) return *fetched_;
    const int64_t batch = differentiated_.batch;
    CallGradients fetched(structure_, differentiated_);
    for (const auto &[layer, direction_index, value, initial_weights] : program_.source.states)
        for (int index = 0; index < std::ssize(initial_weights); ++index)
            gradients_.of_states.read(
                {layer, direction_index, index, {0, batch}, direction_index * batch},
                fetched.initial_states[layer][index].data());
    if (!fetched.attention.empty())
        CallerArrays(queue(), program_.kit.copier, differentiated_, workspace_.rows,
                     {differentiated_.steps, batch})
            .store(gradients_.of_attention.address(), 1, fetched.attention.data());
    return fetched_.emplace(std::move(fetched));
}

void DeviceTrainer::read_gradient(size_t entry, float *data) const {
    const WeightEntry &which = program_.kit.weights.table.list()[entry];
    queue().read(gradients_.of_weights.address() + which.offset,
                 std::as_writable_bytes(std::span(data, which.shape.count())));
}

void DeviceTrainer::write_gradient(size_t entry, const float *data) {
    allocate_weight_gradients();
    const WeightEntry &which = program_.kit.weights.table.list()[entry];
    queue().write(gradients_.of_weights.address() + which.offset,
                  std::as_bytes(std::span(data, which.shape.count())));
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
    queue().read(results.address(), std::as_writable_bytes(std::span(fetched)));
    double total = 0;
    for (const auto [high, low, exponent] : fetched)
        total += std::ldexp(double{high} + low, 2 * static_cast<int>(exponent));
    return std::sqrt(total);
}

int64_t DeviceTrainer::bytes() const {
    return gradients_.of_weights.bytes() + gradients_.of_attention.bytes() +
           gradients_.of_states.bytes();
}

DeviceWeights::DeviceWeights(const Queue &queue, const Weights &weights, Model design)
    : queue_(queue), weights_(weights), try_step_(optimizer_kernel(queue.device, "try_step")),
      descend_(optimizer_kernel(queue.device, "descend")), design_(std::move(design)) {}

void DeviceWeights::read(Model &model) const {
    // All at once, so that a failure leaves the model as it was.
    std::vector<float> all(weights_.table.element_count());
    queue_.read(weights_.numbers.address(), std::as_writable_bytes(std::span(all)));
    for (const WeightEntry &entry : weights_.table.list())
        std::copy_n(&all[entry.offset], entry.shape.count(),
                    model.weights_in_place(entry.layer, entry.direction_index, entry.role).begin());
}

void DeviceWeights::write(const Model &model) {
    for (const WeightEntry &entry : weights_.table.list())
        queue_.write(
            weights_.numbers.address() + entry.offset,
            std::as_bytes(model.parameters(entry.layer, entry.direction_index).find(entry.role)));
    weights_.repack(queue_);
    queue_.finish();
}

std::unique_ptr<Moments> DeviceWeights::create_moments(int64_t arrays) const {
    return std::make_unique<DeviceMoments>(queue_, arrays * weights_.table.element_count());
}

StepOutcome DeviceWeights::try_step(const WeightGradients &gradients, const Moments &moments,
                                    const Descent &descent, size_t entry) const {
    const auto &trainer = dynamic_cast<const DeviceTrainer &>(gradients);
    const Queue &queue = trainer.queue();
    const WeightEntry &which = weights_.table.list()[entry];
    const int64_t size = which.shape.count();
    std::vector<StepOutcome> of_groups(divide_up(size, try_step_.tuning.items()));
    const Buffer on_device(queue.device, 2 * std::ssize(of_groups));
    queue.for_each(try_step_, size, weights_.numbers.memory(), trainer.weight_gradients(),
                   dynamic_cast<const DeviceMoments &>(moments).buffer.memory(),
                   weights_.table.element_count(), descent, which.offset, size, on_device.memory());
    queue.read(on_device.address(), std::as_writable_bytes(std::span(of_groups)));
    return {std::ranges::max(of_groups, {}, &StepOutcome::weight).weight,
            std::ranges::max(of_groups, {}, &StepOutcome::move).move};
}

void DeviceWeights::descend(WeightGradients &gradients, Moments &moments, const Descent &descent) {
    static_assert(sizeof(Descent) == 11 * float_bytes, "kernels/optimizer.cl repeats its fields");
    const auto &trainer = dynamic_cast<DeviceTrainer &>(gradients);
    const Queue &queue = trainer.queue();
    const int64_t count = weights_.table.element_count();
    int64_t first = 0;
    const auto descend_up_to = [&](int64_t last) {
        queue.for_each(descend_, last - first, weights_.numbers.memory(),
                       trainer.weight_gradients(),
                       dynamic_cast<DeviceMoments &>(moments).buffer.memory(), count, descent,
                       first, last - first);
    };
    for (const WeightEntry &entry : weights_.table.list()) {
        if (entry.is_trained) continue;
        descend_up_to(entry.offset);
        first = entry.offset + entry.shape.count();
    }
    descend_up_to(count);
    weights_.repack(queue);
    queue.finish();
}

} // namespace rnnc::opencl
