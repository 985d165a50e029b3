#pragma once

#include "stream.hpp"
#include "task.hpp"

// librnn_c, on tensors of the engine's own. Like the baseline, it resets no state between calls.
class Ours final : public Contender {
public:
    Ours(const Owned<rnn_engine> &engine, const Task &task)
        : engine_(engine), task_(task),
          session_(create_session(create_plan_on(engine, model(), {.training = task.trains}))),
          input_(sequence(task.shape.inputs, task.input)),
          input_gradient_(sequence(task.shape.inputs, task.input)),
          output_(sequence(task.shape.outputs(), task.output_gradient)),
          output_gradient_(sequence(task.shape.outputs(), task.output_gradient)) {
        check(rnn_session_reset(session_.get(), task.shape.batch));
        if (task.shape.cell == "augru")
            check(
                rnn_session_set_attention(session_.get(), task.attention.data(), task.positions()));
    }

    void call() override {
        check(rnn_execute_tensors(session_.get(), input_.get(), output_.get(), RNN_CONTINUE));
        if (task_.trains)
            check(rnn_backward_tensors(session_.get(), nullptr, output_gradient_.get(),
                                       input_gradient_.get(), 0));
    }

    std::vector<Floats> results() override {
        std::vector<Floats> all{read(output_, task_.shape.outputs())};
        if (!task_.trains) return all;
        all.push_back(read(input_gradient_, task_.shape.inputs));
        for (auto &[role, gradient] : by_role(task_.weights.front())) {
            check(rnn_session_get_gradient(session_.get(), 0, 0, role, RNN_ONEDNN, gradient.data(),
                                           std::ssize(gradient)));
            all.push_back(gradient);
        }
        return all;
    }

private:
    static std::map<int32_t, Floats> by_role(const DirectionWeights &weights) {
        return {{RNN_INPUT_WEIGHTS, weights.input},
                {RNN_HIDDEN_WEIGHTS, weights.hidden},
                {RNN_INPUT_BIAS, weights.bias}};
    }

    Owned<rnn_model> model() const {
        Owned<rnn_model> model = create_model(task_.shape);
        const int sides = task_.shape.directions;
        for (int at = 0; at < std::ssize(task_.weights); ++at)
            for (const auto &[role, values] : by_role(task_.weights[at]))
                check(rnn_model_set_weights(model.get(), at / sides, at % sides, role, RNN_ONEDNN,
                                            values.data(), std::ssize(values)));
        return model;
    }

    Owned<rnn_tensor> wrap(int64_t width, Floats &values) const {
        const int64_t shape[] = {task_.shape.steps, task_.shape.batch, width};
        return create(rnn_tensor_wrap, rnn_tensor_destroy, engine_.get(), RNN_TYPE_F32, shape,
                      nullptr, 3, values.data(), std::ssize(values));
    }

    Owned<rnn_tensor> sequence(int64_t width, Floats values) const {
        const int64_t shape[] = {task_.shape.steps, task_.shape.batch, width};
        auto tensor =
            create(rnn_tensor_create, rnn_tensor_destroy, engine_.get(), RNN_TYPE_F32, shape, 3);
        check(rnn_tensor_copy(wrap(width, values).get(), tensor.get()));
        return tensor;
    }

    Floats read(const Owned<rnn_tensor> &tensor, int64_t width) const {
        Floats values(task_.positions() * width);
        check(rnn_tensor_copy(tensor.get(), wrap(width, values).get()));
        return values;
    }

    const Owned<rnn_engine> &engine_;
    const Task &task_;
    Owned<rnn_session> session_;
    Owned<rnn_tensor> input_;
    Owned<rnn_tensor> input_gradient_;
    Owned<rnn_tensor> output_;
    Owned<rnn_tensor> output_gradient_;
};
