// A stack of recurrent layers with seeded numbers, for every contender alike. States start at zero.
#pragma once

#include "shape.hpp"

#include <cmath>
#include <random>

using Floats = std::vector<float>;

// In oneDNN's convention.
struct DirectionWeights {
    Floats input;
    Floats hidden;
    Floats bias;
};

struct Task {
    Task(const Shape &shape, bool trains) : shape(shape), trains(trains) {
        std::mt19937 generator(1);
        const auto uniform = [&](int64_t count, float least, float most) {
            Floats values(count);
            for (float &value : values)
                value = std::uniform_real_distribution(least, most)(generator);
            return values;
        };
        const int64_t width = shape.gates() * shape.hidden;
        const float bound = 1 / std::sqrt(static_cast<float>(shape.hidden));
        for (int at = 0; at < shape.layers * shape.directions; ++at)
            weights.push_back(
                {uniform(shape.inputs_of(at / shape.directions) * width, -bound, bound),
                 uniform(shape.hidden * width, -bound, bound), uniform(width, -bound, bound)});
        input = uniform(positions() * shape.inputs, -1, 1);
        attention = uniform(positions(), 0, 1);
        output_gradient = uniform(positions() * shape.outputs(), -1, 1);
    }

    int64_t positions() const { return shape.steps * shape.batch; }

    Shape shape;
    bool trains;
    std::vector<DirectionWeights> weights; // [layers][directions]
    Floats input;
    Floats attention;
    Floats output_gradient;
};

// Its data stays on its device.
class Contender {
public:
    virtual ~Contender() = default;
    // Returns once the device has finished.
    virtual void call() = 0;
    // The output; in training also the gradients of the input and of the very first weights.
    virtual std::vector<Floats> results() = 0;
};
