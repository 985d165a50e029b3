#include "files.hpp"
#include "input.hpp"
#include "npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace {

std::vector<float> execute(const Owned<rnn_plan> &plan, const Input &input,
                           const RunArguments &run) {
    const Owned<rnn_session> session = create_session(plan);
    int32_t flags = (input.batch_first ? RNN_BATCH_FIRST : 0) |
                    (run.last_step ? RNN_LAST_STEP : 0) | (run.final_state ? RNN_FINAL_STATE : 0);
    if (!input.lengths.empty()) {
        check(rnn_session_set_lengths(session.get(), input.lengths.data(),
                                      std::ssize(input.lengths)));
        flags |= RNN_USE_LENGTHS;
    }
    if (!run.attention.empty())
        check(rnn_session_set_attention(session.get(), input.attention.data(),
                                        std::ssize(input.attention)));
    else if (query(rnn_plan_query, plan, RNN_PLAN_USES_ATTENTION) != 0)
        fail("the model has an AUGRU layer, so it needs --attention");

    const int64_t steps_returned = run.last_step || run.final_state ? 1 : input.steps;
    std::vector<float> output(steps_returned * input.batch *
                              query(rnn_plan_query, plan, RNN_PLAN_OUTPUT_SIZE));
    if (query(rnn_plan_query, plan, RNN_PLAN_VOCABULARY_SIZE) != 0)
        check(rnn_execute_tokens(session.get(), input.steps, input.batch, input.tokens.data(),
                                 std::ssize(input.tokens), output.data(), std::ssize(output),
                                 flags));
    else
        check(rnn_execute(session.get(), input.steps, input.batch, input.values.data(),
                          std::ssize(input.values), output.data(), std::ssize(output), flags));
    return output;
}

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
            const int64_t index =
                input.batch_first ? row * input.steps + step : step * input.batch + row;
            write_line(stream, values.subspan(index * width, width));
        }
    }
}

template <class Number>
void write_output(std::span<const Number> values, int64_t width, const Input &input,
                  const RunArguments &run) {
    const bool every_step = !run.last_step && !run.final_state;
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
    const Owned<rnn_plan> plan = create_plan(load_model(model), plan_arguments);
    const auto ask = [&](int32_t key) { return query(rnn_plan_query, plan, key); };
    const Input input =
        read_input(run, ask(RNN_PLAN_VOCABULARY_SIZE) != 0 ? 0 : ask(RNN_PLAN_INPUT_SIZE));
    const std::vector<float> output = execute(plan, input, run);
    if (run.argmax)
        write_output<int32_t>(largest_indices(output, ask(RNN_PLAN_OUTPUT_SIZE)), 1, input, run);
    else
        write_output<float>(output, ask(RNN_PLAN_OUTPUT_SIZE), input, run);
}
