#include "series_windows.hpp"

#include "hold_out.hpp"

#include <cmath>
#include <iostream>
#include <numeric>

namespace {

// A short series has few steps to an epoch, so it needs many epochs, and a long one soon stops.
void choose_defaults(TrainArguments &arguments) {
    const bool validates = arguments.validation_share != 0 && arguments.validation_examples != 0;
    arguments.keeps_best |= validates;
    if (!arguments.epochs && !arguments.patience && validates) arguments.patience = 20;
    arguments.epochs = arguments.epochs.value_or(200);
    arguments.learning_rate = arguments.learning_rate.value_or(3e-3);
    arguments.hold_out = HoldOut::end;
    arguments.loss.name = arguments.loss.name.value_or(LossName::mse);
    if (arguments.loss.name == LossName::quantile && arguments.loss.quantiles.empty())
        arguments.loss.quantiles = {0.5};
}

void refuse_flags_for_arrays(const TrainArguments &arguments) {
    const DataArguments &data = arguments.data;
    const char *flag = !data.lengths.empty()                           ? "--lengths"
                       : !data.attention.empty()                       ? "--attention"
                       : data.steps_flag == rnn::CallFlags::every_step ? "--every-step"
                       : arguments.hold_out == HoldOut::sample         ? "--hold-out sample"
                       : arguments.loss.name > LossName::quantile      ? "a loss for labels"
                                                                       : nullptr;
    if (flag != nullptr) fail(flag, " is for arrays of examples, and not for a series");
}

struct Misfit {
    void add(double error) { squares += error * error, sizes += std::abs(error), ++count; }
    friend std::ostream &operator<<(std::ostream &stream, const Misfit &errors) {
        return stream << "RMSE " << std::sqrt(errors.squares / errors.count) << ", MAE "
                      << errors.sizes / errors.count;
    }

    double squares = 0;
    double sizes = 0;
    double count = 0;
};

} // namespace

SeriesWindows::SeriesWindows(const rnn::Model &start, TrainArguments &arguments) {
    refuse_flags_for_arrays(arguments);
    const Forecaster before = Forecaster::of(start).value_or(Forecaster());
    SeriesOptions options = arguments.data.series;
    if (options.csv.columns.empty()) options.csv.columns = before.columns;
    if (options.targets.empty() && options.csv.columns == before.columns)
        options.targets = before.targets;
    if (!before.quantiles.empty() && !arguments.loss.name) arguments.loss.name = LossName::quantile;
    if (arguments.loss.name == LossName::quantile && arguments.loss.quantiles.empty())
        arguments.loss.quantiles = before.quantiles;
    choose_defaults(arguments);

    series_ = read_series(arguments.data.inputs, options);
    forecaster_ = {arguments.data.window != 0 ? arguments.data.window : before.window,
                   series_.inputs.names, series_.targets.names, arguments.loss.quantiles};
    if (forecaster_.window == 0)
        fail("say how many steps the model reads for each prediction, as in `--window 30`");
    check_sizes(start);
    cut_windows();
    first_held_out_ = std::ssize(starts_) - validation_size(arguments, std::ssize(starts_));
}

void SeriesWindows::check_sizes(const rnn::Model &start) const {
    if (start.vocabulary_size()) fail("the model reads token ids, and a series has numbers");
    if (start.input_size() != series_.inputs.width())
        fail("the model reads ", rnnc::counted(start.input_size(), "number"),
             " a step, but the series has ", rnnc::counted(series_.inputs.width(), "column"), ": ",
             rnnc::join(forecaster_.columns, ", "),
             "; choose with --columns, or create a model with --input-size ",
             series_.inputs.width());
    if (start.output_size() != forecaster_.outputs())
        fail(
            "the model gives ", rnnc::counted(start.output_size(), "number"),
            ", but is to predict ", rnnc::join(forecaster_.targets, ", "),
            forecaster_.quantiles.size() > 1
                ? rnnc::concat(" at ", forecaster_.quantiles.size(), " quantiles")
                : "",
            "; choose with --target, or create a model that ends in dense:", forecaster_.outputs());
}

void SeriesWindows::cut_windows() {
    std::vector<size_t> ends = series_.gaps;
    ends.push_back(series_.steps);
    int64_t longest = 0;
    for (int64_t first = 0; const size_t gap : ends) {
        const auto end = static_cast<int64_t>(gap);
        longest = std::max(longest, end - first);
        for (; first + forecaster_.window < end; ++first) starts_.push_back(first);
        first = end;
    }
    if (starts_.empty())
        fail("a window of ", forecaster_.window, " steps and its target need ",
             forecaster_.window + 1, " lines, but the series has ",
             series_.gaps.empty() ? "only " : "at most ", longest,
             series_.gaps.empty()
                 ? ""
                 : " between its gaps; shorten the window, or pass `--ignore-gaps`");
}

rnn::Model SeriesWindows::fitted(rnn::Model start, TrainArguments &arguments) const {
    rnn::Model model = as_forecaster(std::move(start), forecaster_, series_,
                                     starts_[first_held_out_ - 1] + forecaster_.window + 1);
    LossArguments &loss = arguments.loss;
    loss.deviations = output_deviations(model);
    for (size_t target = 1; target < forecaster_.targets.size(); ++target)
        loss.quantiles.insert(loss.quantiles.end(), forecaster_.quantiles.begin(),
                              forecaster_.quantiles.end());
    return model;
}

Dataset SeriesWindows::dataset() const {
    Dataset data;
    data.steps = forecaster_.window;
    data.has_target_per_step = false;
    data.lengths.assign(starts_.size(), static_cast<int32_t>(forecaster_.window));
    data.window_starts = starts_;
    data.series_steps = series_.steps;
    data.inputs.assign(series_.inputs.values.begin(), series_.inputs.values.end());
    for (const double target : series_.targets.values)
        data.targets.insert(data.targets.end(), forecaster_.outputs_per_target(),
                            static_cast<float>(target));
    return data;
}

void SeriesWindows::report(const rnn::Plan &plan, const Dataset &data) const {
    std::vector<int64_t> held_out(starts_.size() - first_held_out_);
    std::iota(held_out.begin(), held_out.end(), first_held_out_);
    rnn::Session session(plan);
    std::vector<float> predicted;
    constexpr size_t at_once = 64;
    for (size_t first = 0; first < held_out.size(); first += at_once) {
        const Dataset batch = data.batch_of(
            std::span(held_out).subspan(first, std::min(at_once, held_out.size() - first)));
        const std::vector<float> output = session.run(batch.steps, batch.size(), batch.inputs);
        predicted.insert(predicted.end(), output.begin(), output.end());
    }
    for (int64_t output = 0; output < forecaster_.outputs() && !held_out.empty(); ++output) {
        const int64_t target = output / forecaster_.outputs_per_target();
        Misfit own;
        Misfit of_repeating;
        double below = 0;
        for (int64_t at = 0; at < std::ssize(held_out); ++at) {
            const int64_t step = starts_[held_out[at]] + forecaster_.window;
            const double truth = series_.targets.at(step, target);
            own.add(predicted[at * forecaster_.outputs() + output] - truth);
            of_repeating.add(series_.targets.at(step - 1, target) - truth);
            below += truth <= predicted[at * forecaster_.outputs() + output] ? 1 : 0;
        }
        std::cout << forecaster_.output_name(output) << ": ";
        if (output != forecaster_.middle_output(target)) {
            std::cout << "a share of " << below / own.count
                      << " of the held-out values is at most that\n";
            continue;
        }
        std::cout << "held-out " << own << "; repeating the last value gives " << of_repeating
                  << '\n';
    }
}
