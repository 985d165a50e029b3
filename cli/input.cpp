#include "input.hpp"

#include "files.hpp"
#include "npy.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace {

// In C order.
struct Array {
    std::vector<int64_t> shape;
    std::vector<double> values;
};

Array parse_npy(std::string_view bytes) {
    const NpyView view(bytes);
    Array array{view.shape, std::vector<double>(view.size())};
    for (int64_t index = 0; index < view.size(); ++index) array.values[index] = view[index];
    return array;
}

std::vector<float> as_floats(const std::vector<double> &values) {
    std::vector<float> floats;
    for (const double value : values) {
        if (std::isfinite(value) && std::abs(value) > FLT_MAX) fail(value, " is too large for f32");
        floats.push_back(static_cast<float>(value));
    }
    return floats;
}

std::vector<int32_t> as_integers(const std::vector<double> &values) {
    std::vector<int32_t> integers;
    for (const double value : values) {
        if (value != std::trunc(value) || std::abs(value) > INT32_MAX)
            fail("value ", integers.size() + 1, " is ", value,
                 "; expected a whole number of 32 bits");
        integers.push_back(static_cast<int32_t>(value));
    }
    return integers;
}

std::vector<double> flattened(const std::vector<CsvRow> &rows) {
    std::vector<double> values;
    for (const CsvRow &row : rows)
        values.insert(values.end(), row.values.begin(), row.values.end());
    return values;
}

std::vector<double> parse_flat(std::string_view bytes) {
    return is_npy(bytes) ? parse_npy(bytes).values : flattened(parse_csv(bytes, {}));
}

Input from_array(Array array, int64_t width, bool batch_first) {
    std::vector<int64_t> &shape = array.shape;
    if (width == 1 && shape.size() == 1) shape.push_back(1);
    if (width != 0 && !shape.empty()) {
        if (shape.back() != width)
            fail("its last dimension is ", shape.back(), ", but the model's input has width ",
                 width);
        shape.pop_back();
    }
    if (shape.empty() || shape.size() > 2)
        fail("expected an array of ",
             width == 0 ? "[steps] or [steps, batch]" : "[steps, width] or [steps, batch, width]");
    if (std::ranges::max(shape) > INT32_MAX) fail("it has more than 2^31 - 1 steps or rows");
    Input input;
    input.has_batch_axis = shape.size() == 2;
    input.batch_first = batch_first;
    input.steps = batch_first ? shape.back() : shape.front();
    if (input.has_batch_axis) input.batch = batch_first ? shape.front() : shape.back();
    if (width == 0)
        input.tokens = as_integers(array.values);
    else
        input.values = as_floats(array.values);
    return input;
}

// Among lines of several values an empty one is only spacing. Elsewhere it may be a lost step.
void refuse_gaps(const std::vector<CsvRow> &rows) {
    for (size_t at = 1; at < rows.size(); ++at)
        if (rows[at].line != rows[at - 1].line + 1)
            fail("line ", rows[at - 1].line + 1, " is empty; fill it in or remove it");
}

std::vector<float> parse_attention(std::string_view bytes, const Input &input) {
    Array array;
    if (is_npy(bytes)) {
        array = parse_npy(bytes);
    } else {
        const std::vector<CsvRow> rows = parse_csv(bytes, {{}, {}, {}, true});
        array = {{std::ssize(rows), std::ssize(rows.front().values)}, flattened(rows)};
    }
    std::vector<int64_t> wanted{input.steps, input.batch};
    if (input.batch_first) std::swap(wanted[0], wanted[1]);
    const std::string wanted_text = std::to_string(wanted[0]) + " x " + std::to_string(wanted[1]);
    std::erase(wanted, 1);
    std::erase(array.shape, 1);
    if (array.shape != wanted) fail("expected ", wanted_text, " values, laid out as the input is");
    return as_floats(array.values);
}

Input from_series(const std::vector<CsvRow> &rows, int64_t width) {
    for (const CsvRow &row : rows)
        if (std::ssize(row.values) != width)
            fail("line ", row.line, " has ", row.values.size(),
                 " values, but the model's input has width ", width,
                 " (--columns chooses some; --delimiter ';' makes commas decimal marks)");
    return from_array({{std::ssize(rows), width}, flattened(rows)}, width, false);
}

// Each line is a sequence, except that a single column is one.
Input from_token_lines(std::vector<CsvRow> rows) {
    const auto length = [](const CsvRow &row) { return std::ssize(row.values); };
    const int64_t longest = length(std::ranges::max(rows, {}, length));
    if (longest == 1 || rows.size() == 1)
        return from_array({{longest * std::ssize(rows)}, flattened(rows)}, 0, false);
    std::vector<int32_t> lengths;
    for (CsvRow &row : rows) {
        lengths.push_back(static_cast<int32_t>(length(row)));
        row.values.resize(longest);
    }
    Input input = from_array({{std::ssize(rows), longest}, flattened(rows)}, 0, true);
    input.lengths = std::move(lengths);
    return input;
}

} // namespace

std::vector<int32_t> read_lengths(const std::string &path, int64_t rows, int64_t steps) {
    return with_file(path, [&](std::string_view bytes) {
        std::vector<int32_t> lengths = as_integers(parse_flat(bytes));
        if (std::ssize(lengths) != rows)
            fail("it has ", lengths.size(), " lengths, but the input has ", rows, " rows");
        for (int64_t row = 0; row < rows; ++row)
            if (lengths[row] < 0 || lengths[row] > steps)
                fail("the length of row ", row, " is ", lengths[row], "; expected 0 to ", steps);
        return lengths;
    });
}

Input read_input(const RunArguments &arguments, int64_t width, bool batch_first) {
    if (arguments.input.empty() && arguments.tokens.empty())
        fail("name an input file, or give --tokens");
    if (!arguments.tokens.empty() && width != 0)
        fail("--tokens needs a model with an embedding; this one reads ", width, " numbers a step");
    const auto parse = [&](std::string_view bytes) {
        if (is_npy(bytes)) {
            if (!arguments.csv.columns.empty()) fail("--columns is for CSV, and this is .npy");
            return from_array(parse_npy(bytes), width, batch_first);
        }
        const std::vector<CsvRow> rows = parse_csv(bytes, arguments.csv);
        if (width <= 1) refuse_gaps(rows);
        return width == 0 ? from_token_lines(rows) : from_series(rows, width);
    };
    Input input =
        arguments.tokens.empty() ? with_file(arguments.input, parse) : parse(arguments.tokens);
    if (!arguments.lengths.empty()) {
        if (!input.lengths.empty())
            fail("--lengths is for arrays; lines of token ids have their own");
        input.lengths = read_lengths(arguments.lengths, input.batch, input.steps);
    }
    if (!arguments.attention.empty())
        input.attention = with_file(arguments.attention, [&](std::string_view bytes) {
            return parse_attention(bytes, input);
        });
    return input;
}
