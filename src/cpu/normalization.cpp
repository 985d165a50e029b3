#include "cpu/normalization.hpp"

#include <numeric>

namespace rnnc::cpu {
namespace {

template <class Term>
double mean_of(int64_t count, Term term) {
    constexpr int64_t lanes = 8; // sums of their own, so that the compiler may use vectors
    std::array<double, lanes> sums{};
    const int64_t whole = count / lanes * lanes;
    for (int64_t at = 0; at < whole; at += lanes)
        for (int64_t lane = 0; lane < lanes; ++lane) sums[lane] += term(at + lane);
    for (int64_t at = whole; at < count; ++at) sums[0] += term(at);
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

} // namespace

void normalize(const Normalization &layer, const RowStrides &strides, const float *input,
               float *output, Range positions) {
    const int64_t size = std::ssize(layer.weights);
    for (int64_t position = positions.first; position < positions.last; ++position) {
        const Standardized x(input + position * strides[input_buffer], size, layer.epsilon);
        float *y = output + position * strides[output_buffer];
        for (int64_t at = 0; at < size; ++at)
            y[at] = static_cast<float>(x[at]) * layer.weights[at] + layer.bias[at];
    }
}

void undo_normalize(const Normalization &layer, const RowStrides &strides, const float *input,
                    float *gradient, float *input_gradient, Range positions) {
    const int64_t size = std::ssize(layer.weights);
    for (int64_t position = positions.first; position < positions.last; ++position) {
        const Standardized x(input + position * strides[input_buffer], size, layer.epsilon);
        float *dy = gradient + position * strides[output_buffer];
        float *dx = input_gradient + position * strides[input_buffer];
        const auto weighted = [&](int64_t at) { return dy[at] * layer.weights[at]; };
        const double mean = mean_of(size, weighted);
        const double slope = mean_of(size, [&](int64_t at) { return weighted(at) * x[at]; });
        for (int64_t at = 0; at < size; ++at) {
            dx[at] = static_cast<float>((weighted(at) - mean - slope * x[at]) * x.scale);
            dy[at] *= static_cast<float>(x[at]);
        }
    }
}

void add_rows(const float *rows, int64_t stride, int64_t count, Range units, float *total) {
    constexpr int64_t strip = 64;
    for (int64_t first = units.first; first < units.last; first += strip) {
        const int64_t width = std::min(strip, units.last - first);
        std::array<double, strip> sums{};
        for (int64_t row = 0; row < count; ++row)
            for (int64_t at = 0; at < width; ++at) sums[at] += rows[row * stride + first + at];
        for (int64_t at = 0; at < width; ++at) total[first + at] += static_cast<float>(sums[at]);
    }
}

} // namespace rnnc::cpu
