#include "runtime/ports.hpp"

#include "runtime/session.hpp"
#include "runtime/stream_ports.hpp"
#include "runtime/whole_ports.hpp"

namespace rnnc {
namespace {

using graph::PortValue;

[[noreturn]] void fail_without_gradients(const Plan &plan) {
    plan.check_for_training();
    fail(RNN_UNSUPPORTED,
         "the model is a chain of layers, and is trained with rnn_execute and rnn_backward");
}

// A chain that no file gave ports has one on each side, and a run is a call of rnn_execute.
class ChainPorts final : public Ports {
public:
    explicit ChainPorts(const Plan &plan) : Ports(plan) {}

    void prepare(Session &session) override {
        results_ = Results::none;
        take_shapes();
        const std::span<const int64_t> shape = bound_input(0).shape();
        const bool batch_first = (plan_.structure().call_flags & RNN_BATCH_FIRST) != 0;
        session.reserve(shape[batch_first ? 1 : 0], shape[batch_first ? 0 : 1]);
        results_ = Results::shapes;
    }

    void run(Session &session, int32_t flags) override {
        check_run_flags(flags, RNN_USE_LENGTHS);
        results_ = Results::none;
        take_shapes();
        const Tensor *bound = bound_outputs_.front().get();
        if (bound != nullptr) {
            bound->check_shape("the output", result_.value.shape, "for that input");
            check_apart(0);
        }
        Tensor own(ElementType::f32, result_.value.shape);
        own.place_at(result_.value.start(), own.count());
        session.execute(bound_input(0), own, flags | RNN_AS_MODEL);
        results_ = Results::computed;
        if (bound == nullptr) return;
        store(result_.value, *bound);
        bound->check_lost_no_nan("the output");
    }

    int64_t bytes() const override { return result_.bytes(); }
    const PortValue &result(size_t /*index*/) const override { return result_.value; }

private:
    void take_shapes() {
        const std::span<const int64_t> input = bound_input(0).shape();
        const Structure &structure = plan_.structure();
        const std::array every_step{input[0], input[1], structure.output_size()};
        const std::array one_step{input[(structure.call_flags & RNN_BATCH_FIRST) != 0 ? 0 : 1],
                                  structure.output_size()};
        result_.take_shape((structure.call_flags & ~RNN_BATCH_FIRST) != 0
                               ? std::span<const int64_t>(one_step)
                               : every_step);
    }

    PortMemory result_{graph::DataType::f32};
};

} // namespace

void check_declared_shape(const graph::Port &port, std::span<const int64_t> shape) {
    const auto rank = std::max(port.step_axis, port.row_axis);
    if (rank && shape.size() <= *rank)
        fail(RNN_INVALID_ARGUMENT, "the input ", in_quotes(port.name), " would be ",
             shape_text(shape), ", which lacks the axis ", *rank, " of its steps or rows");
    if (!port.shape) return;
    graph::Shape declared = *port.shape;
    if (port.step_axis) declared[*port.step_axis] = 0;
    if (std::ranges::equal(declared, shape,
                           [](int64_t own, int64_t size) { return own == 0 || own == size; }))
        return;
    std::vector<std::string> sizes;
    for (const int64_t size : declared) sizes.push_back(size == 0 ? "any" : concat(size));
    fail(RNN_INVALID_ARGUMENT, "the input ", in_quotes(port.name), " would be ", shape_text(shape),
         "; expected ", shape_text(sizes));
}

void check_run_flags(int32_t flags, int32_t further) {
    const int32_t unknown = flags & ~(RNN_CONTINUE | RNN_NO_RECORD | further);
    if (unknown == RNN_USE_LENGTHS)
        fail(RNN_INVALID_ARGUMENT, "flags has RNN_USE_LENGTHS, but the model has no rows; call "
                                   "rnn_model_set_row_axis before the plan is made");
    if (unknown == RNN_FLUSH)
        fail(RNN_INVALID_ARGUMENT,
             "flags has RNN_FLUSH, but the model is no graph with a step axis");
    if (unknown != 0)
        fail(RNN_INVALID_ARGUMENT, "flags is ", flags, "; expected 0 or RNN_CONTINUE",
             (further & RNN_USE_LENGTHS) != 0 ? ", RNN_USE_LENGTHS" : "",
             (further & RNN_FLUSH) != 0 ? ", RNN_FLUSH" : "");
}

void rehearse(const GraphExecutor::Bound &program) {
    try {
        program.run();
    } catch (const Error &) { // NOLINT(bugprone-empty-catch)
        // The inputs need not hold their values yet.
    }
}

Ports::Ports(const Plan &plan)
    : plan_(plan), model_(plan.ports()), input_ports_(plan.input_ports()),
      bound_inputs_(model_.network.inputs.size()), bound_outputs_(model_.network.outputs.size()),
      was_bound_(bound_outputs_.size()) {}

std::unique_ptr<Ports> Ports::create(const Plan &plan) {
    if (plan.is_stream()) return std::make_unique<StreamPorts>(plan);
    if (plan.trains_its_graph()) return create_trained_ports(plan);
    if (plan.has_graph()) return std::make_unique<WholePorts>(plan);
    return std::make_unique<ChainPorts>(plan);
}

void Ports::bind_input(std::string_view name, std::shared_ptr<const Tensor> tensor) {
    const size_t index = model_.input_named(name);
    const graph::Port &port = input_ports_[index];
    if (tensor) {
        if (std::ranges::count(model_.carried, index, &graph::Carry::input) != 0)
            fail(RNN_INVALID_ARGUMENT, "the input ", in_quotes(name),
                 " is carried, and so is not bound; call rnn_session_set_carried");
        plan_.engine().check_reaches("tensor", *tensor);
        check_suits(port, port.type, *tensor);
        check_declared_shape(port, tensor->shape());
    }
    bound_inputs_[index] = std::move(tensor);
}

void Ports::bind_output(std::string_view name, std::shared_ptr<const Tensor> tensor) {
    const size_t index = model_.output_named(name);
    const graph::Port &port = model_.network.outputs[index];
    if (tensor) {
        if (std::ranges::count(model_.carried, index, &graph::Carry::output) != 0)
            fail(RNN_INVALID_ARGUMENT, "the output ", in_quotes(name),
                 " is carried, and so is not bound; call rnn_session_get_carried");
        plan_.engine().check_reaches("tensor", *tensor);
        check_suits(port, port.type, *tensor);
    }
    bound_outputs_[index] = std::move(tensor);
}

void Ports::check_apart(size_t output) const {
    const Tensor &bound = *bound_outputs_[output];
    const auto refuse = [&](const graph::Port &other) {
        fail(RNN_INVALID_ARGUMENT, "the tensor of the output ",
             in_quotes(model_.network.outputs[output].name), " overlaps that of ",
             in_quotes(other.name));
    };
    for (size_t other = 0; other < output; ++other)
        if (bound_outputs_[other] && bound.overlaps(*bound_outputs_[other]))
            refuse(model_.network.outputs[other]);
    for (size_t other = 0; other < bound_inputs_.size(); ++other)
        if (bound_inputs_[other] && bound.overlaps(*bound_inputs_[other]) &&
            !bound.is_same_as(*bound_inputs_[other]))
            refuse(model_.network.inputs[other]);
}

const Tensor &Ports::bound_input(size_t index) const {
    const graph::Port &port = input_ports_[index];
    if (!bound_inputs_[index])
        fail(RNN_INVALID_STATE, "the input ", in_quotes(port.name),
             " is not bound; call rnn_session_bind_input");
    // It may have been given a scale since.
    check_suits(port, port.type, *bound_inputs_[index]);
    return *bound_inputs_[index];
}

size_t Ports::carried_named(std::string_view input) const {
    const auto found =
        std::ranges::find(model_.carried, model_.input_named(input), &graph::Carry::input);
    if (found == model_.carried.end())
        fail(RNN_INVALID_ARGUMENT, "the input ", in_quotes(input),
             " is not carried; call rnn_model_carry before the plan is made");
    return found - model_.carried.begin();
}

void Ports::set_carried(std::string_view input, const Tensor & /*value*/) { carried_named(input); }
void Ports::get_carried(std::string_view input, const Tensor & /*value*/) { carried_named(input); }

// NOLINTBEGIN(performance-unnecessary-value-param): the override keeps it
void Ports::bind_gradient(int32_t /*side*/, std::string_view /*name*/,
                          std::shared_ptr<const Tensor> /*tensor*/) {
    fail_without_gradients(plan_);
}
// NOLINTEND(performance-unnecessary-value-param)
void Ports::backward(Training & /*training*/, const Record & /*record*/, int32_t /*flags*/) {
    fail_without_gradients(plan_);
}

void Ports::note_bound_outputs() {
    for (size_t index = 0; index < bound_outputs_.size(); ++index)
        was_bound_[index] = bound_outputs_[index] != nullptr;
}

PortValue Ports::output(std::string_view name) const {
    const size_t index = model_.output_named(name);
    if (results_ == Results::none)
        fail(RNN_INVALID_STATE, "the output is not known yet; a call of rnn_session_prepare or "
                                "rnn_session_run must succeed first");
    // It may have been written straight into that tensor.
    if (results_ == Results::computed && was_bound_[index])
        fail(RNN_INVALID_STATE, "the output ", in_quotes(name),
             " was bound in the last run, so only that tensor has it");
    const PortValue &value = result(index);
    return results_ == Results::computed ? value : PortValue{value.type, value.shape, nullptr};
}

} // namespace rnnc
