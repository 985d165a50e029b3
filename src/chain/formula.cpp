#include "chain/formula.hpp"

#include "graph/value.hpp"

#include <algorithm>
#include <cmath>

namespace rnnc::chain {
namespace {

[[noreturn]] void refuse_formula() {
    graph::refuse("it computes neither a scale and shift nor a part of a layer normalization");
}

template <class Combine>
Factors combined(const Factors &left, const Factors &right, Combine combine) {
    Factors result(std::max(left.size(), right.size()));
    for (size_t unit = 0; unit < result.size(); ++unit)
        result[unit] = combine(left[unit % left.size()], right[unit % right.size()]);
    return result;
}

Factors negated(const Factors &factors) { return combined(factors, {-1}, std::multiplies()); }

} // namespace

Formula Formula::variable() {
    Formula result;
    result.add_term({.x = 1}, {1});
    return result;
}

Formula Formula::constant(const Factors &values) {
    Formula result;
    result.add_term({}, values);
    return result;
}

void Formula::add_term(Powers powers, const Factors &factors) {
    constexpr size_t most_terms = 6;
    if (std::max({powers.x, powers.mean, powers.mean_square, std::abs(powers.deviation)}) > 2)
        refuse_formula();
    Factors sum = combined(factors_of(powers), factors, std::plus());
    if (!std::ranges::all_of(sum, [](double factor) { return std::isfinite(factor); }))
        graph::refuse("it computes with an infinity or a NaN");
    if (std::ranges::count(sum, sum.front()) == std::ssize(sum)) sum.resize(1);
    if (sum == Factors{0})
        terms_.erase(powers);
    else
        terms_[powers] = std::move(sum);
    if (terms_.size() > most_terms) refuse_formula();
}

Factors Formula::factors_of(Powers powers) const {
    const auto found = terms_.find(powers);
    return found != terms_.end() ? found->second : Factors{0};
}

Formula Formula::without_terms(const Formula &other) const {
    if (epsilon_ != 0 && other.epsilon_ != 0 && epsilon_ != other.epsilon_) refuse_formula();
    Formula result;
    result.epsilon_ = std::max(epsilon_, other.epsilon_);
    return result;
}

Formula Formula::operator+(const Formula &other) const {
    Formula result = without_terms(other);
    result.terms_ = terms_;
    for (const auto &[powers, factors] : other.terms_) result.add_term(powers, factors);
    return result;
}

Formula Formula::operator*(const Formula &other) const {
    Formula result = without_terms(other);
    for (const auto &[left, left_factors] : terms_)
        for (const auto &[right, right_factors] : other.terms_)
            result.add_term({left.x + right.x, left.mean + right.mean,
                             left.mean_square + right.mean_square,
                             left.deviation + right.deviation},
                            combined(left_factors, right_factors, std::multiplies()));
    return result;
}

Formula Formula::mean() const {
    Formula result = without_terms(*this);
    for (const auto &[powers, factors] : terms_) {
        if (factors.size() != 1) refuse_formula();
        result.add_term({0, powers.mean + (powers.x == 1 ? 1 : 0),
                         powers.mean_square + (powers.x == 2 ? 1 : 0), powers.deviation},
                        factors);
    }
    return result;
}

bool Formula::is_variance() const {
    const Factors scale = factors_of({.mean_square = 1});
    return terms_.size() == 2 && scale.size() == 1 && scale.front() > 0 &&
           factors_of({.mean = 2}) == negated(scale);
}

// sqrt(a variance + b) is sqrt(a) deviations, whose epsilon is b / a.
Formula Formula::root() const {
    const Factors added = factors_of({});
    Formula variance = *this;
    variance.terms_.erase(Powers{});
    if (!variance.is_variance() || added.size() != 1 || added.front() <= 0) refuse_formula();
    const double scale = factors_of({.mean_square = 1}).front();
    Formula result;
    result.epsilon_ = added.front() / scale;
    result.add_term({.deviation = 1}, {std::sqrt(scale)});
    return result;
}

Formula Formula::operator/(const Formula &other) const {
    if (other.terms_.size() != 1) refuse_formula();
    const auto &[below, divisors] = *other.terms_.begin();
    if (below != Powers{.deviation = below.deviation}) refuse_formula();
    Formula result = without_terms(other);
    for (const auto &[powers, factors] : terms_)
        result.add_term(
            {powers.x, powers.mean, powers.mean_square, powers.deviation - below.deviation},
            combined(factors, divisors, std::divides()));
    return result;
}

std::optional<double> Formula::as_number() const {
    const Factors own = factors_of({});
    if (terms_.size() != terms_.count({}) || own.size() != 1) return std::nullopt;
    return own.front();
}

std::optional<Formula::Affine> Formula::as_affine() const {
    const size_t others = terms_.size() - terms_.count({});
    if (others == 1 && terms_.contains({.x = 1}))
        return Affine{factors_of({.x = 1}), factors_of({}), std::nullopt};
    const Factors scale = factors_of({.x = 1, .deviation = -1});
    if (others == 2 && scale != Factors{0} &&
        factors_of({.mean = 1, .deviation = -1}) == negated(scale))
        return Affine{scale, factors_of({}), epsilon_};
    return std::nullopt;
}

} // namespace rnnc::chain
