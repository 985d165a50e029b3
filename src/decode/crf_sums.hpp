// The sums over all of a row's sequences of tags, and each tag's and transition's share of them.
//
// A step is a product of a vector and a matrix of exponentials, in place of an exponential for each
// pair of tags. Where that sum is so small that it may have lost terms, it is taken again from the
// logarithms, so forbidden transitions and extreme scores are as exact as others.
#pragma once

#include "decode/score_batch.hpp"

namespace rnnc::decode {

// The caller's [classes + 2, classes].
struct Transitions {
    // Refuses another count, NaN and plus infinity.
    Transitions(std::span<const float> values, int64_t classes);

    int64_t index_of(int64_t from, int64_t to) const { return from * classes + to; }
    int64_t start_index(int64_t tag) const { return index_of(classes, tag); }
    int64_t end_index(int64_t tag) const { return index_of(classes + 1, tag); }

    std::span<const float> values;
    int64_t classes;
};

class CrfSums {
public:
    CrfSums(ScoreBatch &scores, const Transitions &transitions);

    // The logarithm of the sum, for a row that has steps.
    double forward(int64_t row);
    // These two follow it, if it was finite. They go back from the last step, add each transition's
    // share to `uses`, and return those of a step's tags.
    std::span<const double> last_shares(std::span<double> uses);
    std::span<const double> shares_before(int64_t step, std::span<double> uses);

private:
    // Writes exp(x - the largest) for each, and returns that largest.
    static double weigh(std::span<const double> logarithms, std::span<double> weights);
    // Of the sum over the ways into a tag, term by term, which it leaves in terms_ as shares.
    double exact_arrival(int64_t step, int64_t tag);
    double exact_sum_of_terms();

    std::span<double> line(std::vector<double> &lines, int64_t step) const {
        return std::span(lines).subspan(step * classes_, classes_);
    }

    ScoreBatch &scores_;
    const Transitions &transitions_;
    int64_t classes_;
    std::vector<double> largest_into_; // each tag
    std::vector<double> factors_;      // exp(a transition - that)
    // These have a line for each step, of the sequences that end there in each tag.
    std::vector<double> logarithms_;
    std::vector<double> weights_;
    std::vector<double> arrivals_; // the last step's weights times the factors
    std::vector<double> terms_;
    std::vector<double> shares_;
    std::vector<double> ratios_;
};

} // namespace rnnc::decode
