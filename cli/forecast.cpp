// `rnn forecast`. Each step is predicted from a fresh window, as in training, and the window then
// moves on over that prediction.
#include "commands.hpp"
#include "files.hpp"
#include "forecaster.hpp"
#include "output.hpp"
#include "plot.hpp"

#include <cmath>

namespace {

// For each input, the output that stands for its next value.
std::vector<int64_t> feedback_of(const Forecaster &forecaster, int64_t horizon) {
    std::vector<int64_t> outputs;
    for (const std::string &column : forecaster.columns) {
        const auto target = std::ranges::find(forecaster.targets, column);
        const std::optional<int64_t> output =
            forecaster.middle_output(target - forecaster.targets.begin());
        if (horizon > 1 && target == forecaster.targets.end())
            fail("the model reads the column ", in_quotes(column),
                 " but does not predict it, so it cannot go on from its own forecast; pass "
                 "`--horizon 1`, or train it with that column among its targets");
        if (horizon > 1 && !output)
            fail("the model predicts quantiles without the median, so it cannot go on from its own "
                 "forecast; pass `--horizon 1`, or train it with 0.5 among them");
        outputs.push_back(output.value_or(0));
    }
    return outputs;
}

// [horizon, outputs]
std::vector<float> predict(const rnn::Plan &plan, const Forecaster &forecaster,
                           const Series &series, int64_t horizon) {
    const std::vector<int64_t> feedback = feedback_of(forecaster, horizon);
    if (series.steps < forecaster.window)
        fail("the model reads a window of ", forecaster.window, " steps, but the series has only ",
             series.steps);
    const int64_t count = forecaster.window * series.inputs.width();
    std::vector<float> window(series.inputs.values.end() - count, series.inputs.values.end());
    rnn::Session session(plan);
    std::vector<float> all(horizon * forecaster.outputs());
    for (int64_t step = 0; step < horizon; ++step) {
        const std::span next =
            std::span(all).subspan(step * forecaster.outputs(), forecaster.outputs());
        session.execute(forecaster.window, 1, window, next);
        if (!std::ranges::all_of(next, [](float value) { return std::isfinite(value); }))
            fail("the forecast is no longer finite at step ", step + 1);
        if (step + 1 == horizon) break;
        window.erase(window.begin(), window.begin() + series.inputs.width());
        for (const int64_t output : feedback) window.push_back(next[output]);
    }
    return all;
}

// A spreadsheet would take a cell that starts so for a formula, even in quotes.
std::string as_cell(std::string_view name) {
    std::string cell = name.find_first_of("=+-@") == 0 ? "'" : "";
    for (const char letter : name) cell.append(letter == '"' ? 2 : 1, letter);
    return name.find_first_of(",;\"") == std::string_view::npos ? cell
                                                                : rnnc::concat("\"", cell, "\"");
}

void write_forecast(Output &output, const Forecaster &forecaster, const Series &series,
                    std::span<const float> values, int64_t horizon) {
    const bool has_dates = series.calendar && !series.calendar->date_after(horizon).empty();
    output.write(
        rnnc::concat("step", has_dates ? "," : "", has_dates ? as_cell(series.date_name) : ""));
    for (int64_t at = 0; at < forecaster.outputs(); ++at)
        output.write(rnnc::concat(",", as_cell(forecaster.output_name(at))));
    for (int64_t step = 1; step <= horizon; ++step)
        output.write(rnnc::concat(
            "\n", step, has_dates ? "," : "", has_dates ? series.calendar->date_after(step) : "",
            ",",
            rnnc::join(values.subspan((step - 1) * forecaster.outputs(), forecaster.outputs()),
                       ",")));
    output.write("\n");
}

// With as much of the past as leaves the forecast room to be seen.
Chart chart_of(const Forecaster &forecaster, const Series &series, std::span<const float> values,
               int64_t target) {
    const int64_t horizon = std::ssize(values) / forecaster.outputs();
    const int64_t shown =
        std::min(series.steps, std::max({8 * horizon, 3 * forecaster.window, int64_t{100}}));
    const std::string date = series.calendar ? series.calendar->date_after(0) : "";
    Chart chart{
        forecaster.targets[target], "steps after " + (date.empty() ? "the last line" : date), {}};
    Curve &past = chart.curves.emplace_back("series");
    for (int64_t step = 1 - shown; step <= 0; ++step)
        past.points.push_back(
            {static_cast<double>(step), series.targets.at(series.steps - 1 + step, target)});
    for (int64_t own = 0; own < forecaster.outputs_per_target(); ++own) {
        Curve &curve = chart.curves.emplace_back(
            forecaster.quantiles.empty() ? "forecast"
                                         : rnnc::concat("quantile ", forecaster.quantiles[own]));
        for (int64_t step = 0; step < horizon; ++step)
            curve.points.push_back({static_cast<double>(step + 1),
                                    values[step * forecaster.outputs() +
                                           target * forecaster.outputs_per_target() + own]});
    }
    return chart;
}

// A plot shows the targets' past, which the forecast itself does not need.
SeriesOptions options_for(const Forecaster &forecaster, const ForecastArguments &arguments) {
    SeriesOptions options = arguments.series;
    if (options.csv.columns.empty()) options.csv.columns = forecaster.columns;
    if (options.csv.columns.size() != forecaster.columns.size())
        fail("--columns names ", options.csv.columns.size(), ", but the model reads ",
             rnnc::counted(std::ssize(forecaster.columns), "column"), ": ",
             rnnc::join(forecaster.columns, ", "));
    for (const std::string &target :
         arguments.plot.empty() ? std::vector<std::string>() : forecaster.targets) {
        const auto input = std::ranges::find(forecaster.columns, target);
        options.targets.push_back(input != forecaster.columns.end()
                                      ? options.csv.columns[input - forecaster.columns.begin()]
                                      : target);
    }
    return options;
}

} // namespace

void forecast_series(const ModelArguments &model_arguments, const PlanArguments &plan,
                     const ForecastArguments &arguments) {
    const rnn::Model model = model_arguments.load();
    const std::optional<Forecaster> forecaster = Forecaster::of(model);
    if (!forecaster)
        fail("the model has no window and columns; fit it to a series first, with `rnn train MODEL "
             "DATA.csv --window STEPS -o OUTPUT`");
    if (has_ending(arguments.output, ".npy") || has_ending(arguments.output, ".npz") ||
        has_ending(arguments.output, ".wav"))
        fail("a forecast is CSV, so its output cannot be ", arguments.output);
    const std::string path = checked_output(model, arguments.output, {arguments.input});
    if (!arguments.plot.empty())
        check_plot(arguments.plot, {model_arguments.path, arguments.input, path});
    const Series series = read_series(arguments.input, options_for(*forecaster, arguments));
    const std::vector<float> values =
        predict(plan.compile(model), *forecaster, series, arguments.horizon);
    if (!series.gaps.empty() &&
        static_cast<int64_t>(series.gaps.back()) > series.steps - forecaster->window)
        tell("the forecast starts from a window that has a gap in it");

    Output output(path);
    write_forecast(output, *forecaster, series, values, arguments.horizon);
    output.finish();
    if (arguments.plot.empty()) return;
    std::vector<Chart> charts;
    charts.reserve(forecaster->targets.size());
    for (int64_t target = 0; target < std::ssize(forecaster->targets); ++target)
        charts.push_back(chart_of(*forecaster, series, values, target));
    write_plot(arguments.plot, charts);
}
