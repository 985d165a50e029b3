#include "execution.hpp"

#include <algorithm>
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

template <class Number>
std::vector<Number> some_steps(const std::vector<Number> &values, const Group &whole, int64_t first,
                               int64_t count) {
    const int64_t batch = std::ssize(whole.rows);
    const int64_t width = std::ssize(values) / batch / whole.steps;
    std::vector<Number> some(batch * count * width);
    for (int64_t row = 0; row < batch; ++row)
        std::copy_n(values.begin() + (row * whole.steps + first) * width, count * width,
                    some.begin() + row * count * width);
    return some;
}

void calibrate_on(rnn::Model &model, const rnn::Engine &engine, const Group &group) {
    const int64_t batch = std::ssize(group.rows);
    const rnn::TensorView sample =
        group.tokens.empty()
            ? rnn::TensorView::wrap(engine, group.values, {group.steps, batch, model.input_size()})
            : rnn::TensorView::wrap(engine, group.tokens, {group.steps, batch});
    model.calibrate(rnn::ElementType::u8, sample, rnn::CallFlags::steps_first);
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

Group::Group(const Group &whole, int64_t first, int64_t count)
    : rows(whole.rows), steps(count), values(some_steps(whole.values, whole, first, count)),
      tokens(some_steps(whole.tokens, whole, first, count)),
      attention(some_steps(whole.attention, whole, first, count)) {
    for (const int32_t length : whole.lengths)
        lengths.push_back(static_cast<int32_t>(std::clamp<int64_t>(length - first, 0, count)));
}

std::vector<std::vector<int64_t>> group_rows(const rnn::Model &model, const Input &input) {
    // A group is at most half padding, unless it is small anyway. Once it has enough rows to run at
    // full speed, it also stays within a size.
    constexpr int64_t free_padding = 1024;
    constexpr int64_t enough_rows = 64;
    constexpr int64_t most_numbers = 1 << 22;
    const int64_t widths = model.input_size() + model.output_size();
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

Execution::Execution(const rnn::Plan &plan, const Input &input, int64_t chunk)
    : session_(plan), steps_flag_(input.steps_flag), output_width_(plan.output_size()),
      chunk_(chunk) {
    check_attention(plan, input.attention.width() != 0);
}

void Execution::call(const Group &group, std::vector<float> &output) {
    if (chunk_ == 0)
        execute(group, output, rnn::CallFlags::none);
    else
        call_in_chunks(group, output);
}

// A row's one output is that of the chunk in which it ends.
void Execution::call_in_chunks(const Group &group, std::vector<float> &output) {
    const bool has_steps = steps_flag_ == rnn::CallFlags::every_step;
    const int64_t batch = std::ssize(group.rows);
    const int64_t row_size = (has_steps ? group.steps : 1) * output_width_;
    output.resize(batch * row_size);
    std::vector<float> part;
    for (int64_t first = 0; first < group.steps; first += chunk_) {
        const Group chunk(group, first, std::min(chunk_, group.steps - first));
        execute(chunk, part, first == 0 ? rnn::CallFlags::none : rnn::CallFlags::continue_);
        const int64_t part_size = std::ssize(part) / batch;
        for (int64_t row = 0; row < batch; ++row)
            if (has_steps || first == 0 || chunk.lengths[row] != 0)
                std::copy_n(part.begin() + row * part_size, part_size,
                            output.begin() + row * row_size +
                                (has_steps ? first * output_width_ : 0));
    }
}

void Execution::execute(const Group &group, std::vector<float> &output, rnn::CallFlags flags) {
    const int64_t batch = std::ssize(group.rows);
    output.resize(batch * (steps_flag_ == rnn::CallFlags::every_step ? group.steps : 1) *
                  output_width_);
    flags |= rnn::CallFlags::batch_first | steps_flag_;
    if (group.lengths.back() != group.steps) {
        session_.set_lengths(group.lengths);
        flags |= rnn::CallFlags::use_lengths;
    }
    if (!group.attention.empty()) session_.set_attention(group.attention);
    if (group.tokens.empty())
        session_.execute(group.steps, batch, group.values, output, flags);
    else
        session_.execute_tokens(group.steps, batch, group.tokens, output, flags);
}

// The library calibrates on one array, so the groups' ranges are joined here.
void calibrate(rnn::Model &model, const Input &input, const Device &device) {
    const rnn::Engine engine = device.engine();
    std::string refusal = "the input has no steps";
    int range_count = 0;
    double least = 0;
    double most = 0;
    for (std::vector<int64_t> &rows : group_rows(model, input)) {
        std::erase_if(rows, [&](int64_t row) { return input.length_of(row) == 0; });
        if (rows.empty()) continue;
        try {
            calibrate_on(model, engine, Group(input, rows, false));
        } catch (const rnn::Error &error) {
            // The library refuses a group of only zeros, but any other group's range covers it.
            if (error.status() != rnn::Status::invalid_argument) throw;
            refusal = error.what();
            continue;
        }
        const auto [scale, shift] = model.data_quantization().second;
        least = std::min(least, -shift / scale);
        most = std::max(most, (UINT8_MAX - shift) / scale);
        ++range_count;
    }
    if (range_count == 0) fail(refusal);
    if (range_count == 1) return;
    const double scale = (UINT8_MAX - 1) / (most - least); // one code is for rounding the shift
    model.set_data_quantization(rnn::ElementType::u8, {scale, std::ceil(-least * scale)});
}
