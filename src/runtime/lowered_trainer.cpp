// Trains a LoweredChain.
#include "runtime/call_shape.hpp"
#include "runtime/losses.hpp"
#include "runtime/lowered_executor.hpp"
#include "runtime/recorder.hpp"

namespace rnnc {
namespace {

struct LoweredTape final : Tape {
    int64_t bytes() const override { return inputs->bytes(); }

    CallShape call;
    std::unique_ptr<Tape> inputs;
};

class LoweredTrainer final : public Trainer, public HostGradients {
public:
    explicit LoweredTrainer(LoweredExecutor &executor)
        : HostGradients(executor.chain.table()), executor_(executor), programs_(executor.programs),
          structure_(executor.chain.design().structure()), recorder_(programs_),
          ending_(executor.chain.design().ending()),
          seeded_(ending_ != Ending::scores ? graph::chain_scores : graph::chain_result),
          call_gradients_(structure_, {}) {}

    void prepare_record(const Call &call, std::unique_ptr<Tape> &tape) override {
        if (!tape) tape = std::make_unique<LoweredTape>();
        auto &own = dynamic_cast<LoweredTape &>(*tape);
        Recorder::provide(own.inputs);
        own.call.lengths.reserve(call.batch);
    }

    void record(const Call &call, const Dropout &dropout, Tape &tape) override {
        auto &own = dynamic_cast<LoweredTape &>(tape);
        executor_.take_shapes(call, dropout.probability != 0);
        executor_.load(call, dropout);
        recorder_.prepare(executor_.inputs, steps_flag_of(call.result), wishes_for({}));
        programs_.current().run();
        recorder_.keep(*own.inputs);
        own.call.assign(call);
        executor_.store(call);
    }

    void prepare_backward(const Tape & /*tape*/) override {}

    void backward(const Tape &tape, const BackwardCall &request) override {
        const auto &own = dynamic_cast<const LoweredTape &>(tape);
        Call call = own.call.sizes;
        if (!own.call.lengths.empty()) call.lengths = own.call.lengths.data();
        CallGradients found(structure_, call);
        const graph::Wishes wishes = wishes_for(request);
        recorder_.recall(*own.inputs, wishes);
        give_seeds(call, request, wishes);
        programs_.backward().run();
        const std::vector<graph::PortValue> &outputs = programs_.backward().program.outputs;
        take(outputs, request.accumulates);

        auto next = outputs.begin();
        const auto take_next = [&] { return reinterpret_cast<float *>((next++)->start()); };
        if (request.input_gradient.exists())
            write_rows({take_next(), call.batch}, call, Result::every_step, structure_.input_size,
                       request.input_gradient);
        if (structure_.uses_attention())
            write_rows({take_next(), call.batch}, call, Result::every_step, 1,
                       found.attention.data());
        for (const LoweredExecutor::HeldState &state : executor_.states) {
            const std::span rows(take_next(), call.batch * state.size);
            std::ranges::copy(rows, found.initial_states[state.layer][state.state_index].begin() +
                                        state.direction_index * std::ssize(rows));
            if (!request.reaches_initial_weights || !state.initial ||
                !executor_.chain.table().list()[*state.initial].is_trained)
                continue;
            const std::span<float> sums = (*this)[*state.initial];
            for (size_t at = 0; at < rows.size(); ++at) sums[at % state.size] += rows[at];
        }
        call_gradients_ = std::move(found);
    }

    const CallGradients &call_gradients() override { return call_gradients_; }
    int64_t bytes() const override { return HostGradients::bytes() + recorder_.bytes(); }

private:
    graph::Wishes wishes_for(const BackwardCall &request) const {
        graph::Wishes wishes{std::vector<bool>(graph::first_final_state),
                             std::vector<bool>(executor_.inputs.size())};
        wishes.outputs[seeded_] = true;
        wishes.inputs[graph::chain_sequence] = request.input_gradient.exists();
        wishes.inputs[graph::chain_attention] = structure_.uses_attention();
        for (size_t index = graph::first_chain_state;
             const LoweredExecutor::HeldState &state : executor_.states) {
            wishes.inputs[index++] = true;
            wishes.outputs.push_back(!request.final_states.empty() &&
                                     !request.final_states[state.layer][state.state_index].empty());
        }
        return wishes;
    }

    void give_seeds(const Call &call, const BackwardCall &request, const graph::Wishes &wishes) {
        const int64_t width = structure_.output_size();
        const std::span<float> seed = programs_.seed(seeded_).block->elements<float>();
        if (call.steps == 0) std::ranges::fill(seed, 0.0F);
        read_rows(request.output_gradient, call, call.result, width, {seed.data(), call.batch});
        const auto *output = reinterpret_cast<const float *>(
            programs_.current().program.outputs[graph::chain_result].start());
        for (size_t at = 0; ending_ == Ending::softmax && at < seed.size(); at += width)
            take_back_softmax(seed.subspan(at, width), output + at);
        for (size_t at = 0; ending_ == Ending::sigmoid && at < seed.size(); ++at)
            seed[at] *= sigmoid_slope(output[at]);
        for (size_t index = graph::first_final_state;
             const LoweredExecutor::HeldState &state : executor_.states) {
            if (wishes.outputs[index])
                std::copy_n(request.final_states[state.layer][state.state_index].begin() +
                                state.direction_index * call.batch * state.size,
                            call.batch * state.size,
                            programs_.seed(index).block->elements<float>().begin());
            ++index;
        }
    }

    LoweredExecutor &executor_;
    RecentPrograms &programs_;
    const Structure &structure_;
    Recorder recorder_;
    Ending ending_;
    size_t seeded_; // the output at which the caller's gradient enters
    CallGradients call_gradients_;
};

} // namespace

std::unique_ptr<Trainer> LoweredExecutor::create_trainer() {
#ifdef RNN_WITHOUT_TRAINING
    return nullptr;
#else
    return std::make_unique<LoweredTrainer>(*this);
#endif
}

} // namespace rnnc
