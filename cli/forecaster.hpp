// A model that `rnn train` has fitted to a series. A scaling layer at each end lets it read and
// give raw values, and its metadata names the window and the columns (docs/forecasting.md).
#pragma once

#include "series.hpp"

#include <rnn.hpp>

struct Forecaster {
    // Empty for any other model.
    static std::optional<Forecaster> of(const rnn::Model &model);

    // With each target's quantiles side by side.
    int64_t outputs() const { return std::ssize(targets) * outputs_per_target(); }
    int64_t outputs_per_target() const { return std::max<int64_t>(std::ssize(quantiles), 1); }
    std::string output_name(int64_t output) const;
    // That which stands for a target's next value; among quantiles, only the median does.
    std::optional<int64_t> middle_output(int64_t target) const;

    int64_t window = 0;
    std::vector<std::string> columns;
    std::vector<std::string> targets;
    std::vector<float> quantiles; // none unless they were its loss
};

// The network between scalings that standardize the series' first steps. One that has those already
// gets new ones in their place.
rnn::Model as_forecaster(rnn::Model network, const Forecaster &forecaster, const Series &series,
                         int64_t steps);
// Of each output of such a model, in the data's units.
std::vector<float> output_deviations(const rnn::Model &model);

// Puts the series' notes on standard error.
Series read_series(const std::string &path, const SeriesOptions &options);
