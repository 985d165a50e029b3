// What `rnn run`, `bench` and `compare` give a model's input ports, checked against them.
#pragma once

#include "array.hpp"
#include "port_arguments.hpp"

struct Feed {
    std::vector<int64_t> call_shape() const {
        return {array.shape.begin() + (has_frames ? 1 : 0), array.shape.end()};
    }

    rnn::Port port;
    Array array;             // for a carried port, the state at the start
    bool has_frames = false; // its first axis then counts calls; else each call gets all of it
    bool is_guessed = false; // a size that the model leaves open was taken as 1
    bool is_given = false;   // as a file or a number
};

struct PortInput {
    std::vector<Feed> feeds;
    std::optional<int64_t> frames; // if any feed has them
    std::optional<int64_t> steps;  // if any feed has a step axis
    std::vector<std::filesystem::path> files;
};

// What becomes of an input that the command line leaves out. Only floats can be random.
enum class Missing { refused, random, zeros };

// A stream has `open_steps` if no file and no --shape gives their number.
PortInput read_port_input(const rnn::Model &model, const std::string &first_input,
                          const PortArguments &arguments, Missing missing, int64_t open_steps = 1);

// To follow a refusal. A wrong guess shows only as that of some node, far from its cause.
std::string advice_on_guesses(const PortInput &input);
