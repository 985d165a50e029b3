#include "dataset.hpp"

#include "files.hpp"
#include "input.hpp"
#include "npy.hpp"
#include "stable_hash.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

namespace {

// What one array holds for each example.
struct Layout {
    bool per_step;
    int64_t width;       // 0 for whole numbers, which have no such dimension
    int64_t least = 0;   // of whole numbers
    int64_t largest = 0; // likewise; for others, 1 keeps them from 0 to 1
    bool is_target = false;
};

std::vector<int64_t> shape_for(const Dataset &data, bool per_step, int64_t width) {
    std::vector<int64_t> shape{data.size()};
    if (per_step) shape.push_back(data.steps);
    if (width != 0) shape.push_back(width);
    return shape;
}

// A last dimension of 1 may be left out, or added to whole numbers.
bool has_shape(std::vector<int64_t> shape, const Dataset &data, bool per_step, int64_t width) {
    const std::vector<int64_t> wanted = shape_for(data, per_step, width);
    if (width == 1 && shape.size() < wanted.size()) shape.push_back(1);
    if (width == 0 && shape.size() > wanted.size() && shape.back() == 1) shape.pop_back();
    return shape == wanted;
}

void check_shape(const std::vector<int64_t> &shape, const Dataset &data, const Layout &layout) {
    if (has_shape(shape, data, layout.per_step, layout.width)) return;
    const char *advice = layout.per_step
                             ? "; for a target per example, add `--last-step` or `--final-state`"
                             : "; for a target per step, add `--every-step`";
    fail("its shape is ", rnnc::shape_text(shape), "; expected ",
         rnnc::shape_text(shape_for(data, layout.per_step, layout.width)), ", which is [examples",
         layout.per_step ? ", steps" : "", layout.width != 0 ? ", width]" : "]",
         layout.is_target && has_shape(shape, data, !layout.per_step, layout.width) ? advice : "");
}

// One column may be a single series or many examples of one step, so it must say which.
void check_input_shape(const std::vector<int64_t> &shape, int64_t width, bool has_tokens) {
    const bool is_complete = shape.size() == 3 && shape[2] == width;
    const bool lacks_width = shape.size() == 2 && width == 1 && shape[1] != 1;
    if ((is_complete || lacks_width) && shape[0] != 0 && shape[1] != 0 && shape[1] <= INT32_MAX)
        return;
    const bool is_series =
        (shape.size() == 2 && shape[1] == width) || (shape.size() == 1 && width == 1);
    fail("its shape is ", rnnc::shape_text(shape), "; expected ",
         has_tokens ? "[examples, steps]" : rnnc::concat("[examples, steps, ", width, "]"),
         is_series ? rnnc::concat(": cut a series into windows, or reshape it to ",
                                  rnnc::shape_text(std::array<int64_t, 3>{1, shape[0], width}),
                                  " for one example, or to ",
                                  rnnc::shape_text(std::array<int64_t, 3>{shape[0], 1, width}),
                                  " for examples of one step")
                   : "");
}

bool fits(double value, const Layout &layout) {
    if (layout.width != 0)
        return layout.largest != 0 ? value >= 0 && value <= 1 : std::abs(value) <= FLT_MAX;
    return value == std::trunc(value) && value >= static_cast<double>(layout.least) &&
           value <= static_cast<double>(layout.largest);
}

// The padding is never looked at, and becomes -1.
template <class Number>
std::vector<Number> take_values(const NpyView &view, const Dataset &data, const Layout &layout) {
    check_shape(view.shape, data, layout);
    const int64_t steps = layout.per_step ? data.steps : 1;
    const int64_t width = std::max<int64_t>(layout.width, 1);
    std::vector<Number> values(view.size(), -1);
    for (int64_t example = 0; example < data.size(); ++example) {
        const int64_t first = example * steps * width;
        for (int64_t at = 0; at < (layout.per_step ? data.lengths[example] : 1) * width; ++at) {
            const double value = view[first + at];
            if (!fits(value, layout))
                fail("example ", example, " has ", value,
                     layout.per_step ? " at step " + std::to_string(at / width) : "", "; expected ",
                     layout.width != 0
                         ? (layout.largest != 0 ? "a number from 0 to 1" : "a finite f32")
                         : "a whole number from 0 to " + std::to_string(layout.largest));
            values[first + at] = static_cast<Number>(value);
        }
    }
    return values;
}

template <class Number>
std::vector<Number> read_values(const std::string &path, const Dataset &data,
                                const Layout &layout) {
    return with_file(path, [&](std::string_view bytes) {
        return take_values<Number>(NpyView(bytes), data, layout);
    });
}

Dataset parse_inputs(const NpyView &view, const std::string &lengths, const rnn::Plan &plan) {
    const int64_t width = plan.input_size();
    const int64_t vocabulary = plan.vocabulary_size().value_or(0);
    check_input_shape(view.shape, width, vocabulary != 0);
    Dataset data;
    data.steps = view.shape[1];
    data.lengths = lengths.empty() ? std::vector(view.shape[0], static_cast<int32_t>(data.steps))
                                   : read_lengths(lengths, view.shape[0], data.steps);
    if (vocabulary != 0)
        data.tokens = take_values<int32_t>(view, data, {true, 0, 0, vocabulary - 1});
    else
        data.inputs = take_values<float>(view, data, {true, width});
    return data;
}

void check_transcript(const Dataset &data, int64_t example) {
    const std::span<const int32_t> labels = data.transcript_of(example);
    int64_t needed = std::ssize(labels);
    for (size_t at = 1; at < labels.size(); ++at) needed += labels[at] == labels[at - 1] ? 1 : 0;
    if (needed > data.lengths[example])
        fail("example ", example, " has ", rnnc::counted(data.lengths[example], "step"),
             ", but its labels need ", needed,
             ": one each, and a blank between two that are the same");
}

void take_transcripts(const NpyView &view, Dataset &data, int64_t classes, int32_t blank) {
    if (view.shape.size() != 2 || view.shape[0] != data.size())
        fail("its shape is ", rnnc::shape_text(view.shape), "; expected [", data.size(),
             ", the most labels], with each example's filled up with -1");
    for (int64_t example = 0; example < data.size(); ++example) {
        for (int64_t at = 0; at < view.shape[1]; ++at) {
            const double label = view[example * view.shape[1] + at];
            const char *fault =
                !fits(label, {false, 0, INT32_MIN, classes - 1}) ? "none of the model's outputs"
                : label == blank ? "the blank; fill up with -1, or choose another with --blank"
                : label >= 0 && at > 0 && data.transcripts.back() < 0 ? "behind its padding"
                                                                      : nullptr;
            if (fault != nullptr)
                fail("example ", example, " has the label ", label, ", which is ", fault);
            data.transcripts.push_back(std::max(static_cast<int32_t>(label), -1));
        }
    }
    for (int64_t example = 0; example < data.size(); ++example) check_transcript(data, example);
}

void read_targets(const std::string &path, const LossArguments &loss, int64_t outputs,
                  Dataset &data) {
    const bool per_step = data.has_target_per_step;
    if (loss.name < LossName::cross_entropy) {
        const bool are_shares = loss.name == LossName::binary_cross_entropy;
        data.targets =
            read_values<float>(path, data, {per_step, outputs, 0, are_shares ? 1 : 0, true});
    } else if (outputs == 1) {
        fail(loss.name == LossName::ctc ? "CTC" : "cross-entropy",
             " needs an output for each label, and the model has only one");
    } else if (loss.name == LossName::cross_entropy) {
        data.labels = read_values<int32_t>(path, data, {per_step, 0, INT32_MIN, outputs - 1, true});
    } else if (!per_step) {
        fail("CTC needs an output for each step; add `--every-step`");
    } else {
        with_file(path, [&](std::string_view bytes) {
            take_transcripts(NpyView(bytes), data, outputs, loss.blank_class());
        });
    }
}

template <class Number>
uint64_t hash_of(const std::vector<Number> &values) {
    return stable_hash(
        {reinterpret_cast<const char *>(values.data()), values.size() * sizeof(Number)});
}

} // namespace

Dataset read_dataset(const DataArguments &arguments, const LossArguments &loss,
                     const rnn::Plan &plan) {
    const bool uses_attention = !arguments.attention.empty();
    check_attention(plan, uses_attention);
    Dataset data = with_file(arguments.inputs, [&](std::string_view bytes) {
        return parse_inputs(NpyView(bytes), arguments.lengths, plan);
    });
    if (uses_attention) data.attention = read_values<float>(arguments.attention, data, {true, 1});

    const bool per_step = data.has_target_per_step =
        !rnn::has_any(plan.call_flags(), one_step_flags);
    read_targets(arguments.targets, loss, plan.output_size(), data);
    if (const auto empty = std::ranges::find(data.lengths, 0);
        !per_step && empty != data.lengths.end())
        fail("example ", empty - data.lengths.begin(), " has a target, but no steps");
    return data;
}

Dataset Dataset::batch_of(std::span<const int64_t> examples) const {
    Dataset batch;
    batch.has_target_per_step = has_target_per_step;
    for (const int64_t example : examples) batch.lengths.push_back(lengths[example]);
    batch.steps = std::ranges::max(batch.lengths);
    if (!window_starts.empty()) {
        const auto cut = [&](const std::vector<float> &from, std::vector<float> &to, int64_t first,
                             int64_t count) {
            const int64_t width = std::ssize(from) / series_steps;
            to.insert(to.end(), from.begin() + first * width,
                      from.begin() + (first + count) * width);
        };
        for (const int64_t example : examples) {
            cut(inputs, batch.inputs, window_starts[example], steps);
            cut(targets, batch.targets, window_starts[example] + steps, 1);
        }
        return batch;
    }
    const auto gather = [&](const auto &from, auto &to, bool per_step) {
        const int64_t stride = std::ssize(from) / size();
        const int64_t count = per_step ? stride / steps * batch.steps : stride;
        for (const int64_t example : examples)
            to.insert(to.end(), from.begin() + example * stride,
                      from.begin() + example * stride + count);
    };
    gather(inputs, batch.inputs, true);
    gather(tokens, batch.tokens, true);
    gather(attention, batch.attention, true);
    gather(targets, batch.targets, has_target_per_step);
    gather(labels, batch.labels, has_target_per_step);
    gather(transcripts, batch.transcripts, false);
    return batch;
}

std::span<const int32_t> Dataset::transcript_of(int64_t example) const {
    const int64_t stride = std::ssize(transcripts) / size();
    const std::span own = std::span(transcripts).subspan(example * stride, stride);
    return {own.begin(), std::ranges::find(own, -1)};
}

int64_t Dataset::target_count() const {
    if (!transcripts.empty()) return size();
    if (targets.empty())
        return std::ranges::count_if(labels, [](int32_t label) { return label >= 0; });
    return has_target_per_step ? std::accumulate(lengths.begin(), lengths.end(), int64_t{0})
                               : size();
}

uint64_t Dataset::hash() const {
    std::vector parts{hash_of(lengths),   hash_of(inputs),  hash_of(tokens),
                      hash_of(attention), hash_of(targets), hash_of(labels)};
    // Version 1.0 had neither, and its checkpoints hold the hash.
    if (!transcripts.empty()) parts.push_back(hash_of(transcripts));
    if (!window_starts.empty()) parts.push_back(hash_of(window_starts));
    return hash_of(parts);
}
