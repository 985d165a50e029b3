// Draws a token from a step's scores. This follows every step of the model, so it sorts nothing: a
// sort of a small vocabulary would take a fifth as long as the step.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace rnnc::decode {

class Sampler {
public:
    void set(double temperature, int64_t top_k, double top_p, uint64_t seed);
    void reserve(int64_t classes);
    // The largest score is finite.
    int32_t draw(std::span<const float> scores, float largest);

    int64_t bytes() const;

private:
    // Copies the top_k largest, and any that tie with the last, into weights_ and kept_tokens_.
    std::span<const float> keep_likeliest(std::span<const float> scores, float largest);
    // The index in whose share of the weights' sum this lies.
    size_t locate(std::span<const float> weights, double place) const;

    float scale_ = 1; // of the scores; infinite for a temperature of 0
    int64_t top_k_ = 0;
    double top_p_ = 1;
    uint64_t seed_ = 0;
    uint64_t draws_ = 0;
    float last_gap_ = 0; // from the largest score down to the top_k-th; only a guess for the next

    std::vector<int32_t> kept_tokens_;
    std::vector<float> weights_;
    std::vector<float> block_sums_;
    std::vector<float> maxima_;
    std::vector<int32_t> columns_;
};

} // namespace rnnc::decode
