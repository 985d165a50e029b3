// librnn_c on a problem, for ours.cpp and scenarios.cpp. Each call continues from the states of the
// last, as in a stream.
#pragma once

#include "contender.hpp"

#include <rnn.hpp>

inline const std::map<std::string, rnn::Role> roles{{"input_weights", rnn::Role::input_weights},
                                                    {"hidden_weights", rnn::Role::hidden_weights},
                                                    {"bias", rnn::Role::input_bias}};

// The constants of one enumeration have consecutive values.
template <class Enumeration>
Enumeration constant_named(const std::string &name, Enumeration first) {
    for (auto value = static_cast<int32_t>(first); rnn_constant_name(value) != nullptr; ++value)
        if (name == rnn_constant_name(value)) return static_cast<Enumeration>(value);
    throw std::invalid_argument("the library has nothing named " + name);
}

inline rnn::Model make_model(const Problem &problem) {
    rnn::Model model(problem.vocabulary != 0 ? 1 : problem.inputs);
    const auto set_last = [&](int direction, rnn::Role role, const Floats &values) {
        model.set_weights(model.layer_count() - 1, direction, role, rnn::Convention::onednn,
                          values);
    };
    if (problem.vocabulary != 0) {
        model.add_embedding(problem.vocabulary, problem.inputs);
        set_last(0, rnn::Role::embedding_weights, problem.read("embedding"));
    }
    for (int layer = 0; layer < problem.layers; ++layer) {
        model.add_recurrent(constant_named(problem.cell, rnn::Cell::vanilla), problem.hidden,
                            problem.directions == 2 ? rnn::Direction::bidirectional_concat
                                                    : rnn::Direction::forward);
        for (int direction = 0; direction < problem.directions; ++direction)
            for (const auto &[name, role] : roles)
                set_last(direction, role, problem.read(name, layer, direction));
    }
    if (problem.classes != 0) {
        model.add_dense(problem.classes);
        set_last(0, rnn::Role::input_weights, problem.read("head"));
    }
    return model;
}

// A session with its arrays in the host's memory.
struct Stream {
    Stream(const Problem &problem, const rnn::Plan &plan)
        : steps(problem.steps), batch(problem.batch), session(plan),
          output_gradient(problem.read("output_gradient")), output(output_gradient.size()) {
        session.reserve(steps, batch);
        if (problem.vocabulary != 0)
            tokens = problem.read<int32_t>("input");
        else
            input = input_gradient = problem.read("input");
        if (plan.uses_attention()) session.set_attention(problem.read("attention"));
    }

    void forward() {
        if (tokens.empty())
            session.execute(steps, batch, input, output, flags);
        else
            session.execute_tokens(steps, batch, tokens, output, flags);
    }
    void backward() { session.backward(output_gradient, input_gradient); }

    int64_t steps, batch;
    rnn::Session session;
    std::vector<int32_t> tokens;
    Floats input, input_gradient, output_gradient, output;
    rnn::CallFlags flags = rnn::CallFlags::continue_;
};
