#include "hold_out.hpp"

#include "base/random.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace {

// Whether nearly every example goes on where the one before it was after `shift` steps. Examples
// that only share a blank margin do not count.
template <class Number>
bool overlap_by(std::span<const Number> values, const Dataset &data, int64_t shift) {
    const int64_t stride = std::ssize(values) / data.size();
    const int64_t skipped = stride / data.steps * shift;
    const auto start_of = [&](int64_t example) {
        return values.subspan(example * stride, stride - skipped);
    };
    int64_t misses = 0;
    int64_t last_match = 0;
    bool varies = false;
    for (int64_t example = 1; example < data.size(); ++example) {
        if (!std::ranges::equal(start_of(example), values.subspan((example - 1) * stride + skipped,
                                                                  stride - skipped))) {
            if (++misses > data.size() / 10) return false;
            continue;
        }
        varies |= last_match != 0 && !std::ranges::equal(start_of(example), start_of(last_match));
        last_match = example;
    }
    return varies;
}

// Examples without one label of their own form a single class.
int32_t class_of(const Dataset &data, int64_t example) {
    return data.labels.empty() || data.has_target_per_step ? 0 : std::max(data.labels[example], -1);
}

std::optional<int32_t> label_never_trained_on(const Dataset &data, const Split &split) {
    const int64_t stride = std::ssize(data.labels) / data.size();
    const auto labels_of = [&](int64_t example) {
        return std::span(data.labels).subspan(example * stride, stride);
    };
    std::set<int32_t> trained_on;
    for (const int64_t example : split.training)
        for (const int32_t label : labels_of(example)) trained_on.insert(label);
    for (const int64_t example : split.validation)
        for (const int32_t label : labels_of(example))
            if (label >= 0 && !trained_on.contains(label)) return label;
    return std::nullopt;
}

} // namespace

int64_t validation_size(const TrainArguments &arguments, int64_t examples) {
    const double share = arguments.validation_share.value_or(0.1);
    const int64_t size = arguments.validation_examples.value_or(
        static_cast<int64_t>(std::ceil(share * static_cast<double>(examples) - 1e-9)));
    if (size >= examples)
        fail("validating on ", rnnc::counted(size, "example"), " leaves none of the ", examples,
             " to train on", examples == 1 ? "; pass `--validation-share 0`" : "");
    return size;
}

// Whoever names the size may have put a validation set of that size at the end.
std::optional<HoldOut> requested_hold_out(const TrainArguments &arguments) {
    if (!arguments.hold_out && (arguments.validation_share || arguments.validation_examples))
        return HoldOut::end;
    return arguments.hold_out;
}

// A sample of overlapping windows would be validated on steps that were trained on.
HoldOut fair_hold_out(const Dataset &data) {
    for (int64_t shift = 1; shift < data.steps; ++shift)
        if (data.tokens.empty() ? overlap_by<float>(data.inputs, data, shift)
                                : overlap_by<int32_t>(data.tokens, data, shift))
            return HoldOut::latest;
    return HoldOut::sample;
}

Split split_examples(const Dataset &data, HoldOut hold_out, const TrainArguments &arguments) {
    std::map<int32_t, std::vector<int64_t>> classes;
    for (int64_t example = 0; example < data.size(); ++example)
        classes[hold_out == HoldOut::end ? 0 : class_of(data, example)].push_back(example);

    // Each class gives its share, and keeps at least one example to train on.
    const int64_t wanted = validation_size(arguments, data.size());
    Split split;
    int64_t seen = 0;
    for (auto &[label, examples] : classes) {
        if (hold_out == HoldOut::sample)
            std::ranges::sort(examples, {}, [&](int64_t example) {
                return rnnc::random_key(arguments.seed, example);
            });
        seen += std::ssize(examples);
        const int64_t due = seen * wanted / data.size() - std::ssize(split.validation);
        const auto first_held = examples.end() - std::min<int64_t>(due, std::ssize(examples) - 1);
        split.training.insert(split.training.end(), examples.begin(), first_held);
        split.validation.insert(split.validation.end(), first_held, examples.end());
    }
    std::ranges::sort(split.training);
    std::ranges::sort(split.validation);
    return split;
}

std::string describe_split(const Dataset &data, HoldOut hold_out, const Split &split) {
    const bool has_classes = !data.labels.empty() && !data.has_target_per_step;
    std::string text = rnnc::concat("holding out ", split.validation.size(), " of ", data.size(),
                                    data.window_starts.empty() ? " examples: " : " windows: ");
    if (hold_out == HoldOut::sample)
        return text + "a random sample" + (has_classes ? ", with each label's share" : "");
    if (hold_out == HoldOut::latest)
        return text + (has_classes ? "each label's last ones" : "the last ones") +
               ", since they are windows that overlap";
    text += "the last ones";
    if (const std::optional<int32_t> label = label_never_trained_on(data, split))
        text += rnnc::concat("; only they have the label ", *label,
                             ", so consider `--hold-out sample` for a new run");
    return text;
}
