#include "decode/crf_sums.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rnnc::decode {
namespace {

// Beside a sum of this size, the terms that have underflowed do not count.
constexpr double least_exact = 1e-200;

} // namespace

Transitions::Transitions(std::span<const float> values, int64_t classes)
    : values(values), classes(classes) {
    if (std::ssize(values) != (classes + 2) * classes)
        fail(RNN_INVALID_ARGUMENT, "transition_count is ", values.size(), "; expected ",
             (classes + 2) * classes, ", for a row from each of ", classes,
             " tags, one for starting and one for ending");
    for (size_t at = 0; at < values.size(); ++at)
        if (!(values[at] < INFINITY)) fail(RNN_NOT_FINITE, "transitions[", at, "] is ", values[at]);
}

CrfSums::CrfSums(ScoreBatch &scores, const Transitions &transitions)
    : scores_(scores), transitions_(transitions), classes_(scores.classes), largest_into_(classes_),
      factors_(classes_ * classes_), terms_(classes_), shares_(classes_), ratios_(classes_) {
    for (int64_t to = 0; to < classes_; ++to) {
        for (int64_t from = 0; from < classes_; ++from)
            terms_[from] = transitions.values[transitions.index_of(from, to)];
        largest_into_[to] = weigh(terms_, terms_);
        for (int64_t from = 0; from < classes_; ++from)
            factors_[transitions.index_of(from, to)] = terms_[from];
    }
}

double CrfSums::weigh(std::span<const double> logarithms, std::span<double> weights) {
    const double largest = std::ranges::max(logarithms);
    for (size_t at = 0; at < weights.size(); ++at)
        weights[at] = largest != -HUGE_VAL ? std::exp(logarithms[at] - largest) : 0;
    return largest;
}

double CrfSums::exact_sum_of_terms() {
    const double largest = weigh(terms_, terms_);
    if (largest == -HUGE_VAL) return largest;
    double total = 0;
    for (const double term : terms_) total += term;
    for (double &term : terms_) term /= total;
    return largest + std::log(total);
}

double CrfSums::exact_arrival(int64_t step, int64_t tag) {
    for (int64_t from = 0; from < classes_; ++from)
        terms_[from] = line(logarithms_, step - 1)[from] +
                       transitions_.values[transitions_.index_of(from, tag)];
    return exact_sum_of_terms();
}

double CrfSums::forward(int64_t row) {
    const int64_t steps = scores_.length_of(row);
    for (std::vector<double> *lines : {&logarithms_, &weights_, &arrivals_})
        lines->assign(steps * classes_, 0);
    for (int64_t tag = 0; tag < classes_; ++tag)
        logarithms_[tag] = transitions_.values[transitions_.start_index(tag)];
    for (int64_t step = 0; step < steps; ++step) {
        const std::span<double> own = line(logarithms_, step);
        if (step != 0) {
            const std::span<double> weights = line(weights_, step - 1);
            const double largest = weigh(line(logarithms_, step - 1), weights);
            double *__restrict arrivals = line(arrivals_, step).data();
            for (int64_t from = 0; from < classes_; ++from) {
                const double weight = weights[from];
                const double *factors = &factors_[from * classes_];
                for (int64_t to = 0; to < classes_; ++to) arrivals[to] += weight * factors[to];
            }
            for (int64_t tag = 0; tag < classes_; ++tag)
                own[tag] = arrivals[tag] >= least_exact
                               ? largest + largest_into_[tag] + std::log(arrivals[tag])
                               : exact_arrival(step, tag);
        }
        const std::span<const float> scores = scores_.at(step, row);
        for (int64_t tag = 0; tag < classes_; ++tag) own[tag] += scores[tag];
    }
    for (int64_t tag = 0; tag < classes_; ++tag)
        terms_[tag] =
            line(logarithms_, steps - 1)[tag] + transitions_.values[transitions_.end_index(tag)];
    return exact_sum_of_terms();
}

std::span<const double> CrfSums::last_shares(std::span<double> uses) {
    shares_ = terms_;
    for (int64_t tag = 0; tag < classes_; ++tag) uses[transitions_.end_index(tag)] += shares_[tag];
    return shares_;
}

std::span<const double> CrfSums::shares_before(int64_t step, std::span<double> uses) {
    const std::span<const double> arrivals = line(arrivals_, step);
    std::vector<double> exact; // seldom needed
    for (int64_t tag = 0; tag < classes_; ++tag) {
        const bool is_small = arrivals[tag] < least_exact;
        ratios_[tag] = is_small ? 0 : shares_[tag] / arrivals[tag];
        if (!is_small || shares_[tag] == 0) continue;
        exact_arrival(step, tag);
        exact.resize(classes_);
        for (int64_t from = 0; from < classes_; ++from) {
            exact[from] += shares_[tag] * terms_[from];
            uses[transitions_.index_of(from, tag)] += shares_[tag] * terms_[from];
        }
    }
    for (int64_t from = 0; from < classes_; ++from) {
        const double weight = line(weights_, step - 1)[from];
        const double *factors = &factors_[from * classes_];
        double *__restrict own_uses = &uses[from * classes_];
        double *__restrict terms = terms_.data();
        for (int64_t to = 0; to < classes_; ++to)
            own_uses[to] += terms[to] = weight * factors[to] * ratios_[to];
        shares_[from] = std::reduce(terms_.begin(), terms_.end(), exact.empty() ? 0 : exact[from]);
    }
    return shares_;
}

} // namespace rnnc::decode
