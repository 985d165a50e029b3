// The forward-backward algorithm over a row's *places*: its labels, with a blank before, between
// and after them.
#include "decode/labelling.hpp"
#include "decode/vectors.hpp"

#include <algorithm>
#include <cfloat>
#include <numbers>

namespace rnnc::decode {
namespace {

// Probabilities whose exponents have the range of floats. Scaling each step would not do: early in
// training, the paths that can still reach the end are often below 1e-308 of the likeliest ones.
// Logarithms would, but take three exponentials for a sum, and lose digits as they grow.
struct Chances {
    Four mantissa = 1 - Four{};
    Four exponent = -INFINITY - Four{}; // whole numbers
};

// For whole numbers that are not positive. The difference of two impossible ones is NaN.
Four two_to_whole(Four power) {
    const FourIntegers whole = __builtin_convertvector(larger(power, -60 - Four{}), FourIntegers);
    return std::bit_cast<Four>((whole + 127) << 23);
}

Chances sum_of(const Chances &a, const Chances &b, const Chances &c) {
    const Four exponent = larger(a.exponent, larger(b.exponent, c.exponent));
    return {a.mantissa * two_to_whole(a.exponent - exponent) +
                b.mantissa * two_to_whole(b.exponent - exponent) +
                c.mantissa * two_to_whole(c.exponent - exponent),
            exponent};
}

// Its mantissas are from 1 up to 2.
Chances operator*(const Chances &a, const Chances &b) {
    const auto bits = std::bit_cast<FourIntegers>(a.mantissa * b.mantissa);
    const FourIntegers whole = (bits >> 23) - 127;
    return {std::bit_cast<Four>(bits - whole * (1 << 23)),
            a.exponent + b.exponent + __builtin_convertvector(whole, Four)};
}

// Lines of chances, one for each place, with impossible ones on both sides.
class Lines {
public:
    static constexpr int64_t margin = 2;

    void resize(int64_t lines, int64_t places) {
        stride_ = round_up(places, 4) + 2 * margin;
        mantissas_.assign(checked_product(lines, stride_), 1);
        exponents_.assign(mantissas_.size(), -INFINITY);
    }
    Chances four(int64_t line, int64_t place) const {
        const int64_t at = line * stride_ + margin + place;
        return {four_at(&mantissas_[at]), four_at(&exponents_[at])};
    }
    void set_four(int64_t line, int64_t place, const Chances &chances) {
        const int64_t at = line * stride_ + margin + place;
        put(chances.mantissa, &mantissas_[at]);
        put(chances.exponent, &exponents_[at]);
    }
    void set(int64_t line, int64_t place, float mantissa, float exponent) {
        mantissas_[line * stride_ + margin + place] = mantissa;
        exponents_[line * stride_ + margin + place] = exponent;
    }

private:
    int64_t stride_ = 0;
    std::vector<float> mantissas_;
    std::vector<float> exponents_;
};

class Aligner {
public:
    Aligner(ScoreBatch &scores, int32_t blank)
        : scores_(scores), blank_(blank), shares_(scores.classes) {}

    // Returns the log-likelihood.
    double forward(int64_t row, std::span<const int32_t> labels) {
        lay_out(labels);
        const int64_t steps = scores_.length_of(row);
        // Without a gradient, only the last step is needed.
        const int64_t lines = scores_.wants_gradient() ? steps + 1 : 2;
        arrived_.resize(lines, places());
        arrived_.set(0, 0, 1, 0);
        for (int64_t step = 0; step < steps; ++step) {
            find_emissions(step, row);
            const int64_t last = step % lines;
            for (int64_t place = 0; place < places(); place += 4)
                arrived_.set_four((step + 1) % lines, place,
                                  reaching(arrived_, last, place, -1) * emissions_.four(0, place));
        }
        const Chances all = sum_of(arrived_.four(steps % lines, places() - 2),
                                   arrived_.four(steps % lines, places() - 1), {});
        return std::log(double{all.mantissa[0]}) + all.exponent[0] * std::numbers::ln2;
    }

    // After that. A score's gradient is its probability less the share of the paths that take it.
    void backward(int64_t row, float weight) {
        leaving_.resize(2, places());
        leaving_.set(scores_.length_of(row) % 2, places() - 1, 1, 0);
        through_.resize(1, places());
        for (int64_t step = scores_.length_of(row); step-- > 0;) {
            const double total = find_emissions(step, row);
            for (int64_t place = 0; place < places(); place += 4) {
                const Chances onward = reaching(leaving_, (step + 1) % 2, place, 1);
                through_.set_four(0, place, arrived_.four(step + 1, place) * onward);
                leaving_.set_four(step % 2, place, onward * emissions_.four(0, place));
            }
            for (float &share : shares_) share *= static_cast<float>(weight / total);
            subtract_paths(weight);
            scores_.write_gradient(step, row, shares_);
        }
    }

private:
    int64_t places() const { return std::ssize(classes_); }

    void lay_out(std::span<const int32_t> labels) {
        classes_.assign(2 * labels.size() + 1, blank_);
        skips_.assign(round_up(places(), 4) + 2, -INFINITY);
        for (size_t at = 0; at < labels.size(); ++at) {
            classes_[2 * at + 1] = labels[at];
            if (at != 0 && labels[at] != labels[at - 1]) skips_[2 * at + 1] = 0;
        }
        emissions_.resize(1, places());
        paths_.resize(round_up(places(), 4));
    }

    // A path stays in its place, comes from the next one on this side, or skips a blank.
    Chances reaching(const Lines &lines, int64_t line, int64_t place, int64_t side) const {
        Chances skipping = lines.four(line, place + 2 * side);
        skipping.exponent += four_at(&skips_[place + 1 + side]);
        return sum_of(lines.four(line, place), lines.four(line, place + side), skipping);
    }

    // Leaves the softmax's numerators in shares_, and returns its denominator.
    double find_emissions(int64_t step, int64_t row) {
        const std::span<const float> scores = scores_.at(step, row);
        const float largest = scores_.largest_at(step, row);
        const double total = exponentials(scores, largest, shares_.data());
        const auto scale = static_cast<float>(1 / total);
        for (int64_t place = 0; place < places(); ++place) {
            constexpr float least_exact = 1e-10F;
            const float share = shares_[classes_[place]];
            if (share >= least_exact) {
                emissions_.set(0, place, share * scale, 0);
                continue;
            }
            const double power = (double{scores[classes_[place]]} - largest) * std::numbers::log2e;
            const double whole = std::floor(power);
            const bool is_possible = whole >= -FLT_MAX;
            emissions_.set(0, place,
                           is_possible ? static_cast<float>(std::exp2(power - whole)) * scale : 1,
                           is_possible ? static_cast<float>(whole) : -INFINITY);
        }
        return total;
    }

    void subtract_paths(float weight) {
        Four most = -INFINITY - Four{};
        for (int64_t place = 0; place < places(); place += 4)
            most = larger(most, through_.four(0, place).exponent);
        const float exponent = std::max({most[0], most[1], most[2], most[3]});
        Four totals{};
        for (int64_t place = 0; place < places(); place += 4) {
            const Chances through = through_.four(0, place);
            const Four gap = through.exponent - exponent;
            const Four paths = gap > -60 ? through.mantissa * two_to_whole(gap) : 0;
            put(paths, &paths_[place]);
            totals += paths;
        }
        const float scale = weight / (totals[0] + totals[1] + totals[2] + totals[3]);
        shares_[blank_] -= (totals[0] + totals[2]) * scale;
        for (int64_t place = 1; place < places(); place += 2)
            shares_[classes_[place]] -= paths_[place] * scale;
    }

    ScoreBatch &scores_;
    int32_t blank_;
    std::vector<int32_t> classes_; // of each place
    std::vector<float> skips_;     // 0 where a path may skip into a place, else minus infinity
    Lines emissions_;              // of one step
    Lines arrived_;                // before each step, and after the last
    Lines leaving_;
    Lines through_;
    std::vector<float> paths_;
    std::vector<float> shares_; // for each class
};

// Up to its padding.
std::span<const int32_t> labels_of(std::span<const int32_t> all, int64_t row, int64_t batch) {
    const std::span<const int32_t> own = share_of(all, row, batch);
    return {own.begin(), std::ranges::find_if(own, [](int32_t label) { return label < 0; })};
}

void check_labels(const ScoreBatch &scores, int32_t blank, std::span<const int32_t> labels) {
    const int64_t most = scores.batch != 0 ? std::ssize(labels) / scores.batch : 0;
    if (most * scores.batch != std::ssize(labels))
        fail(RNN_INVALID_ARGUMENT, "label_count is ", labels.size(),
             "; expected a multiple of the batch, ", scores.batch);
    for (int64_t at = 0; most != 0 && at < std::ssize(labels); ++at) {
        if (labels[at] < 0) continue;
        const char *fault = labels[at] == blank                    ? "the blank"
                            : labels[at] >= scores.classes         ? "past the last class"
                            : at % most != 0 && labels[at - 1] < 0 ? "behind the padding"
                                                                   : nullptr;
        if (fault != nullptr)
            fail(RNN_INVALID_ARGUMENT, "label ", at % most, " of row ", at / most, " is ",
                 labels[at], ", which is ", fault);
    }
}

} // namespace

double ctc_loss(ScoreBatch &scores, int32_t blank, std::span<const int32_t> labels,
                std::span<float> gradient) {
    scores.check_class("blank", blank);
    check_labels(scores, blank, labels);
    scores.take_gradient(gradient);
    if (overlap(std::as_bytes(gradient), std::as_bytes(labels)))
        fail(RNN_INVALID_ARGUMENT, "gradient overlaps the labels");
    Aligner aligner(scores, blank);
    double loss = 0;
    for (int64_t row = 0; row < scores.batch; ++row) {
        const std::span<const int32_t> own = labels_of(labels, row, scores.batch);
        const double weight =
            1 / static_cast<double>(scores.batch * std::max<int64_t>(std::ssize(own), 1));
        const double likelihood =
            std::ssize(own) <= scores.length_of(row) ? aligner.forward(row, own) : -HUGE_VAL;
        loss -= weight * likelihood;
        const bool is_possible = likelihood != -HUGE_VAL;
        if (is_possible && scores.wants_gradient())
            aligner.backward(row, static_cast<float>(weight));
        scores.clear_gradient(is_possible ? scores.length_of(row) : 0, row);
    }
    return loss;
}

} // namespace rnnc::decode
