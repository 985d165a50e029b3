#include "forecaster.hpp"

#include "chains.hpp"
#include "files.hpp"
#include "npy.hpp"

#include <cmath>

namespace {

constexpr const char *window_key = "forecast.window";
constexpr const char *columns_key = "forecast.columns";
constexpr const char *targets_key = "forecast.targets";
constexpr const char *quantiles_key = "forecast.quantiles";

std::vector<std::string> lines_of(const rnn::Model &model, const char *key) {
    std::istringstream text(model.metadata(key).value_or(""));
    std::vector<std::string> lines;
    for (std::string line; std::getline(text, line);) lines.push_back(line);
    return lines;
}

struct Spread {
    double mean = 0;
    double deviation = 0;
};

Spread spread_of(const Series::Table &table, int64_t column, int64_t steps) {
    const auto count = static_cast<double>(steps);
    Spread spread;
    for (int64_t step = 0; step < steps; ++step) spread.mean += table.at(step, column);
    spread.mean /= count;
    double squares = 0;
    bool varies = false;
    for (int64_t step = 0; step < steps; ++step) {
        squares += std::pow(table.at(step, column) - spread.mean, 2);
        varies |= table.at(step, column) != table.at(0, column);
    }
    // A constant column has no scale but its own size.
    spread.deviation = varies             ? std::sqrt(squares / count)
                       : spread.mean != 0 ? std::abs(spread.mean)
                                          : 1;
    constexpr double most_size = 1e18; // so that a loss's weight, one over its square, is an f32
    if (spread.deviation > most_size || spread.deviation < 1 / most_size)
        fail("the column ", in_quotes(table.names[column]), " varies by ", spread.deviation,
             ", which f32 cannot square; give it in another unit");
    constexpr double least_share = 1e-6;
    if (spread.deviation < least_share * std::abs(spread.mean))
        fail("the column ", in_quotes(table.names[column]), " varies by only ", spread.deviation,
             " around ", spread.mean, ", which f32 would round away; subtract a constant from it");
    return spread;
}

void set_scaling(rnn::Model &model, int32_t layer, const std::vector<float> &factors,
                 const std::vector<float> &shifts) {
    model.set_weights(layer, 0, rnn::Role::normalization_weights, rnn::Convention::pytorch,
                      factors);
    model.set_weights(layer, 0, rnn::Role::normalization_bias, rnn::Convention::pytorch, shifts);
}

rnn::Model between_scalings(const rnn::Model &network) {
    rnn::Model model(network.input_size());
    model.add_scaling();
    append_layers(model, network);
    model.add_scaling();
    for (const std::string &key : network.metadata_keys())
        model.set_metadata(key, network.metadata(key).value_or(""));
    model.set_call_flags(network.call_flags());
    return model;
}

} // namespace

std::optional<Forecaster> Forecaster::of(const rnn::Model &model) {
    const std::optional<std::string> window = model.metadata(window_key);
    if (!window) return std::nullopt;
    Forecaster forecaster{rnnc::parse_number<int32_t>(*window).value_or(0),
                          lines_of(model, columns_key),
                          lines_of(model, targets_key),
                          {}};
    for (const std::string &line : lines_of(model, quantiles_key))
        forecaster.quantiles.push_back(rnnc::parse_number<float>(line).value_or(NAN));
    if (forecaster.window < 1 || !model.is_chain() ||
        std::ssize(forecaster.columns) != model.input_size() ||
        forecaster.outputs() != model.output_size())
        fail("the model's metadata under \"forecast.\" does not fit its layers");
    return forecaster;
}

std::string Forecaster::output_name(int64_t output) const {
    const std::string &target = targets[output / outputs_per_target()];
    return quantiles.empty() ? target
                             : rnnc::concat(target, " q", quantiles[output % outputs_per_target()]);
}

std::optional<int64_t> Forecaster::middle_output(int64_t target) const {
    const auto median = std::ranges::find(quantiles, 0.5F);
    if (median == quantiles.end() && !quantiles.empty()) return std::nullopt;
    return target * outputs_per_target() + (median - quantiles.begin());
}

rnn::Model as_forecaster(rnn::Model network, const Forecaster &forecaster, const Series &series,
                         int64_t steps) {
    const auto scales = [&](int32_t layer) {
        return network.layer(layer).kind == rnn::LayerKind::scaling;
    };
    const bool has_scalings =
        Forecaster::of(network) && scales(0) && scales(network.layer_count() - 1);
    rnn::Model model = has_scalings ? std::move(network) : between_scalings(network);

    std::vector<float> factors;
    std::vector<float> shifts;
    for (int64_t column = 0; column < series.inputs.width(); ++column) {
        const Spread spread = spread_of(series.inputs, column, steps);
        factors.push_back(static_cast<float>(1 / spread.deviation));
        shifts.push_back(static_cast<float>(-spread.mean * factors.back()));
    }
    set_scaling(model, 0, std::exchange(factors, {}), std::exchange(shifts, {}));
    for (int64_t output = 0; output < forecaster.outputs(); ++output) {
        const Spread spread =
            spread_of(series.targets, output / forecaster.outputs_per_target(), steps);
        factors.push_back(static_cast<float>(spread.deviation));
        shifts.push_back(static_cast<float>(spread.mean));
    }
    set_scaling(model, model.layer_count() - 1, factors, shifts);

    model.set_metadata(window_key, std::to_string(forecaster.window));
    model.set_metadata(columns_key, rnnc::join(forecaster.columns, "\n"));
    model.set_metadata(targets_key, rnnc::join(forecaster.targets, "\n"));
    model.remove_metadata(quantiles_key);
    if (!forecaster.quantiles.empty())
        model.set_metadata(quantiles_key, rnnc::join(forecaster.quantiles, "\n"));
    if (!rnn::has_any(model.call_flags(), rnn::CallFlags::final_state))
        model.set_call_flags(rnn::CallFlags::last_step);
    return model;
}

std::vector<float> output_deviations(const rnn::Model &model) {
    return model.weights(model.layer_count() - 1, 0, rnn::Role::normalization_weights,
                         rnn::Convention::pytorch);
}

Series read_series(const std::string &path, const SeriesOptions &options) {
    Series series = with_file(path, [&](std::string_view bytes) {
        if (is_npy(bytes))
            fail("it is an array, but a series is read from CSV. To train on arrays, name the file "
                 "of targets too");
        return parse_series(bytes, options);
    });
    for (const std::string &note : series.notes) tell(note);
    return series;
}
