// The ports of a graph on a training plan: each may have a gradient beside its tensor.
#include "runtime/host_weights.hpp"
#include "runtime/recorder.hpp"
#include "runtime/session.hpp"
#include "runtime/whole_ports.hpp"

namespace rnnc {
namespace {

using Bindings = std::vector<std::shared_ptr<const Tensor>>;

std::vector<bool> which_are(const Bindings &bindings) {
    std::vector<bool> are_bound;
    for (const std::shared_ptr<const Tensor> &tensor : bindings)
        are_bound.push_back(tensor != nullptr);
    return are_bound;
}

class TrainedPorts final : public WholePorts {
public:
    explicit TrainedPorts(const Plan &plan)
        : WholePorts(plan), recorder_(programs_), of_inputs_(bound_inputs_.size()),
          of_outputs_(bound_outputs_.size()), of_weights_(plan.table().list().size()) {}

    void bind_gradient(int32_t side, std::string_view name,
                       std::shared_ptr<const Tensor> tensor) override {
        const size_t index = side == RNN_INPUT_PORT    ? model_.input_named(name)
                             : side == RNN_OUTPUT_PORT ? model_.output_named(name)
                                                       : plan_.table().index_of(name);
        if (tensor) {
            plan_.engine().check_reaches("gradient", *tensor);
            tensor->check_holds_numbers("gradient");
            if (side == RNN_WEIGHT_PORT) {
                tensor->check_shape("gradient", plan_.table().named()[index].shape,
                                    "the weights' shape");
            } else if (const graph::Port &port =
                           (side == RNN_INPUT_PORT ? input_ports_ : model_.network.outputs)[index];
                       !is_floating(port.type)) {
                fail(RNN_INVALID_ARGUMENT, "the port ", in_quotes(name), " is ", name_of(port.type),
                     ", and has no gradient");
            }
        }
        (side == RNN_INPUT_PORT    ? of_inputs_
         : side == RNN_OUTPUT_PORT ? of_outputs_
                                   : of_weights_)[index] = std::move(tensor);
    }

    void prepare(Session &session) override {
        records_ = true;
        WholePorts::prepare(session);
    }

    void run(Session &session, int32_t flags) override {
        records_ = (flags & RNN_NO_RECORD) == 0;
        training_ = &session.training();
        WholePorts::run(session, flags & ~RNN_NO_RECORD);
    }

    void backward(Training &training, const Record &record, int32_t flags) override {
        const WeightsLock::Reading reading = plan_.use_weights();
        training.check_record(record, flags);
        const graph::Wishes wishes{which_are(of_outputs_), which_are(of_inputs_)};
        if (std::ranges::count(wishes.outputs, true) == 0)
            fail(RNN_INVALID_STATE, "no output has a gradient; call rnn_session_bind_gradient");
        for (size_t index = 0; index < of_inputs_.size(); ++index)
            check_gradient(of_inputs_[index], input_ports_[index],
                           Recorder::input_shape(*record.tape, index));
        results_ = Results::none;
        recorder_.recall(*record.tape, wishes);
        for (size_t index = 0; index < of_outputs_.size(); ++index) {
            check_gradient(of_outputs_[index], model_.network.outputs[index], result(index).shape);
            if (of_outputs_[index]) load(*of_outputs_[index], programs_.seed(index));
        }
        programs_.backward().run();

        const std::vector<graph::PortValue> &found = programs_.backward().program.outputs;
        HostGradients &gradients = training.gradients_of_graph();
        gradients.take(found, flags == RNN_ACCUMULATE);
        for (auto next = found.begin(); const std::shared_ptr<const Tensor> &tensor : of_inputs_)
            if (tensor) store(*next++, *tensor);
        for (size_t entry = 0; entry < of_weights_.size(); ++entry)
            if (of_weights_[entry]) of_weights_[entry]->write_all(gradients[entry]);
        for (const Bindings *written : {&of_inputs_, &of_weights_})
            for (const std::shared_ptr<const Tensor> &tensor : *written)
                if (tensor) tensor->check_lost_no_nan("a gradient");
    }

    int64_t bytes() const override { return WholePorts::bytes() + recorder_.bytes(); }

protected:
    bool is_put_off(size_t /*index*/) const override { return false; }

    void find_program() override {
        if (!records_) return WholePorts::find_program();
        graph::Wishes likely{which_are(of_outputs_), which_are(of_inputs_)};
        if (std::ranges::count(likely.outputs, true) == 0)
            likely.outputs[main_output()] = is_floating(model_.network.outputs[main_output()].type);
        recorder_.prepare(values_, 0, likely);
    }

    void after_run() override {
        training_->note_run(result(main_output()).shape);
        if (records_)
            training_->record_run([&](std::unique_ptr<Tape> &tape) {
                Recorder::provide(tape);
                recorder_.keep(*tape);
            });
    }

private:
    static void check_gradient(const std::shared_ptr<const Tensor> &tensor, const graph::Port &port,
                               const graph::Shape &shape) {
        if (tensor && !std::ranges::equal(tensor->shape(), shape))
            fail(RNN_INVALID_ARGUMENT, "the port ", in_quotes(port.name), " was ",
                 shape_text(shape), " in the recorded run, but its gradient is ",
                 shape_text(tensor->shape()));
    }

    // The one that the losses take.
    size_t main_output() const { return std::min(model_.main_output(), of_outputs_.size() - 1); }

    Recorder recorder_;
    Bindings of_inputs_;
    Bindings of_outputs_;
    Bindings of_weights_;
    // Of the run at hand.
    bool records_ = true;
    Training *training_ = nullptr;
};

} // namespace

std::unique_ptr<Ports> create_trained_ports(const Plan &plan) {
    return std::make_unique<TrainedPorts>(plan);
}

} // namespace rnnc
