// Runs a lesson in several schedules, whatever the cost model would pick, against the CPU engine.
#pragma once

#include "spy.hpp"

using rnnc::opencl::create_engine;
using rnnc::opencl::Method;
using rnnc::opencl::Tuning;

inline Tuning forced(Tuning tuning, Method method, double launch_cost) {
    tuning.only_method = method;
    tuning.launch_cost = launch_cost;
    return tuning;
}

inline bool is_on_llvmpipe() {
    return create_engine(test_device())->description().find("llvmpipe") != std::string::npos;
}

struct Way {
    Tuning tuning;
    const char *description;
    const char *kernel;
};

inline std::vector<Way> ways_with(const Tuning &tiles) {
    return {{forced(tiles, Method::sliced, -1e30), " sliced launch", "sliced_0"},
            {forced(tiles, Method::stacked, -1e30), " stacked launch", "stacked_0"},
            {forced(tiles, Method::tiled, -1e30), " tiled launch", "tiled_0"},
            {forced(tiles, Method::sliced, 1e30), "with the weights in 1 group\n", "sequence"}};
}

// For a layer of more than 16 units, which llvmpipe's groups cannot hold.
inline std::vector<Way> ways_for_wider_layer(const Tuning &tiles) {
    std::vector<Way> ways = ways_with(tiles);
    if (is_on_llvmpipe()) ways.pop_back();
    return ways;
}

// A team of which only those take part that answer within the patience.
inline Way in_teams(Tuning tuning, int64_t patience) {
    tuning.has_teams = true;
    tuning.patience = patience;
    return {forced(tuning, Method::sliced, 1e30), " groups\n", "sequence"};
}

inline std::vector<float> take(float *values, int64_t count) {
    std::vector<float> copy(values, values + count);
    free(values);
    return copy;
}

struct Outcome {
    std::vector<float> output;
    std::vector<float> gradients;
};

inline Outcome run(Purpose purpose, const rnn_model *model, const Lesson &lesson,
                   const char *description = "") {
    rnn_plan *plan = create_plan_for(purpose, model, RNN_ISA_BEST, 1);
    assert_contains(rnn_plan_describe(plan), description);
    rnn_session *session = session_on(plan);
    rnn_session_set_dropout(session, 0.25, 1); // where the plan has a place for it
    Outcome outcome{take(run_forward(&lesson, session), output_count(&lesson)), {}};
    if (purpose != INFERENCE) {
        outcome.gradients = take(run_backward(&lesson, session, nullptr, 0), lesson.gradient_count);
        rnn_optimizer *optimizer = nullptr;
        OK(rnn_optimizer_create(plan, RNN_ADAMW, &optimizer));
        OK(rnn_optimizer_step(optimizer, session));
        rnn_optimizer_destroy(optimizer);
    }
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    return outcome;
}

inline void check_ways(const std::vector<Way> &ways, Purpose purpose, const rnn_model *model,
                       const Lesson &lesson, double least_decibels) {
    rnn_engine *cpu = nullptr;
    OK(rnn_engine_create(RNN_ENGINE_CPU, 0, &cpu));
    use_engine(cpu);
    const Outcome wanted = run(purpose, model, lesson);
    rnn_engine_destroy(cpu);

    std::optional<Outcome> first;
    for (const Way &way : ways) {
        if (way.tuning.has_teams) pretend<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS, 16);
        rnn_engine engine{create_engine(test_device(), way.tuning)};
        spy.device_answers.erase(CL_DEVICE_MAX_COMPUTE_UNITS);
        // llvmpipe would end a wait early.
        if (way.tuning.has_teams && is_on_llvmpipe()) continue;
        use_engine(&engine);
        spy.launched.erase(way.kernel);
        const Outcome got = run(purpose, model, lesson, way.description);
        use_engine(nullptr);
        assert_true(spy.launched.contains(way.kernel));
        assert_true(decibels(got.output.data(), wanted.output.data(), std::ssize(got.output)) >
                    least_decibels);
        if (purpose != INFERENCE)
            assert_gradients_close(&lesson, got.gradients.data(), wanted.gradients.data());
        if (!first) first = got;
        assert_true(got.output == first->output && got.gradients == first->gradients);
    }
}
