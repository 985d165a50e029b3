#include "execution.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace {

template <class Number>
std::vector<Number> gather(const StepValues &given, const Group &group, bool batch_first) {
    const int64_t batch = std::ssize(group.rows);
    const int64_t width = given.width();
    std::vector<Number> values(batch * group.steps * width);
    for (int64_t row = 0; row < batch; ++row) {
        for (int64_t step = 0; step < group.steps && group.lengths[row] > 0; ++step) {
            const int64_t valid_step = std::min<int64_t>(step, group.lengths[row] - 1);
            const int64_t position = batch_first ? row * group.steps + step : step * batch + row;
            for (int64_t column = 0; column < width; ++column)
                values[position * width + column] =
                    static_cast<Number>(given.at(group.rows[row], valid_step, column));
        }
    }
    return values;
}

rnn_status calibrate_on(const Owned<rnn_model> &model, const Owned<rnn_engine> &engine,
                        Group group) {
    const std::array shape{group.steps, std::ssize(group.rows),
                           query(rnn_model_query, model, RNN_MODEL_INPUT_SIZE)};
    const auto wrap = [&](auto &sample, int32_t type, int64_t rank) {
        return create(rnn_tensor_wrap, rnn_tensor_destroy, engine.get(), type, shape.data(),
                      nullptr, rank, sample.data(), std::ssize(sample));
    };
    const Owned<rnn_tensor> sample = group.tokens.empty() ? wrap(group.values, RNN_TYPE_F32, 3)
                                                          : wrap(group.tokens, RNN_TYPE_S32, 2);
    return rnn_model_calibrate(model.get(), RNN_TYPE_U8, sample.get());
}

} // namespace

Group::Group(const Input &input, std::vector<int64_t> input_rows, bool batch_first)
    : rows(std::move(input_rows)), steps(std::max(input.length_of(rows.front()), 1)) {
    for (const int64_t row : rows) lengths.push_back(input.length_of(row));
    if (input.has_tokens)
        tokens = gather<int32_t>(input.values, *this, batch_first);
    else
        values = gather<float>(input.values, *this, batch_first);
    if (input.attention.width() != 0)
        attention = gather<float>(input.attention, *this, batch_first);
}

std::vector<std::vector<int64_t>> group_rows(const Owned<rnn_model> &model, const Input &input) {
    // A group is at most half padding, unless it is small anyway. Once it has enough rows to run at
    // full speed, it also stays within a size.
    constexpr int64_t free_padding = 1024;
    constexpr int64_t enough_rows = 64;
    constexpr int64_t most_numbers = 1 << 22;
    const int64_t widths = query(rnn_model_query, model, RNN_MODEL_INPUT_SIZE) +
                           query(rnn_model_query, model, RNN_MODEL_OUTPUT_SIZE);
    const int64_t most_positions = most_numbers / std::max<int64_t>(widths, 64);

    std::vector<int64_t> order(input.batch);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {},
                      [&](int64_t row) { return std::pair(-input.length_of(row), row); });
    std::vector<std::vector<int64_t>> groups;
    int64_t valid = 0;
    const auto fits = [&](const std::vector<int64_t> &rows) {
        const int64_t positions =
            (std::ssize(rows) + 1) * std::max(input.length_of(rows.front()), 1);
        return positions <= 2 * valid + free_padding &&
               (std::ssize(rows) < enough_rows || positions <= most_positions);
    };
    for (const int64_t row : order) {
        valid += input.length_of(row);
        if (groups.empty() || !fits(groups.back())) {
            groups.emplace_back();
            valid = input.length_of(row);
        }
        groups.back().push_back(row);
    }
    return groups;
}

Execution::Execution(const Owned<rnn_plan> &plan, const Input &input)
    : session_(create_session(plan)), steps_flag_(input.steps_flag),
      output_width_(query(rnn_plan_query, plan, RNN_PLAN_OUTPUT_SIZE)) {
    check_attention(plan, input.attention.width() != 0);
}

void Execution::call(const Group &group, std::vector<float> &output) {
    const int64_t batch = std::ssize(group.rows);
    const bool has_padding = group.lengths.back() != group.steps;
    output.resize(batch * (steps_flag_ != 0 ? 1 : group.steps) * output_width_);
    if (has_padding) check(rnn_session_set_lengths(session_.get(), group.lengths.data(), batch));
    if (!group.attention.empty())
        check(rnn_session_set_attention(session_.get(), group.attention.data(),
                                        std::ssize(group.attention)));
    execute(session_, {group.steps, batch, group.values, group.tokens}, output,
            RNN_BATCH_FIRST | steps_flag_ | (has_padding ? RNN_USE_LENGTHS : 0));
}

// The library calibrates on one array, so the groups' ranges are joined here.
void calibrate(const Owned<rnn_model> &model, const Input &input, const DeviceName &device) {
    const Owned<rnn_engine> engine = create_engine(device);
    std::string refusal = "the input has no steps";
    int range_count = 0;
    double least = 0;
    double most = 0;
    for (std::vector<int64_t> &rows : group_rows(model, input)) {
        std::erase_if(rows, [&](int64_t row) { return input.length_of(row) == 0; });
        if (rows.empty()) continue;
        const rnn_status status = calibrate_on(model, engine, Group(input, rows, false));
        if (status == RNN_INVALID_ARGUMENT) { // all zeros, which any other group's range covers
            refusal = rnn_last_error();
            continue;
        }
        check(status);
        int32_t type = 0;
        double scale = 0;
        double shift = 0;
        check(rnn_model_get_data_quantization(model.get(), &type, &scale, &shift));
        least = std::min(least, -shift / scale);
        most = std::max(most, (UINT8_MAX - shift) / scale);
        ++range_count;
    }
    if (range_count == 0) fail(refusal);
    if (range_count == 1) return;
    const double scale = (UINT8_MAX - 1) / (most - least); // one code is for rounding the shift
    check(rnn_model_set_data_quantization(model.get(), RNN_TYPE_U8, scale,
                                          std::ceil(-least * scale)));
}
