#include "execution.hpp"
#include "files.hpp"
#include "npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace {

std::vector<int32_t> largest_indices(std::span<const float> output, int64_t width) {
    std::vector<int32_t> indices;
    for (; !output.empty(); output = output.subspan(width)) {
        const std::span<const float> row = output.first(width);
        if (std::ranges::any_of(row, [](float value) { return std::isnan(value); }))
            fail("output ", indices.size(), " holds NaN, so it has no largest value");
        indices.push_back(static_cast<int32_t>(std::ranges::max_element(row) - row.begin()));
    }
    return indices;
}

template <class Number>
void write_line(std::ostream &stream, std::span<const Number> values) {
    for (const Number &value : values) {
        std::array<char, 32> digits{}; // the fewest that read back exactly
        std::to_chars(digits.begin(), digits.end(), value);
        stream << digits.data() << (&value == &values.back() ? '\n' : ',');
    }
}

// A line for each step, without the padding, and an empty line between sequences.
template <class Number>
void write_csv(std::ostream &stream, std::span<const Number> values, int64_t width,
               const Input &input, bool every_step) {
    for (int64_t row = 0; row < input.batch; ++row) {
        if (!every_step) {
            write_line(stream, values.subspan(row * width, width));
            continue;
        }
        if (row > 0) stream << '\n';
        for (int64_t step = 0; step < (input.lengths.empty() ? input.steps : input.lengths[row]);
             ++step) {
            write_line(stream, values.subspan(input.index_of(step, row) * width, width));
        }
    }
}

template <class Number>
void write_output(std::span<const Number> values, int64_t width, const Input &input,
                  const RunArguments &run) {
    const bool every_step = input.steps_flag == 0;
    if (run.output.empty()) return write_csv(std::cout, values, width, input, every_step);

    std::ofstream file(run.output, std::ios::binary);
    if (run.output.ends_with(".npy")) {
        std::vector<int64_t> shape;
        if (every_step) shape.push_back(input.steps);
        if (input.has_batch_axis)
            shape.insert(input.batch_first ? shape.begin() : shape.end(), input.batch);
        if (!run.argmax) shape.push_back(width);
        write_npy(file, shape, values);
    } else {
        write_csv(file, values, width, input, every_step);
    }
    if (!file.flush()) fail("cannot write ", run.output, ": ", last_system_error());
}

} // namespace

void run_model(const ModelArguments &model, const PlanArguments &plan_arguments,
               const RunArguments &run) {
    refuse_to_replace({model.path, run.input, run.lengths, run.attention}, run.output);
    const Owned<rnn_model> loaded = load_model(model);
    const Owned<rnn_plan> plan = create_plan(loaded, plan_arguments);
    const Input input = read_input_for(loaded, run);
    Execution execution(plan, input, run);
    const std::vector<float> &output = execution.call();
    const int64_t width = query(rnn_plan_query, plan, RNN_PLAN_OUTPUT_SIZE);
    if (run.argmax)
        write_output<int32_t>(largest_indices(output, width), 1, input, run);
    else
        write_output<float>(output, width, input, run);
}
