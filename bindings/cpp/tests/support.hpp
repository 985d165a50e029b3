// The suites test the wrapper on models small enough to work out by hand. The numbers of larger
// ones are for the C library's tests.
#pragma once

#include <rnn.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <csetjmp>
#include <cstdarg>
#include <thread>

// cmocka's macros, such as fail(), would clash with the standard library if they came first.
extern "C" {
#include <cmocka.h>
}

using namespace rnn;
using Floats = std::vector<float>;
using Integers = std::vector<int32_t>;
using Sizes = std::vector<int64_t>;

// These two take commas within braces.
#define EXPECT(...) assert_true((__VA_ARGS__))
#define EXPECT_REFUSED(status, text, ...)                                                          \
    assert_true(is_refused(Status::status, text, [&] { __VA_ARGS__; }))

template <class Call>
bool is_refused(Status status, std::string_view text, Call call) {
    try {
        call();
    } catch (const Error &error) {
        if (error.status() == status &&
            std::string_view(error.what()).find(text) != std::string::npos)
            return true;
        print_error("%s: %s\n", std::string(name(error.status())).c_str(), error.what());
    }
    return false;
}

inline bool are_close(const Floats &values, const Floats &expected) {
    return std::equal(values.begin(), values.end(), expected.begin(), expected.end(),
                      [](float value, float right) { return std::abs(value - right) < 1e-6F; });
}

// h = x + h / 2, which is exact in every floating type for the tests' inputs.
inline Model halving_model() {
    Model model(1);
    model.add_recurrent(Cell::vanilla, 1);
    model.set_activation(0, all_directions, ActivationSlot::output, Activation::identity);
    model.set_weights(0, 0, Role::input_weights, Convention::pytorch, Floats{1});
    model.set_weights(0, 0, Role::hidden_weights, Convention::pytorch, Floats{0.5});
    return model;
}

// The engine and the plan are destroyed before the session.
inline Session session_of(const Model &model, const Options &options = {}) {
    return Session(Plan(Engine(), model, options));
}
