#include "runtime/ports.hpp"

#include "os/memory.hpp"
#include "runtime/recent_programs.hpp"
#include "runtime/session.hpp"

#include <cstring>

namespace rnnc {
namespace {

using graph::PortValue;
using graph::Shape;

void check_declared_shape(const graph::Port &port, std::span<const int64_t> shape) {
    if (!port.shape || std::ranges::equal(*port.shape, shape, [](int64_t declared, int64_t size) {
            return declared == 0 || declared == size;
        }))
        return;
    std::vector<std::string> sizes;
    for (const int64_t size : *port.shape) sizes.push_back(size == 0 ? "any" : concat(size));
    fail(RNN_INVALID_ARGUMENT, "the input ", in_quotes(port.name), " would be ", shape_text(shape),
         "; expected ", shape_text(sizes));
}

void check_run_flags(int32_t flags) {
    if ((flags & ~RNN_CONTINUE) != 0)
        fail(RNN_INVALID_ARGUMENT, "flags is ", flags, "; expected 0 or RNN_CONTINUE");
}

// The dense elements of one port.
class PortMemory {
public:
    explicit PortMemory(graph::DataType type) : value{type, {}, nullptr} {}

    // A change loses the elements.
    void take_shape(std::span<const int64_t> shape) {
        if (value.block && std::ranges::equal(value.shape, shape)) return;
        Shape own(shape.begin(), shape.end());
        auto block = std::make_shared<graph::Block>(value.type, graph::count_of(shape));
        make_room(memory_, block->bytes() + graph::Block::slack_bytes);
        block->address = reinterpret_cast<std::byte *>(memory_.data());
        value = {value.type, std::move(own), std::move(block)};
    }
    std::span<std::byte> elements() const {
        return {value.start(), static_cast<size_t>(value.block->bytes())};
    }
    void copy_from(const PortValue &source) {
        take_shape(source.shape);
        std::memcpy(value.start(), source.start(), value.block->bytes());
    }
    int64_t bytes() const { return memory_.bytes(); }

    PortValue value;

private:
    AlignedBuffer memory_;
};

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
        check_run_flags(flags);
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
    const PortValue &result(size_t /*index*/) const override { return result_.value; }

    PortMemory result_{graph::DataType::f32};
};

class GraphPorts final : public Ports {
public:
    explicit GraphPorts(const Plan &plan)
        : Ports(plan), executor_(plan.graph_kernels().create_executor()),
          programs_(plan, *executor_) {
        for (const graph::Port &port : model_.network.inputs)
            inputs_.emplace_back(
                Input{PortMemory(port.type), PortMemory(port.type), PortMemory(port.type)});
        for (const Input &input : inputs_) values_.push_back(&input.memory.value);
        for (const graph::Carry &pair : model_.carried) {
            Input &input = inputs_[pair.input];
            input.is_carried = true;
            input.initial_shape = model_.network.inputs[pair.input].shape;
            if (input.initial_shape) std::ranges::replace(*input.initial_shape, 0, 1);
        }
    }

    void set_carried(std::string_view name, const Tensor &value) override {
        const size_t index = model_.carried[carried_named(name)].input;
        const graph::Port &port = model_.network.inputs[index];
        plan_.engine().check_reaches("value", value);
        check_suits(port, port.type, value);
        check_declared_shape(port, value.shape());
        Input &input = inputs_[index];
        if (!input.initial_shape || !std::ranges::equal(*input.initial_shape, value.shape()))
            input.initial_shape.emplace(value.shape().begin(), value.shape().end());
        input.memory.take_shape(value.shape());
        load(value, input.memory.value);
        input.is_initial = false;
        has_set_state_ = true;
    }

    void get_carried(std::string_view name, const Tensor &value) override {
        const size_t index = model_.carried[carried_named(name)].input;
        const PortValue &state = state_of(index);
        plan_.engine().check_reaches("value", value);
        check_suits(model_.network.inputs[index], state.type, value);
        value.check_shape("value", state.shape, "the state's shape");
        store(state, value);
        value.check_lost_no_nan("value");
    }

    void reset() override {
        for (Input &input : inputs_) input.is_initial = true;
        has_set_state_ = false;
    }

    void prepare(Session & /*session*/) override {
        const WeightsLock::Reading reading = plan_.use_weights();
        results_ = Results::none;
        provide_program();
        for (const graph::Carry &pair : model_.carried)
            inputs_[pair.input].earlier.take_shape(inputs_[pair.input].memory.value.shape);
        results_ = Results::shapes;
        if (!executor_->always_runs_alone()) return;
        // So that a real-time run does not fault on a page of code.
        bring_in_own_code();
        try {
            programs_.current().run();
        } catch (const Error &) { // NOLINT(bugprone-empty-catch)
            // The inputs need not hold their values yet.
        }
    }

    void run(Session & /*session*/, int32_t flags) override {
        check_run_flags(flags);
        const WeightsLock::Reading reading = plan_.use_weights();
        if (flags == RNN_CONTINUE) {
            run_program();
        } else {
            if (has_set_state_)
                fail(RNN_INVALID_STATE, "a state was set, and a run without RNN_CONTINUE would "
                                        "lose it; add the flag, or call rnn_session_reset first");
            run_afresh();
        }
        const std::vector<PortValue> &outputs = results();
        for (const auto &[output, input] : model_.carried) {
            Input &state = inputs_[input];
            if (!std::ranges::equal(state.memory.value.shape, outputs[output].shape))
                std::swap(state.memory, state.next);
            state.memory.copy_from(outputs[output]);
        }
        has_set_state_ = false;
        results_ = Results::computed;
    }

    GraphExecutor *executor() const override { return executor_.get(); }
    int64_t bytes() const override {
        int64_t total = executor_->bytes() + programs_.bytes();
        for (const Input &input : inputs_)
            total += input.memory.bytes() + input.earlier.bytes() + input.next.bytes();
        return total;
    }

private:
    struct Input {
        PortMemory memory;
        PortMemory earlier; // a state, while a run from zeros may yet fail
        PortMemory next;    // a state that this run gives another shape
        bool is_carried = false;
        bool is_initial = true; // it stands for zeros, whatever its memory holds
        std::optional<Shape> initial_shape{};
    };

    const PortValue &state_of(size_t index) {
        Input &input = inputs_[index];
        if (!input.is_initial) return input.memory.value;
        if (!input.initial_shape)
            fail(RNN_INVALID_STATE, "the model does not say the shape of ",
                 in_quotes(model_.network.inputs[index].name),
                 "; give it with rnn_session_set_carried");
        input.memory.take_shape(*input.initial_shape);
        std::ranges::fill(input.memory.elements(), std::byte{0});
        input.is_initial = false;
        return input.memory.value;
    }

    void provide_program() {
        for (size_t index = 0; index < inputs_.size(); ++index) {
            Input &input = inputs_[index];
            if (input.is_carried) {
                state_of(index);
            } else {
                input.memory.take_shape(bound_input(index).shape());
                load(bound_input(index), input.memory.value);
            }
        }
        if (!programs_.find(values_))
            programs_.add(values_,
                          [&](const graph::FixedProgram &program) { check_carried(program); });
    }

    void check_carried(const graph::FixedProgram &program) const {
        for (const auto &[output, input] : model_.carried) {
            const graph::Port &port = model_.network.inputs[input];
            check_declared_shape(port, program.outputs[output].shape);
            if (const graph::DataType type = program.outputs[output].type;
                !are_interchangeable(type, port.type))
                fail(RNN_INVALID_ARGUMENT, "the input ", in_quotes(port.name), " is ",
                     name_of(port.type), ", but what is carried to it is ", name_of(type));
        }
    }

    const std::vector<PortValue> &results() const { return programs_.current().program.outputs; }

    void check_outputs() const {
        const std::vector<PortValue> &outputs = results();
        for (size_t index = 0; index < outputs.size(); ++index) {
            const Tensor *bound = bound_outputs_[index].get();
            if (bound == nullptr) continue;
            const graph::Port &port = model_.network.outputs[index];
            check_suits(port, outputs[index].type, *bound);
            if (!std::ranges::equal(bound->shape(), outputs[index].shape))
                fail(RNN_INVALID_ARGUMENT, "the output ", in_quotes(port.name), " is ",
                     shape_text(outputs[index].shape), " for these inputs, but its tensor is ",
                     shape_text(bound->shape()));
            check_apart(index);
        }
    }

    void run_program() {
        results_ = Results::none;
        provide_program();
        check_outputs();
        // Nothing may fail once the first state has been replaced.
        for (const auto &[output, input] : model_.carried)
            if (const Shape &shape = results()[output].shape;
                shape != inputs_[input].memory.value.shape)
                inputs_[input].next.take_shape(shape);
        programs_.current().run();
        // Every output is written, and none keeps its report for a later run.
        std::exception_ptr lost_nan;
        for (size_t index = 0; index < bound_outputs_.size(); ++index) {
            if (!bound_outputs_[index]) continue;
            store(results()[index], *bound_outputs_[index]);
            try {
                bound_outputs_[index]->check_lost_no_nan("an output");
            } catch (const Error &) {
                lost_nan = std::current_exception();
            }
        }
        if (lost_nan) std::rethrow_exception(lost_nan);
    }

    void run_afresh() {
        for (const graph::Carry &pair : model_.carried)
            inputs_[pair.input].earlier.copy_from(state_of(pair.input));
        reset();
        try {
            run_program();
        } catch (...) {
            for (const graph::Carry &pair : model_.carried) {
                inputs_[pair.input].memory.copy_from(inputs_[pair.input].earlier.value);
                inputs_[pair.input].is_initial = false;
            }
            throw;
        }
    }

    const PortValue &result(size_t index) const override { return results()[index]; }

    std::unique_ptr<GraphExecutor> executor_;
    RecentPrograms programs_;
    std::vector<Input> inputs_;
    std::vector<const PortValue *> values_; // theirs
    bool has_set_state_ = false;
};

} // namespace

Ports::Ports(const Plan &plan)
    : plan_(plan), model_(plan.ports()), bound_inputs_(model_.network.inputs.size()),
      bound_outputs_(model_.network.outputs.size()) {}

std::unique_ptr<Ports> Ports::create(const Plan &plan) {
    if (plan.has_graph()) return std::make_unique<GraphPorts>(plan);
    return std::make_unique<ChainPorts>(plan);
}

void Ports::bind_input(std::string_view name, std::shared_ptr<const Tensor> tensor) {
    const size_t index = model_.input_named(name);
    const graph::Port &port = model_.network.inputs[index];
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
    const graph::Port &port = model_.network.inputs[index];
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

PortValue Ports::output(std::string_view name) const {
    const size_t index = model_.output_named(name);
    if (results_ == Results::none)
        fail(RNN_INVALID_STATE, "the output is not known yet; a call of rnn_session_prepare or "
                                "rnn_session_run must succeed first");
    const PortValue &value = result(index);
    return results_ == Results::computed ? value : PortValue{value.type, value.shape, nullptr};
}

} // namespace rnnc
