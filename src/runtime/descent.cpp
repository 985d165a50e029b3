#include "runtime/descent.hpp"

#include "base/number_formats.hpp"

#include <numeric>

namespace rnnc {
namespace {

template <bool is_adaptive>
void descend_row(const Descent step, int64_t count, const float *__restrict gradient,
                 float *__restrict weights, float *__restrict first, float *__restrict second) {
    for (int64_t at = 0; at < count; ++at) {
        const float slope = step.gradient_scale * gradient[at] + step.coupled_decay * weights[at];
        first[at] = step.first_decay * first[at] + step.first_gain * slope;
        float move = first[at];
        if (is_adaptive) {
            second[at] = step.second_decay * second[at] + step.second_gain * slope * slope;
            move /= step.root_scale * std::sqrt(second[at]) + step.epsilon;
        }
        weights[at] = step.kept * weights[at] - step.rate * move;
    }
}

float largest_of(float so_far, std::span<const float> values) {
    const float largest = largest_magnitude(values);
    return std::isnan(largest) ? INFINITY : std::max(so_far, largest);
}

} // namespace

double sum_of_squares(std::span<const float> values) {
    const int64_t count = std::ssize(values);
    constexpr int64_t lanes = 8; // sums of their own, so that the compiler may use vectors
    std::array<double, lanes> sums{};
    const int64_t whole = count / lanes * lanes;
    for (int64_t at = 0; at < whole; at += lanes)
        for (int64_t lane = 0; lane < lanes; ++lane)
            sums[lane] += double{values[at + lane]} * values[at + lane];
    for (int64_t at = whole; at < count; ++at) sums[0] += double{values[at]} * values[at];
    return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void take_step(const Descent &step, std::span<float> weights, const float *gradient, float *first,
               float *second) {
    (step.is_adaptive ? descend_row<true> : descend_row<false>)(step, std::ssize(weights), gradient,
                                                                weights.data(), first, second);
}

void try_step(const Descent &step, std::span<const float> weights, const float *gradient,
              const float *first, const float *second, StepOutcome &outcome) {
    constexpr size_t piece = 256;
    for (size_t done = 0; done < weights.size(); done += piece) {
        const size_t count = std::min(piece, weights.size() - done);
        std::array<std::array<float, piece>, 3> copies; // NOLINT(*-member-init): only those in use
        auto &[own, moves, squares] = copies;
        std::copy_n(&weights[done], count, own.begin());
        std::copy_n(first + done, count, moves.begin());
        if (step.is_adaptive) std::copy_n(second + done, count, squares.begin());
        take_step(step, {own.data(), count}, gradient + done, moves.data(), squares.data());
        for (size_t at = 0; step.is_adaptive && at < count; ++at)
            moves[at] /= std::sqrt(squares[at]) + step.epsilon;
        outcome = {largest_of(outcome.weight, {own.data(), count}),
                   largest_of(outcome.move, {moves.data(), count})};
    }
}

} // namespace rnnc
