// The part of Runner that works on whole rows. That needs no product, so it is mostly plain code.
#include "cpu/runner.hpp"
#include "cpu/softmax.hpp"
#include "runtime/losses.hpp"

#include <cmath>
#include <numeric>

namespace rnnc::cpu {
namespace {

template <class Addend>
double mean_of(int64_t count, Addend addend) {
    constexpr int64_t lanes = 8; // sums of their own, so that the compiler may use vectors
    std::array<double, lanes> sums{};
    const int64_t whole = count / lanes * lanes;
    for (int64_t at = 0; at < whole; at += lanes)
        for (int64_t lane = 0; lane < lanes; ++lane) sums[lane] += addend(at + lane);
    for (int64_t at = whole; at < count; ++at) sums[0] += addend(at);
    return std::accumulate(sums.begin(), sums.end(), 0.0) / static_cast<double>(count);
}

// In doubles, so that neither a large offset nor a large square spoils a row.
class Standardized {
public:
    Standardized(const float *row, int64_t size, float epsilon)
        : row_(row), mean_(mean_of(size, [&](int64_t at) { return row[at]; })) {
        const auto square = [&](int64_t at) { return (row[at] - mean_) * (row[at] - mean_); };
        scale = 1 / std::sqrt(mean_of(size, square) + epsilon);
    }

    double operator[](int64_t at) const { return (row_[at] - mean_) * scale; }

    double scale;

private:
    const float *row_;
    double mean_;
};

void normalize(const Standardized &x, const float *weights, const float *bias, std::span<float> y) {
    for (int64_t at = 0; at < std::ssize(y); ++at)
        y[at] = static_cast<float>(x[at]) * weights[at] + bias[at];
}

void take_back_normalization(const Standardized &x, const float *weights, float *dy,
                             std::span<float> dx) {
    const int64_t size = std::ssize(dx);
    const auto weighted = [&](int64_t at) { return dy[at] * weights[at]; };
    const double mean = mean_of(size, weighted);
    const double slope = mean_of(size, [&](int64_t at) { return weighted(at) * x[at]; });
    for (int64_t at = 0; at < size; ++at) {
        dx[at] = static_cast<float>((weighted(at) - mean - slope * x[at]) * x.scale);
        dy[at] *= static_cast<float>(x[at]);
    }
}

// The same on a layer's output and on its gradient, since it only multiplies.
void drop_out(const Dropout &dropout, uint64_t key, int64_t first_unit, std::span<float> row) {
    const uint64_t threshold = dropout.threshold();
    const std::array factors{dropout.scale(), 0.0F};
    for (int64_t unit = 0; unit < std::ssize(row); ++unit)
        row[unit] *= factors[random_bits(key, first_unit + unit) >> 32 < threshold];
}

} // namespace

void Runner::run_row_function(const RowFunction &function, int layer,
                              const Positions &positions) const {
    const Columns from = columns_of(function.from);
    const Columns to = columns_of(function.to);
    const Columns saved = function.saved.exists() ? columns_of(function.saved) : from;
    const auto vector = [&](std::optional<int> entry, const std::vector<float> &neutral) {
        return entry ? program_.weights.values_of(*entry).data() : neutral.data();
    };
    const float *weights = vector(function.weights, program_.ones);
    const float *bias = vector(function.bias, program_.zeros);
    const auto softmax = [&] { return Softmax(*program_.exponentials, program_.lanes); };
    positions.for_each(team_.share(positions.count), [&](int64_t at, int64_t step, int64_t row) {
        const std::span<float> result(to[at], to.width);
        switch (function.kind) {
            using Kind = RowFunction::Kind;
        case Kind::softmax: return softmax().apply(result);
        case Kind::softmax_gradient: return take_back_softmax(result, saved[at]);
        case Kind::log_softmax: return softmax().apply_logarithm(result);
        case Kind::log_softmax_gradient: return softmax().take_back_logarithm(result, saved[at]);
        case Kind::normalize:
            return normalize({from[at], to.width, function.epsilon}, weights, bias, result);
        case Kind::normalize_gradient:
            return take_back_normalization({saved[at], to.width, function.epsilon}, weights,
                                           from[at], result);
        case Kind::drop_out:
            return drop_out(job_.dropout,
                            job_.dropout.key_of_row(layer, step, positions.group.caller_row(row)),
                            function.first_unit, result);
        case Kind::sum:
            result[0] =
                (function.adds ? result[0] : 0) + std::reduce(from[at], from[at] + from.width);
        }
    });
}

} // namespace rnnc::cpu
