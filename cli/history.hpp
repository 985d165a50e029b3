// What `rnn train` remembers of the epochs that it has finished: their losses, and the best one.
#pragma once

#include "plot.hpp"

#include <cmath>

struct History {
    struct Epoch {
        int64_t number = 0; // from 1; 0 for none
        double loss = 0;
        double validation_loss = NAN; // if nothing was held out
    };

    // Returns whether it is the best so far.
    bool add(const Epoch &epoch);
    Chart chart() const;

    // For a checkpoint. The weights are not in the text.
    std::string text() const;
    static History from_text(const std::string &text);

    std::vector<Epoch> epochs; // thinned in a very long run
    Epoch best;
    std::vector<float> best_weights; // with --keep-best
};
