#include "runtime/training.hpp"

#include <algorithm>
#include <cfloat>

namespace rnnc {
namespace {

// One call's output, as rows of its width.
class LossRows {
public:
    LossRows(const Training &session, std::span<const float> output, std::span<float> gradient)
        : call_(session.last_call()), width_(session.output_width()), output_(output),
          gradient_(gradient) {
        check("output_count", output.size(), width_);
        if (!gradient.empty()) check("gradient_count", gradient.size(), width_);
        if (gradient.data() != output.data()) check_apart("the output", std::as_bytes(output));
    }

    int64_t count() const { return call_.sizes.output_steps() * call_.sizes.batch; }
    int64_t width() const { return width_; }
    bool is_valid(int64_t row) const { return call_.has_output_at(row); }

    void check(const char *name, size_t size, int64_t width) const {
        check_count(name, size, call_.sizes.output_steps(), call_.sizes.batch, width);
    }
    void check_apart(const char *name, std::span<const std::byte> other) const {
        if (overlap(other, std::as_bytes(gradient_)))
            fail(RNN_INVALID_ARGUMENT, "the gradient overlaps ", name);
    }

    // loss_of(row, its output, its gradient, the row's weight in the mean) returns the row's loss.
    template <class Counts, class LossOf>
    double mean(Counts counts, LossOf loss_of) const {
        int64_t counted_rows = 0;
        for (int64_t row = 0; row < count(); ++row) counted_rows += counts(row) ? 1 : 0;
        const double weight = 1.0 / static_cast<double>(std::max<int64_t>(counted_rows, 1));
        std::vector<float> unwanted(gradient_.empty() ? width_ : 0);
        double total = 0;
        for (int64_t row = 0; row < count(); ++row) {
            const std::span<float> gradient =
                gradient_.empty() ? unwanted : gradient_.subspan(row * width_, width_);
            if (counts(row))
                total += loss_of(row, output_.subspan(row * width_, width_), gradient, weight);
            else
                std::ranges::fill(gradient, 0.0F);
        }
        return total * weight;
    }

private:
    const CallShape &call_;
    int64_t width_;
    std::span<const float> output_;
    std::span<float> gradient_;
};

double entropy_of_scores(std::span<const float> scores, int32_t label, std::span<float> gradient,
                         double weight) {
    const float largest = std::ranges::max(scores);
    const double right = scores[label] - largest; // before the gradient takes its place
    double total = 0;
    for (size_t at = 0; at < scores.size(); ++at)
        total += gradient[at] = std::exp(scores[at] - largest);
    const auto scale = static_cast<float>(weight / total);
    for (float &value : gradient) value *= scale;
    gradient[label] -= static_cast<float>(weight);
    return std::log(total) - right;
}

// A probability that has underflowed counts as the least normal float, here and in each engine's
// backward pass through a softmax. The two cancel, so the scores get their true gradient.
class EntropyOfProbabilities {
public:
    explicit EntropyOfProbabilities(const Scores &scores) : scores_(scores) {}

    // Before any gradient is written, since this may fail.
    void expect(int64_t row, std::span<const float> probabilities, int32_t label) {
        if (!(probabilities[label] < FLT_MIN)) return;
        if (all_scores_.empty()) all_scores_ = scores_.read();
        // Even in the widest row, a score within this of the largest does not underflow.
        constexpr float least_gap = 70;
        const std::span<const float> scores = scores_of(row, probabilities.size());
        if (std::ranges::max(scores) - scores[label] < least_gap)
            fail(RNN_INVALID_ARGUMENT, "the output gives labels[", row, "] the probability ",
                 probabilities[label], ", so it is not the output of the session's last call");
    }

    double of_row(int64_t row, std::span<const float> probabilities, int32_t label,
                  std::span<float> gradient, double weight) const {
        const float right = probabilities[label];
        const double loss = right < FLT_MIN ? entropy_of_scores(scores_of(row, gradient.size()),
                                                                label, gradient, weight)
                                            : -std::log(double{right});
        std::ranges::fill(gradient, 0.0F);
        gradient[label] = static_cast<float>(-weight / std::max(right, FLT_MIN));
        return loss;
    }

private:
    std::span<const float> scores_of(int64_t row, size_t width) const {
        return std::span(all_scores_).subspan(row * width, width);
    }

    const Scores &scores_;
    std::vector<float> all_scores_;
};

} // namespace

double mean_squared_error(const Training &session, std::span<const float> output,
                          std::span<const float> target, std::span<float> gradient) {
    const LossRows rows(session, output, gradient);
    rows.check("target_count", target.size(), rows.width());
    rows.check_apart("the target", std::as_bytes(target));
    const auto width = static_cast<double>(rows.width());
    return rows.mean(
        [&](int64_t row) { return rows.is_valid(row); },
        [&](int64_t row, std::span<const float> values, std::span<float> slopes, double weight) {
            double total = 0;
            for (int64_t at = 0; at < rows.width(); ++at) {
                const double error = double{values[at]} - target[row * rows.width() + at];
                total += error * error;
                slopes[at] = static_cast<float>(error * (2 * weight / width));
            }
            return total / width;
        });
}

double cross_entropy(const Training &session, std::span<const float> output,
                     std::span<const int32_t> labels, std::span<float> gradient) {
    const LossRows rows(session, output, gradient);
    session.check_has_scores();
    rows.check("label_count", labels.size(), 1);
    rows.check_apart("the labels", std::as_bytes(labels));
    const bool has_probabilities = session.last_scores().are_kept();
    EntropyOfProbabilities entropy(session.last_scores());
    for (int64_t row = 0; row < rows.count(); ++row) {
        if (!rows.is_valid(row) || labels[row] < 0) continue;
        if (labels[row] >= rows.width())
            fail(RNN_INVALID_ARGUMENT, "labels[", row, "] is ", labels[row], "; expected 0 to ",
                 rows.width() - 1, ", or a negative number for none");
        if (has_probabilities)
            entropy.expect(row, output.subspan(row * rows.width(), rows.width()), labels[row]);
    }
    return rows.mean(
        [&](int64_t row) { return rows.is_valid(row) && labels[row] >= 0; },
        [&](int64_t row, std::span<const float> values, std::span<float> slopes, double weight) {
            return has_probabilities ? entropy.of_row(row, values, labels[row], slopes, weight)
                                     : entropy_of_scores(values, labels[row], slopes, weight);
        });
}

} // namespace rnnc
