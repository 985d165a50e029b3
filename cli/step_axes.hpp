// Finds out whether a model streams, and along which axes. A file does not say which axis is time,
// so this is only ever advice: nothing streams unless the user asks.
#pragma once

#include "port_arguments.hpp"

// What comes of a choice of step axes.
struct Trial {
    enum class Outcome {
        refused,
        independent, // nothing passes from step to step, so these are more likely rows
        undecided,   // until there are inputs
        streams,
    };

    // Such as "yes, in multiples of 4 steps, with no delay".
    std::string describe() const;
    // All that a command needs to stream it so.
    std::string advice() const;

    std::string flags{}; // empty for the model's own axes
    Outcome outcome = Outcome::refused;
    std::string reason{};
    int64_t multiple = 1;
    int64_t delay = 0;
};

// With the axes that it has, and any delay.
Trial try_stream(const rnn::Model &model);
// For a model that has no step axis. The best comes first.
std::vector<Trial> try_step_axes(const ModelArguments &arguments, const rnn::Model &model);

// "in multiples of 4 steps, with a delay of 3 steps"
std::string timing_text(int64_t multiple, int64_t delay);
// Empty if the chain's layers all run forward.
std::string why_chain_cannot_stream(const rnn::Model &model);
// Refuses --chunk for a model that does not stream as it is, and says what would help.
void require_chunks(const ModelArguments &arguments, const rnn::Model &model, bool through_ports);
