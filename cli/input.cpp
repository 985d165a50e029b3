#include "input.hpp"

#include "files.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

StepValues::StepValues(std::string npy_bytes, int64_t width, int64_t step_stride,
                       int64_t row_stride)
    : npy_bytes_(std::make_unique<std::string>(std::move(npy_bytes))), array_(*npy_bytes_),
      width_(width), step_stride_(step_stride), row_stride_(row_stride) {}

StepValues::StepValues(std::vector<double> values, int64_t width, int64_t step_stride,
                       int64_t row_stride)
    : values_(std::move(values)), width_(width), step_stride_(step_stride),
      row_stride_(row_stride) {}

StepValues::StepValues(std::vector<double> values, int64_t width,
                       const std::vector<int32_t> &lengths)
    : values_(std::move(values)), row_starts_(lengths.size()), width_(width) {
    std::exclusive_scan(lengths.begin(), lengths.end(), row_starts_.begin(), int64_t{0});
}

namespace {

// What the model takes at each step: `width` numbers, or one token id below `vocabulary`.
struct StepKind {
    int64_t width;
    int64_t vocabulary = 0;

    // Empty if the value is right.
    std::string complaint_about(double value) const {
        if (vocabulary == 0)
            return std::isfinite(value) && std::abs(value) > FLT_MAX
                       ? rnnc::concat(" has ", value, ", which is too large for f32")
                       : "";
        if (value == std::trunc(value) && value >= 0 && value < static_cast<double>(vocabulary))
            return "";
        return rnnc::concat(" has ", value, "; expected a token id, a whole number from 0 to ",
                            vocabulary - 1);
    }
};

// The padding is never looked at.
void check_values(const Input &input, const StepValues &values, const StepKind &kind) {
    for (int64_t row = 0; row < input.batch; ++row)
        for (int64_t step = 0; step < input.length_of(row); ++step)
            for (int64_t column = 0; column < kind.width; ++column)
                if (const auto complaint = kind.complaint_about(values.at(row, step, column));
                    !complaint.empty())
                    fail("step ", step, " of row ", row, complaint);
}

void check_values(const CsvTable &table, const StepKind &kind) {
    auto value = table.values.begin();
    for (const CsvRow &row : table.rows)
        for (size_t column = 0; column < row.value_count; ++column)
            if (const std::string complaint = kind.complaint_about(*value++); !complaint.empty())
                fail("line ", row.line, complaint);
}

template <class Storage>
StepValues in_layout_of(const Input &input, Storage storage, int64_t width) {
    return input.batch_first ? StepValues(std::move(storage), width, 1, input.steps)
                             : StepValues(std::move(storage), width, input.batch, 1);
}

[[noreturn]] void fail_with_shapes(const std::vector<int64_t> &shape, const StepKind &kind,
                                   bool batch_first) {
    const std::string width = kind.vocabulary != 0 ? "" : rnnc::concat(", ", kind.width);
    fail("its shape is ", rnnc::shape_text(shape), ", but the model takes ",
         kind.vocabulary != 0 ? "token ids" : rnnc::concat("a width of ", kind.width), ": [steps",
         width, "] or ", batch_first ? "[batch, steps" : "[steps, batch", width, "]");
}

Input from_array(std::string bytes, const StepKind &kind, bool batch_first) {
    const std::vector<int64_t> given = NpyView(bytes).shape;
    std::vector<int64_t> shape = given;
    if (kind.vocabulary == 0 && (kind.width != 1 || shape.size() != 1)) {
        if (shape.empty() || shape.back() != kind.width) fail_with_shapes(given, kind, batch_first);
        shape.pop_back();
    }
    if (shape.empty() || shape.size() > 2) fail_with_shapes(given, kind, batch_first);
    if (std::ranges::max(shape) > INT32_MAX) fail("it has more than 2^31 - 1 steps or rows");
    Input input;
    input.has_batch_axis = shape.size() == 2;
    input.batch_first = batch_first;
    input.steps = batch_first ? shape.back() : shape.front();
    if (input.has_batch_axis) input.batch = batch_first ? shape.front() : shape.back();
    // Such a file takes no room, so nothing else bounds its rows.
    if (input.steps == 0 && input.batch > 1 << 20)
        fail("its shape is ", rnnc::shape_text(given), ", which has no steps");
    input.values = in_layout_of(input, std::move(bytes), kind.width);
    return input;
}

// Token ids have no axis for the width, so one row or one column of them is more often a sequence.
void refuse_sequence_taken_for_rows(const Input &input) {
    if (input.steps != 1 || input.batch <= 1) return;
    fail("its ", input.batch, " token ids may be one sequence, or as many of one step; pass `",
         input.batch_first ? "--steps-first" : "--batch-first", "` for one, or `",
         input.batch_first ? "--batch-first" : "--steps-first", "` for as many");
}

void check_widths(const CsvTable &table, int64_t width, const CsvOptions &options) {
    const auto has_values = [&](auto is_right) {
        return std::ranges::all_of(table.rows, is_right, &CsvRow::value_count);
    };
    for (const CsvRow &row : table.rows) {
        const auto count = static_cast<int64_t>(row.value_count);
        if (count == width) continue;
        std::string advice;
        if (options.columns.empty() && count > width &&
            has_values([&](size_t other) { return other == row.value_count; }))
            advice = rnnc::concat("; choose ", width, " with --columns");
        if (width == 1 && table.delimiter == ',' && options.columns.empty() &&
            has_values([](size_t other) { return other <= 2; }))
            advice += "; if its commas are decimal marks, pass `--delimiter ';'`";
        fail("line ", row.line, " has ", rnnc::counted(count, "value"),
             ", but the model's input has width ", width, advice);
    }
}

// A line is a step, except that a line of several token ids is a sequence.
std::vector<int32_t> sequence_lengths(const CsvTable &table, bool has_tokens) {
    if (table.values.size() > INT32_MAX) fail("it has more than 2^31 - 1 values");
    const bool lines_are_sequences = has_tokens && table.values.size() > table.rows.size();
    std::vector<int32_t> lengths(lines_are_sequences ? 0 : 1);
    for (const CsvRow &row : table.rows) {
        lengths.resize(lengths.size() + row.splits_above);
        if (lines_are_sequences)
            lengths.push_back(static_cast<int32_t>(row.value_count));
        else
            ++lengths.back();
    }
    return lengths;
}

Input from_text(std::string_view text, const StepKind &kind, const CsvOptions &options) {
    const bool has_tokens = kind.vocabulary != 0;
    CsvTable table =
        parse_csv(text, options, has_tokens ? CsvContent::token_lines : CsvContent::steps);
    if (!has_tokens) check_widths(table, kind.width, options);
    check_values(table, kind);
    const std::vector<int32_t> lengths = sequence_lengths(table, has_tokens);
    Input input;
    input.steps = std::ranges::max(lengths);
    input.batch = std::ssize(lengths);
    input.has_batch_axis = input.batch_first = input.batch > 1;
    if (input.has_batch_axis) input.lengths = lengths;
    input.values = StepValues(std::move(table.values), kind.width, lengths);
    return input;
}

// --tokens has no room for a heading, and no file to lose a column in.
Input from_option(std::string_view tokens, const StepKind &kind) {
    try {
        return from_text(tokens, kind, {.skip_lines = 0});
    } catch (const std::runtime_error &error) {
        const std::string_view message = error.what();
        fail("--tokens: ",
             message.substr(0, std::min(message.find("; pass"), message.find("; choose"))));
    }
}

void check_attention_shape(std::vector<int64_t> shape, const Input &input) {
    std::vector<int64_t> wanted{input.steps, input.batch};
    if (input.batch_first) std::swap(wanted[0], wanted[1]);
    const std::string complaint =
        rnnc::concat("it has ", rnnc::join(shape, " x "), " values; expected ",
                     rnnc::join(wanted, " x "), " values, laid out as the input is");
    std::erase(wanted, 1);
    std::erase(shape, 1);
    if (shape != wanted) fail(complaint);
}

StepValues parse_attention(std::string bytes, const Input &input) {
    if (is_npy(bytes)) {
        check_attention_shape(NpyView(bytes).shape, input);
        return in_layout_of(input, std::move(bytes), 1);
    }
    CsvTable table = parse_csv(bytes, {}, CsvContent::counted);
    // Without padding, as lines of token ids are.
    if (input.batch_first && !input.lengths.empty() &&
        std::ranges::equal(table.rows, input.lengths, std::equal_to(),
                           [](const CsvRow &row) { return static_cast<int32_t>(row.value_count); }))
        return {std::move(table.values), 1, input.lengths};
    const CsvRow &first = table.rows.front();
    for (const CsvRow &row : table.rows)
        if (row.value_count != first.value_count)
            fail("line ", row.line, " has ", row.value_count, " values, but line ", first.line,
                 " has ", first.value_count);
    check_attention_shape({std::ssize(table.rows), static_cast<int64_t>(first.value_count)}, input);
    return in_layout_of(input, std::move(table.values), 1);
}

Input parse_input(std::string bytes, const StepKind &kind, const RunArguments &arguments,
                  bool batch_first) {
    Input input;
    if (is_npy(bytes)) {
        if (!arguments.csv.columns.empty()) fail("--columns is for CSV, and this is .npy");
        input = from_array(std::move(bytes), kind, arguments.batch_first.value_or(batch_first));
        if (kind.vocabulary != 0 && !arguments.batch_first && arguments.lengths.empty())
            refuse_sequence_taken_for_rows(input);
    } else {
        input = from_text(bytes, kind, arguments.csv);
    }
    return input;
}

} // namespace

std::vector<int32_t> read_lengths(const std::string &path, int64_t rows, int64_t steps) {
    return with_file(path, [&](std::string_view bytes) {
        const std::vector<double> values = is_npy(bytes)
                                               ? NpyView(bytes).values<double>()
                                               : parse_csv(bytes, {}, CsvContent::counted).values;
        if (std::ssize(values) != rows)
            fail("it has ", rnnc::counted(std::ssize(values), "length"), ", but the input has ",
                 rnnc::counted(rows, "row"));
        std::vector<int32_t> lengths;
        for (const double value : values) {
            if (value != std::trunc(value) || value < 0 || value > static_cast<double>(steps))
                fail("the length of row ", lengths.size(), " is ", value,
                     "; expected a whole number from 0 to ", steps);
            lengths.push_back(static_cast<int32_t>(value));
        }
        return lengths;
    });
}

void check_attention(const rnn::Plan &plan, bool is_given) {
    if (is_given != plan.uses_attention())
        fail(is_given ? "--attention is for a model with an AUGRU layer"
                      : "the model has an AUGRU layer, so it needs --attention");
}

Input read_input(const rnn::Model &model, const RunArguments &arguments) {
    const StepKind kind{model.input_size(), model.vocabulary_size().value_or(0)};
    const bool batch_first = rnn::has_any(model.call_flags(), rnn::CallFlags::batch_first);
    if (arguments.input.empty() && arguments.tokens.empty())
        fail("name an input file", kind.vocabulary != 0 ? ", or give --tokens" : "");
    if (!arguments.tokens.empty() && kind.vocabulary == 0)
        fail("--tokens needs a model with an embedding; this one reads ", kind.width,
             " numbers a step");
    Input input = arguments.input.empty()
                      ? from_option(arguments.tokens, kind)
                      : with_file(arguments.input, [&](std::string bytes) {
                            return parse_input(std::move(bytes), kind, arguments, batch_first);
                        });
    input.has_tokens = kind.vocabulary != 0;
    const rnn::CallFlags flags = arguments.steps_flag.value_or(model.call_flags());
    if (rnn::has_any(flags, one_step_flags)) input.steps_flag = flags & one_step_flags;
    if (!arguments.lengths.empty()) {
        if (!input.lengths.empty())
            fail("--lengths is for arrays; sequences in text have their own");
        input.lengths = read_lengths(arguments.lengths, input.batch, input.steps);
    }
    blame(arguments.input, [&] { check_values(input, input.values, kind); });
    if (!arguments.attention.empty())
        input.attention = with_file(arguments.attention, [&](std::string bytes) {
            StepValues attention = parse_attention(std::move(bytes), input);
            check_values(input, attention, {1});
            return attention;
        });
    return input;
}
