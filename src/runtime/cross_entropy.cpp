// A row's loss is the sum over the classes of minus the log-probability, times what the row *wants*
// of that class: its weight for the right label, with a little of each for smoothing.
#include "runtime/loss_rows.hpp"

namespace rnnc {
namespace {

struct Wanted {
    double weight_of(size_t at) const { return loss.weights.empty() ? 1 : loss.weights[at]; }
    double of(size_t at) const {
        return weight_of(at) * (loss.smoothing / static_cast<double>(width) +
                                (at == label ? 1 - loss.smoothing : 0));
    }
    // Calls visit(class, how much) for each that it wants at all.
    template <class Visit>
    void for_each(Visit visit) const {
        const bool smooths = loss.smoothing != 0;
        for (size_t at = smooths ? 0 : label; at < (smooths ? width : label + 1); ++at)
            if (const double share = of(at); share != 0) visit(at, share);
    }

    const LabelLoss &loss;
    size_t width;
    size_t label;
};

double entropy_of_scores(std::span<const float> scores, const Wanted &wanted,
                         std::span<float> gradient, double weight) {
    const float largest = std::ranges::max(scores);
    double shares = 0;
    double gaps = 0;
    wanted.for_each([&](size_t at, double share) { // before the gradient takes the scores' place
        shares += share;
        gaps += share * (largest - scores[at]);
    });
    double total = 0;
    for (size_t at = 0; at < scores.size(); ++at)
        total += gradient[at] = std::exp(scores[at] - largest);
    const auto scale = static_cast<float>(weight * shares / total);
    for (float &value : gradient) value *= scale;
    wanted.for_each(
        [&](size_t at, double share) { gradient[at] -= static_cast<float>(weight * share); });
    return shares * std::log(total) + gaps;
}

// A probability that has underflowed counts as the least normal float, here and in each engine's
// backward pass through a softmax. The two cancel, so the scores get their true gradient.
class EntropyOfProbabilities {
public:
    explicit EntropyOfProbabilities(const Scores &scores) : scores_(scores) {}

    // Before any gradient is written, since this may fail.
    void expect(int64_t row, std::span<const float> probabilities, const Wanted &wanted) {
        wanted.for_each([&](size_t at, double) {
            if (!(probabilities[at] < FLT_MIN)) return;
            if (all_scores_.empty()) all_scores_ = scores_.read();
            // Even in the widest row, a score within this of the largest does not underflow.
            constexpr float least_gap = 70;
            const std::span<const float> scores = scores_of(row, wanted.width);
            if (at == wanted.label && std::ranges::max(scores) - scores[at] < least_gap)
                fail_for_other_output(static_cast<int64_t>(row * wanted.width + at),
                                      probabilities[at]);
        });
    }

    double of_row(int64_t row, std::span<const float> probabilities, const Wanted &wanted,
                  std::span<float> gradient, double weight) {
        double loss = 0;
        bool has_underflowed = false;
        wanted.for_each([&](size_t at, double share) {
            has_underflowed |= probabilities[at] < FLT_MIN;
            loss -= share * std::log(double{probabilities[at]});
        });
        if (has_underflowed) {
            unwanted_.resize(wanted.width);
            loss = entropy_of_scores(scores_of(row, wanted.width), wanted, unwanted_, weight);
        }
        for (size_t at = 0; at < wanted.width; ++at)
            gradient[at] = wanted.loss.smoothing == 0 && at != wanted.label
                               ? 0
                               : static_cast<float>(-weight * wanted.of(at) /
                                                    std::max(probabilities[at], FLT_MIN));
        return loss;
    }

private:
    std::span<const float> scores_of(int64_t row, size_t width) const {
        return std::span(all_scores_).subspan(row * width, width);
    }

    const Scores &scores_;
    std::vector<float> all_scores_;
    std::vector<float> unwanted_;
};

} // namespace

double cross_entropy(const Training &session, const LabelLoss &loss, const LossArrays &arrays,
                     std::span<const int32_t> labels) {
    const LossRows rows(session, arrays);
    check_has_scores(session.plan(), Ending::softmax,
                     "for a cross-entropy, end the graph before that, or in a LogSoftmax");
    rows.check("label_count", labels.size(), 1);
    rows.check_apart("the labels", std::as_bytes(labels));
    rows.check_weights(loss.weights, false);
    if (!is_within(loss.smoothing, 0, 1))
        fail(RNN_INVALID_ARGUMENT, "smoothing is ", loss.smoothing, "; expected 0 to 1");
    const auto counts = [&](int64_t row) { return rows.is_valid(row) && labels[row] >= 0; };
    const auto wanted_by = [&](int64_t row) {
        return Wanted{loss, static_cast<size_t>(rows.width()), static_cast<size_t>(labels[row])};
    };
    const bool has_probabilities = session.plan().ending() == Ending::softmax;
    EntropyOfProbabilities entropy(session.last_scores());
    for (int64_t row = 0; row < rows.count(); ++row) {
        if (!counts(row)) continue;
        if (labels[row] >= rows.width())
            fail(RNN_INVALID_ARGUMENT, "labels[", row, "] is ", labels[row], "; expected 0 to ",
                 rows.width() - 1, ", or a negative number for none");
        if (has_probabilities)
            entropy.expect(row, arrays.output.subspan(row * rows.width(), rows.width()),
                           wanted_by(row));
    }
    return rows.mean(
        [&](int64_t row) {
            return counts(row) ? std::optional(wanted_by(row).weight_of(labels[row]))
                               : std::nullopt;
        },
        [&](int64_t row, std::span<const float> values, std::span<float> slopes, double weight) {
            return has_probabilities ? entropy.of_row(row, values, wanted_by(row), slopes, weight)
                                     : entropy_of_scores(values, wanted_by(row), slopes, weight);
        });
}

} // namespace rnnc
