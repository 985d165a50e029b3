// A series as examples for `rnn train`: each window, with the step after it as its target.
#pragma once

#include "forecaster.hpp"
#include "learner.hpp"

class SeriesWindows {
public:
    // Reads the series, and settles what the arguments leave open, from the model or by default.
    SeriesWindows(const rnn::Model &start, TrainArguments &arguments);

    // The model to train, whose scaling is fitted to the steps that are not held out. Its loss is
    // then in standard deviations.
    rnn::Model fitted(rnn::Model start, TrainArguments &arguments) const;
    Dataset dataset() const;
    // Prints each target's error on the windows that are held out, beside that of no model at all.
    void report(const rnn::Plan &plan, const Dataset &data) const;

private:
    void check_sizes(const rnn::Model &start) const;
    void cut_windows();

    Forecaster forecaster_;
    Series series_;
    std::vector<int64_t> starts_;
    int64_t first_held_out_ = 0;
};
