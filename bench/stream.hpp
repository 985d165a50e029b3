// A shape as a librnn_c model, and a session that calls it again and again.
#pragma once

#include "library.hpp"
#include "shape.hpp"

// Its weights are still to be set.
inline Owned<rnn_model> create_model(const Shape &shape) {
    rnn_model *model = nullptr;
    check(rnn_model_create(shape.vocabulary != 0 ? 1 : shape.inputs, &model));
    Owned<rnn_model> owned(model, rnn_model_destroy);
    int32_t cell = RNN_CELL_VANILLA;
    while (rnn_constant_name(cell) != nullptr && shape.cell != rnn_constant_name(cell)) ++cell;
    if (shape.vocabulary != 0)
        check(rnn_model_add_embedding(model, shape.vocabulary, shape.inputs));
    for (int layer = 0; layer < shape.layers; ++layer)
        check(rnn_model_add_recurrent(model, cell, shape.hidden, 0,
                                      shape.directions == 2 ? RNN_BIDIRECTIONAL_CONCAT
                                                            : RNN_FORWARD));
    if (shape.classes != 0) check(rnn_model_add_dense(model, shape.classes, RNN_IDENTITY));
    return owned;
}

struct Stream {
    Stream(const Owned<rnn_plan> &plan, const Shape &shape)
        : shape(shape), session(create_session(plan)),
          input(shape.steps * shape.batch * shape.inputs, 0.25F),
          output(shape.steps * shape.batch * shape.outputs()) {
        check(rnn_session_reserve(session.get(), shape.steps, shape.batch));
    }

    void call() { execute(session, {shape.steps, shape.batch, input, tokens}, output, flags); }

    void backward(const std::vector<float> &output_gradient) {
        input_gradient.resize(input.size());
        check(rnn_backward(session.get(), output_gradient.data(), std::ssize(output_gradient),
                           input_gradient.data(), std::ssize(input_gradient), 0));
    }

    Shape shape;
    Owned<rnn_session> session;
    std::vector<float> input;
    std::vector<int32_t> tokens;
    std::vector<float> output;
    std::vector<float> input_gradient;
    int32_t flags = RNN_CONTINUE;
};
