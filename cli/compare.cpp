#include "execution.hpp"
#include "step_axes.hpp"
#include "stopwatch.hpp"
#include "whole_run.hpp"

#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <functional>

namespace {

// How far one precision's output is from f32's.
struct Errors {
    void add(std::span<const float> got, std::span<const float> exact, int64_t width) {
        if (!std::ranges::all_of(exact, [](float value) { return std::isfinite(value); }))
            fail("the f32 output holds a NaN or an infinity, so no error can be measured against "
                 "it");
        for (size_t at = 0; at < got.size(); ++at) {
            const double error = double{got[at]} - exact[at];
            signal += double{exact[at]} * exact[at];
            noise += error * error;
            largest = std::max(largest, std::abs(error));
        }
        const auto choice = [&](const float *row) {
            return std::max_element(row, row + width) - row;
        };
        for (int64_t first = 0; first < std::ssize(got); first += width)
            changed += choice(&got[first]) != choice(&exact[first]) ? 1 : 0;
    }
    // An output of integers is most often a choice that the model has made already.
    void add(const Array &got, const Array &exact, bool has_frames) {
        if (got.shape != exact.shape) fail("the shape of an output differs from that in f32");
        if (is_floating(exact.type))
            return add(got.as_span<float>(), exact.as_span<float>(),
                       exact.shape.size() <= (has_frames ? 1 : 0) ? 1 : exact.shape.back());
        got.visit([&]<class Element>(std::span<const Element> elements) {
            for (size_t at = 0; at < elements.size(); ++at)
                changed += elements[at] != exact.as_span<Element>()[at] ? 1 : 0;
        });
    }

    double signal = 0;
    double noise = 0;
    double largest = 0;
    int64_t changed = 0;
};

struct Contender {
    rnn::Precision precision;
    int64_t bytes;
    std::string narrow_layers;
    std::function<void()> call_all{}; // on the whole input
    double microseconds = INFINITY;
    Errors errors{};
};

std::string count_narrow_layers(const rnn::Plan &plan) {
    if (plan.layer_count() == 0) return "-";
    int count = 0;
    for (int32_t layer = 0; layer < plan.layer_count(); ++layer)
        count += plan.layer_precision(layer) != rnn::Precision::f32 ? 1 : 0;
    return std::to_string(count);
}

void print_row(const Contender &contender, double f32_microseconds) {
    const auto &[signal, noise, largest, changed] = contender.errors;
    std::printf("%-12s %13s %12.1f %7.2f %11.1f %9.1f %14.2g %14" PRId64 "\n",
                std::string(rnn::name(contender.precision)).c_str(),
                contender.narrow_layers.c_str(), contender.microseconds,
                f32_microseconds / contender.microseconds,
                static_cast<double>(contender.bytes) / 1024,
                noise == 0 ? INFINITY : 10 * std::log10(signal / noise), largest, changed);
}

// Takes each precision that the model can have, f32 first. calibrate() readies it for static int8,
// and enter(plan, contender) measures the errors and sets call_all.
template <class Calibrate, class Enter>
void compare(rnn::Model &model, const PlanArguments &plan_arguments, double seconds,
             Calibrate calibrate, Enter enter) {
    std::vector<Contender> contenders;
    std::string refusals;
    using enum rnn::Precision;
    for (const rnn::Precision precision : {f32, f16, bf16, int16, int8, static_int8}) {
        try {
            if (precision == static_int8) calibrate();
            model.set_precision(precision);
            const rnn::Plan plan = plan_arguments.compile(model);
            Contender contender{precision, model.weight_bytes(), count_narrow_layers(plan)};
            enter(plan, contender);
            contenders.push_back(std::move(contender));
        } catch (const std::runtime_error &error) {
            if (precision == f32) throw;
            refusals += rnnc::concat(rnn::name(precision),
                                     " is not possible: ", rnnc::escaped(error.what()), "\n");
        }
    }

    // In turns, so that a machine whose speed drifts treats them alike.
    constexpr int rounds = 5;
    for (int round = 0; round < rounds; ++round) {
        for (Contender &contender : contenders) {
            const std::vector<double> times = time_calls(
                contender.call_all, seconds / rounds / static_cast<double>(contenders.size()));
            contender.microseconds = std::min(contender.microseconds, times[times.size() / 2]);
        }
    }
    std::puts("precision    narrow layers microseconds   speed weights KiB  SNR (dB)  largest "
              "error changed argmax");
    for (const Contender &contender : contenders)
        print_row(contender, contenders.front().microseconds);
    std::fputs(refusals.c_str(), stdout);
}

void compare_chain(rnn::Model &model, const PlanArguments &plan_arguments, const RunArguments &run,
                   double seconds) {
    const Input input = read_input(model, run);
    std::vector<Group> groups;
    for (std::vector<int64_t> &rows : group_rows(model, input))
        groups.emplace_back(input, std::move(rows), true);
    std::vector<std::vector<float>> outputs(groups.size());
    std::vector<std::vector<float>> exact;
    const auto enter = [&](const rnn::Plan &plan, Contender &contender) {
        contender.call_all = [&groups, &outputs,
                              execution = std::make_shared<Execution>(plan, input, run.chunk)] {
            for (size_t at = 0; at < groups.size(); ++at) execution->call(groups[at], outputs[at]);
        };
        contender.call_all();
        if (contender.precision == rnn::Precision::f32) exact = outputs;
        for (size_t at = 0; at < groups.size(); ++at)
            contender.errors.add(outputs[at], exact[at], plan.output_size());
    };
    const auto calibrate_chain = [&] { calibrate(model, input, plan_arguments.device); };
    compare(model, plan_arguments, seconds, calibrate_chain, enter);
}

void compare_ports(rnn::Model &model, const PlanArguments &plan_arguments, const RunArguments &run,
                   double seconds) {
    const PortInput input = read_port_input(model, run.input, run.ports, Missing::refused);
    const Ports outputs = results_among(model.outputs());
    std::vector<Array> exact;
    const auto enter = [&](const rnn::Plan &plan, Contender &contender) {
        const auto whole =
            std::make_shared<WholeRun>(model, plan, plan_arguments, input, outputs, run.chunk);
        const std::vector<Array> got = whole->results();
        if (contender.precision == rnn::Precision::f32) {
            exact = got;
            report_misfit(*whole, run.chunk);
        }
        for (size_t at = 0; at < got.size(); ++at)
            contender.errors.add(got[at], exact[at], input.frames.has_value());
        contender.call_all = [whole] { whole->repeat(); };
    };
    const auto refuse = [] {
        fail("it finds its scales on a chain's sequences, and not through ports");
    };
    compare(model, plan_arguments, seconds, refuse, enter);
}

} // namespace

void compare_precisions(const ModelArguments &model_arguments, const PlanArguments &plan_arguments,
                        const RunArguments &run, double seconds) {
    rnn::Model model = model_arguments.load();
    const bool through_ports = uses_ports(model, run.input, run.ports);
    if (run.chunk != 0) require_chunks(model_arguments, model, through_ports);
    if (through_ports)
        compare_ports(model, plan_arguments, run, seconds);
    else
        compare_chain(model, plan_arguments, run, seconds);
}
