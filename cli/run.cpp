#include "execution.hpp"
#include "files.hpp"
#include "npz.hpp"
#include "output.hpp"
#include "step_axes.hpp"
#include "transcript.hpp"

#include <algorithm>
#include <cmath>

namespace {

// All rows are run before any is written, so that a failure leaves no output in a pipe either.
template <class Number>
struct Results {
    std::span<const Number> at(int64_t row, int64_t step) const {
        return rows[row].subspan(step * width, width);
    }
    int64_t steps_of(int64_t row) const { return std::ssize(rows[row]) / width; }

    int64_t width;
    std::vector<std::span<const Number>> rows; // without their padding
    std::vector<std::vector<Number>> groups{};
};

std::vector<int32_t> largest_indices(std::span<const float> output, int64_t width,
                                     const Group &group) {
    const size_t steps = output.size() / width / group.rows.size();
    std::vector<int32_t> indices;
    for (; !output.empty(); output = output.subspan(width)) {
        const std::span<const float> scores = output.first(width);
        if (std::ranges::any_of(scores, [](float value) { return std::isnan(value); }))
            fail("output ", indices.size() % steps, " of row ", group.rows[indices.size() / steps],
                 " holds NaN, so it has no largest value");
        indices.push_back(static_cast<int32_t>(std::ranges::max_element(scores) - scores.begin()));
    }
    return indices;
}

// Numbers are the outputs themselves, or as integers the index of each largest one.
template <class Number>
Results<Number> compute(const rnn::Model &model, Execution &execution, const Input &input) {
    constexpr bool is_argmax = std::is_integral_v<Number>;
    const int64_t output_width = model.output_size();
    Results<Number> results{is_argmax ? 1 : output_width,
                            std::vector<std::span<const Number>>(input.batch)};
    for (std::vector<int64_t> &rows : group_rows(model, input)) {
        const Group group(input, std::move(rows), true);
        std::vector<float> output;
        execution.call(group, output);
        if constexpr (is_argmax)
            results.groups.push_back(largest_indices(output, output_width, group));
        else
            results.groups.push_back(std::move(output));
        const std::span<const Number> kept = results.groups.back();
        const size_t stride = kept.size() / group.rows.size();
        for (size_t at = 0; at < group.rows.size(); ++at)
            results.rows[group.rows[at]] = kept.subspan(
                at * stride, (input.has_output_per_step() ? group.lengths[at] : 1) * results.width);
    }
    return results;
}

// A line for each step, with the fewest digits that read back exactly.
template <class Number>
void write_csv(Output &output, const Results<Number> &results, const Input &input) {
    for (int64_t row = 0; row < input.batch; ++row) {
        if (row > 0 && input.has_output_per_step()) output.write("\n");
        for (int64_t step = 0; step < results.steps_of(row); ++step)
            output.write(rnnc::join(results.at(row, step), ",") + '\n');
    }
}

// In the input's layout. The padding is written as zeros, and never held.
template <class Number, class Write>
void write_npy(Write write, const Results<Number> &results, const Input &input) {
    constexpr bool is_argmax = std::is_integral_v<Number>;
    std::vector<int64_t> shape;
    if (input.has_output_per_step()) shape.push_back(input.steps);
    if (input.has_batch_axis)
        shape.insert(input.batch_first ? shape.begin() : shape.end(), input.batch);
    if (!is_argmax) shape.push_back(results.width);
    write(npy_header(is_argmax ? "<i4" : "<f4", shape));

    const std::vector<Number> padding(results.width);
    const int64_t steps = input.has_output_per_step() ? input.steps : 1;
    for (int64_t position = 0; position < steps * input.batch; ++position) {
        const int64_t row = input.batch_first ? position / steps : position % input.batch;
        const int64_t step = input.batch_first ? position % steps : position / input.batch;
        const std::span values =
            step < results.steps_of(row) ? results.at(row, step) : std::span(padding);
        write({reinterpret_cast<const char *>(values.data()), values.size_bytes()});
    }
}

std::string transcribe(const rnn::Model &model, const RunArguments &run, Execution &execution,
                       const Input &input) {
    if (!input.has_output_per_step())
        fail("--ctc needs an output for each step; add `--every-step`");
    const Transcriber transcriber(model, run.ctc);
    const Results<float> results = compute<float>(model, execution, input);
    std::string text;
    for (const std::span<const float> scores : results.rows)
        text += transcriber.line_of(scores, results.width);
    return text;
}

} // namespace

std::string checked_output(const rnn::Model &model, std::string path,
                           const std::vector<std::filesystem::path> &inputs) {
    if (path.empty() || path == "-") path = Output::standard;
    refuse_to_replace(model.sources(), path);
    refuse_to_replace(inputs, path);
    if (path != Output::standard) refuse_to_replace_model(path);
    return path;
}

std::string checked_output(const rnn::Model &model, const RunArguments &run) {
    return checked_output(model, run.outputs.empty() ? "" : run.outputs.front(),
                          {run.input, run.lengths, run.attention});
}

void run_model(const ModelArguments &model_arguments, const PlanArguments &plan,
               const RunArguments &run) {
    const rnn::Model model = model_arguments.load();
    if (run.ctc.is_wanted && is_for_samples(run))
        fail("--ctc takes arrays or text, and no WAV file");
    for (const std::string &path : run.outputs)
        if (run.ctc.is_wanted && (has_ending(path, ".npy") || has_ending(path, ".npz")))
            fail("--ctc writes a line of text for each sequence, so its output cannot be ", path);
    if (is_for_samples(run)) return run_audio(model, plan, run);
    const bool through_ports = uses_ports(model, run.input, run.ports);
    if (run.chunk != 0) require_chunks(model_arguments, model, through_ports);
    if (through_ports) return run_ports(model, plan, run);
    if (run.outputs.size() > 1)
        fail(
            "a chain's sequences have one output; to write its ports, name the input as NAME=FILE");
    const std::string path = checked_output(model, run);
    const Input input = read_input(model, run);
    Execution execution(plan.compile(model), input, run.chunk);
    Output output(path);
    const auto write = [&](const auto &results) {
        if (has_ending(path, ".npz")) {
            std::string array;
            write_npy([&](std::string_view bytes) { array += bytes; }, results, input);
            output.write(npz_bytes({{results_among(model.outputs()).front().name, array}}));
        } else if (has_ending(path, ".npy")) {
            write_npy([&](std::string_view bytes) { output.write(bytes); }, results, input);
        } else {
            write_csv(output, results, input);
        }
    };
    if (run.ctc.is_wanted)
        output.write(transcribe(model, run, execution, input));
    else if (run.argmax)
        write(compute<int32_t>(model, execution, input));
    else
        write(compute<float>(model, execution, input));
    output.finish();
}
