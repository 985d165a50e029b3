// Exporters spell layer normalization out in many ways. In place of a pattern for each, a value on
// the way is kept as a polynomial in a row's number x and three statistics of that row, with a
// factor for each unit. It becomes a layer once it has that layer's form.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <vector>

namespace rnnc::chain {

// One for each unit, or one for all.
using Factors = std::vector<double>;

class Formula {
public:
    static Formula variable();
    static Formula constant(const Factors &values);

    Formula operator+(const Formula &other) const;
    Formula operator-(const Formula &other) const { return *this + other * constant({-1}); }
    Formula operator*(const Formula &other) const;
    // These three refuse what would not be such a polynomial.
    Formula operator/(const Formula &other) const;
    Formula mean() const;
    Formula root() const;

    // x, normalized first if there is an epsilon, times `scale`, plus `shift`.
    struct Affine {
        Factors scale;
        Factors shift;
        std::optional<double> epsilon;
    };
    std::optional<Affine> as_affine() const;
    bool is_variable() const { return terms_ == variable().terms_; }
    bool is_variance() const;
    // Empty unless it is one number for all units.
    std::optional<double> as_number() const;
    int term_count() const { return static_cast<int>(terms_.size()); }

private:
    struct Powers {
        int x = 0;
        int mean = 0;
        int mean_square = 0;
        int deviation = 0; // sqrt(variance + epsilon)

        auto operator<=>(const Powers &) const = default;
    };

    void add_term(Powers powers, const Factors &factors);
    Factors factors_of(Powers powers) const;
    Formula without_terms(const Formula &other) const;

    std::map<Powers, Factors> terms_; // none is all zeros
    double epsilon_ = 0;              // 0 until there is a deviation
};

} // namespace rnnc::chain
