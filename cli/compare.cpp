#include "execution.hpp"
#include "stopwatch.hpp"

#include <cmath>
#include <cstdio>
#include <list>

namespace {

// How far one precision's output is from f32's.
struct Errors {
    void add(const std::vector<float> &got, const std::vector<float> &exact, int64_t width) {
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

    double signal = 0;
    double noise = 0;
    double largest = 0;
    int64_t changed = 0;
};

struct Contender {
    rnn::Precision precision;
    int64_t bytes;
    int narrow_layers;
    Execution execution;
    double microseconds = INFINITY;
    Errors errors{};
};

int count_narrow_layers(const rnn::Plan &plan) {
    int count = 0;
    for (int32_t layer = 0; layer < plan.layer_count(); ++layer)
        count += plan.layer_precision(layer) != rnn::Precision::f32 ? 1 : 0;
    return count;
}

void measure_errors(std::list<Contender> &contenders, const std::vector<Group> &groups,
                    int64_t width) {
    std::vector<float> exact;
    std::vector<float> got;
    for (const Group &group : groups) {
        contenders.front().execution.call(group, exact);
        if (!std::ranges::all_of(exact, [](float value) { return std::isfinite(value); }))
            fail("the f32 output holds a NaN or an infinity, so no error can be measured against "
                 "it");
        for (Contender &contender : contenders) {
            contender.execution.call(group, got);
            contender.errors.add(got, exact, width);
        }
    }
}

void print_row(const Contender &contender, double f32_microseconds) {
    const auto &[signal, noise, largest, changed] = contender.errors;
    std::printf("%-12s %13d %12.1f %7.2f %11.1f %9.1f %14.2g %14ld\n",
                std::string(rnn::name(contender.precision)).c_str(), contender.narrow_layers,
                contender.microseconds, f32_microseconds / contender.microseconds,
                static_cast<double>(contender.bytes) / 1024,
                noise == 0 ? INFINITY : 10 * std::log10(signal / noise), largest, changed);
}

} // namespace

void compare_precisions(const ModelArguments &model_arguments, const PlanArguments &plan_arguments,
                        const RunArguments &run, double seconds) {
    rnn::Model model = model_arguments.load();
    const Input input = read_input(model, run);
    std::vector<Group> groups;
    for (std::vector<int64_t> &rows : group_rows(model, input))
        groups.emplace_back(input, std::move(rows), true);
    std::list<Contender> contenders;
    std::string refusals;
    using enum rnn::Precision;
    for (const rnn::Precision precision : {f32, f16, bf16, int16, int8, static_int8}) {
        try {
            if (precision == static_int8) calibrate(model, input, plan_arguments.device);
            model.set_precision(precision);
            const rnn::Plan plan = plan_arguments.compile(model);
            contenders.push_back({precision, model.weight_bytes(), count_narrow_layers(plan),
                                  Execution(plan, input)});
        } catch (const std::runtime_error &error) {
            if (precision == f32) throw;
            refusals +=
                rnnc::concat(rnn::name(precision), " is not possible: ", error.what(), "\n");
        }
    }
    measure_errors(contenders, groups, model.output_size());

    // In turns, so that a machine whose speed drifts treats them alike.
    constexpr int rounds = 5;
    std::vector<std::vector<float>> outputs(groups.size());
    for (int round = 0; round < rounds; ++round) {
        for (Contender &contender : contenders) {
            const auto call_all = [&] {
                for (size_t at = 0; at < groups.size(); ++at)
                    contender.execution.call(groups[at], outputs[at]);
            };
            const std::vector<double> times =
                time_calls(call_all, seconds / rounds / static_cast<double>(contenders.size()));
            contender.microseconds = std::min(contender.microseconds, times[times.size() / 2]);
        }
    }
    std::puts("precision    narrow layers microseconds   speed weights KiB  SNR (dB)  largest "
              "error changed argmax");
    for (const Contender &contender : contenders)
        print_row(contender, contenders.front().microseconds);
    std::fputs(refusals.c_str(), stdout);
}
