// A sequence of tags has the sum of its tags' scores and its transitions', and a probability in
// proportion to the exponential of that.
#include "decode/crf_sums.hpp"
#include "decode/labelling.hpp"
#include "decode/vectors.hpp"

#include <algorithm>
#include <optional>

namespace rnnc::decode {
namespace {

// Calls visit(its index) for each transition of a row that has steps.
template <class Visit>
void for_each_transition(const ScoreBatch &scores, const Transitions &transitions,
                         std::span<const int32_t> tags, int64_t row, Visit visit) {
    int64_t last = transitions.classes; // whose row is that for starting
    for (int64_t step = 0; step < scores.length_of(row); ++step) {
        const int32_t tag = tags[scores.index_of(step, row)];
        visit(transitions.index_of(last, tag));
        last = tag;
    }
    visit(transitions.end_index(last));
}

double score_of(ScoreBatch &scores, const Transitions &transitions, std::span<const int32_t> tags,
                int64_t row) {
    double sum = 0;
    for_each_transition(scores, transitions, tags, row,
                        [&](int64_t index) { sum += transitions.values[index]; });
    for (int64_t step = 0; step < scores.length_of(row); ++step)
        sum += scores.at(step, row)[tags[scores.index_of(step, row)]];
    return sum;
}

void check_tags(const ScoreBatch &scores, std::span<const int32_t> tags) {
    scores.check_per_step("tag_count", tags.size());
    for (int64_t row = 0; row < scores.batch && !tags.empty(); ++row)
        for (int64_t step = 0; step < scores.length_of(row); ++step)
            if (const int32_t tag = tags[scores.index_of(step, row)];
                tag < 0 || tag >= scores.classes)
                fail(RNN_INVALID_ARGUMENT, "the tag at step ", step, " of row ", row, " is ", tag,
                     "; expected 0 to ", scores.classes - 1);
}

// The gradient of anything is its share of all the sequences, less how often the right one has it.
void differentiate(ScoreBatch &scores, const Transitions &transitions, CrfSums &sums,
                   std::span<const int32_t> tags, int64_t row, std::span<double> uses) {
    const double weight = 1 / static_cast<double>(scores.batch);
    std::vector<float> gradient(scores.classes);
    std::span<const double> shares = sums.last_shares(uses);
    for (int64_t step = scores.length_of(row); step-- > 0;) {
        const int32_t right = tags[scores.index_of(step, row)];
        for (int32_t tag = 0; tag < scores.classes; ++tag)
            gradient[tag] = static_cast<float>((shares[tag] - (tag == right ? 1 : 0)) * weight);
        if (scores.wants_gradient()) scores.write_gradient(step, row, gradient);
        if (step != 0) shares = sums.shares_before(step, uses);
    }
    for (int64_t tag = 0; tag < scores.classes; ++tag)
        uses[transitions.start_index(tag)] += shares[tag];
    for_each_transition(scores, transitions, tags, row, [&](int64_t index) { uses[index] -= 1; });
}

// Keeps only each tag's best score at each step, which vectors find quickly. The way back then
// looks for one tag's predecessor a step.
class Viterbi {
public:
    Viterbi(ScoreBatch &scores, const Transitions &transitions)
        : scores_(scores), transitions_(transitions), classes_(scores.classes),
          stride_(round_up(classes_, 8)), padded_(classes_ * stride_) {
        for (int64_t from = 0; from < classes_; ++from)
            std::copy_n(&transitions.values[from * classes_], classes_, &padded_[from * stride_]);
    }

    // For a row that has steps. Returns false if every sequence is forbidden.
    bool run(int64_t row, std::span<int32_t> tags) {
        const int64_t steps = scores_.length_of(row);
        best_.resize(steps * stride_);
        std::copy_n(&transitions_.values[transitions_.start_index(0)], classes_, best_.begin());
        for (int64_t step = 0; step < steps; ++step) {
            const std::span<float> best(&best_[step * stride_], classes_);
            if (step != 0) arrive(best.data() - stride_, best.data());
            const std::span<const float> scores = scores_.at(step, row);
            const float shift = scores_.largest_at(step, row);
            for (int64_t tag = 0; tag < classes_; ++tag) best[tag] += scores[tag] - shift;
            // Near 0 the sums keep their digits, however long the row is.
            const float largest = largest_of(best);
            if (largest == -INFINITY) return false;
            for (float &score : best) score -= largest;
        }
        int32_t tag = best_before(steps, transitions_.end_index(0), 1);
        for (int64_t step = steps; step-- > 0 && tag >= 0;) {
            tags[scores_.index_of(step, row)] = tag;
            if (step != 0) tag = best_before(step, tag, classes_);
        }
        return tag >= 0;
    }

private:
    void arrive(const float *last, float *next) const {
        for (int64_t to = 0; to < stride_; to += 8) {
            Four low = -INFINITY - Four{};
            Four high = low;
            for (int64_t from = 0; from < classes_; ++from) {
                low = larger(low, four_at(&padded_[from * stride_ + to]) + last[from]);
                high = larger(high, four_at(&padded_[from * stride_ + to + 4]) + last[from]);
            }
            put(low, next + to);
            put(high, next + to + 4);
        }
    }

    // The best tag of the step before, where the transitions from each lie so; or -1.
    int32_t best_before(int64_t step, int64_t first, int64_t stride) const {
        int32_t best = -1;
        float most = -INFINITY;
        for (int32_t from = 0; from < classes_; ++from) {
            const float score =
                best_[(step - 1) * stride_ + from] + transitions_.values[first + from * stride];
            best = score > most ? from : best;
            most = std::max(most, score);
        }
        return best;
    }

    ScoreBatch &scores_;
    const Transitions &transitions_;
    int64_t classes_;
    int64_t stride_;
    std::vector<float> padded_;
    std::vector<float> best_;
};

} // namespace

double crf_loss(ScoreBatch &scores, std::span<const float> transition_values,
                std::span<const int32_t> tags, std::span<float> gradient,
                std::span<float> transition_gradient) {
    const Transitions transitions(transition_values, scores.classes);
    check_tags(scores, tags);
    scores.take_gradient(gradient);
    if (!transition_gradient.empty() && transition_gradient.size() != transition_values.size())
        fail(RNN_INVALID_ARGUMENT, "transition_gradient_count is ", transition_gradient.size(),
             "; expected ", transition_values.size());
    scores.check_apart("transition_gradient", std::as_bytes(transition_gradient));
    for (const auto other : {std::as_bytes(tags), std::as_bytes(transition_values),
                             std::as_bytes(transition_gradient)})
        if (overlap(std::as_bytes(gradient), other))
            fail(RNN_INVALID_ARGUMENT, "gradient overlaps an array other than the scores");

    CrfSums sums(scores, transitions);
    std::vector<double> uses(transition_values.size());
    const auto rows = static_cast<double>(std::max<int64_t>(scores.batch, 1));
    double loss = 0;
    for (int64_t row = 0; row < scores.batch; ++row) {
        const double score =
            scores.length_of(row) != 0 ? score_of(scores, transitions, tags, row) : 0;
        const bool counts = scores.length_of(row) != 0 && score != -HUGE_VAL;
        loss += (counts ? sums.forward(row) : 0) - score;
        if (counts && !(gradient.empty() && transition_gradient.empty()))
            differentiate(scores, transitions, sums, tags, row, uses);
        scores.clear_gradient(counts ? scores.length_of(row) : 0, row);
    }
    for (size_t at = 0; at < transition_gradient.size(); ++at)
        transition_gradient[at] = static_cast<float>(uses[at] / rows);
    return loss / rows;
}

void crf_decode(ScoreBatch &scores, std::span<const float> transition_values,
                std::span<int32_t> tags, std::span<float> log_probabilities) {
    const Transitions transitions(transition_values, scores.classes);
    scores.check_per_step("tag_count", tags.size());
    scores.check_apart("tags", std::as_bytes(tags));
    scores.check_log_probabilities(log_probabilities);
    if (overlap(std::as_bytes(tags), std::as_bytes(transition_values)) ||
        overlap(std::as_bytes(log_probabilities), std::as_bytes(transition_values)))
        fail(RNN_INVALID_ARGUMENT, "a result overlaps the transitions");
    std::ranges::fill(tags, -1);
    Viterbi viterbi(scores, transitions);
    std::optional<CrfSums> sums;
    if (!log_probabilities.empty()) sums.emplace(scores, transitions);
    for (int64_t row = 0; row < scores.batch; ++row) {
        const bool is_empty = scores.length_of(row) == 0;
        const bool is_found = !is_empty && viterbi.run(row, tags);
        if (sums)
            log_probabilities[row] =
                is_found   ? static_cast<float>(score_of(scores, transitions, tags, row) -
                                              sums->forward(row))
                : is_empty ? 0
                           : -INFINITY;
    }
}

} // namespace rnnc::decode
