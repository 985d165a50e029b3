// What the tests of generating, CTC and CRF share.
#pragma once

#include "support.hpp"

inline Floats logarithms(Floats values) {
    for (float &value : values) value = std::log(value);
    return values;
}

// Each row has the probabilities of the tokens that follow one token.
inline Model bigram_model() {
    Model model(1);
    model.add_embedding(3, 3);
    model.set_weights(0, 0, Role::embedding_weights, Convention::pytorch,
                      logarithms({0.1F, 0.5F, 0.4F, 0.4F, 0.35F, 0.25F, 0.2F, 0.2F, 0.6F}));
    return model;
}

inline bool are(const std::vector<Hypothesis> &found, const std::vector<Integers> &tokens,
                const Floats &probabilities) {
    std::vector<Integers> found_tokens;
    Floats found_probabilities;
    for (const Hypothesis &hypothesis : found) {
        found_tokens.push_back(hypothesis.tokens);
        found_probabilities.push_back(std::exp(hypothesis.log_probability));
    }
    return found_tokens == tokens && are_close(found_probabilities, probabilities);
}
