#include "decode/sampler.hpp"

#include "base/random.hpp"
#include "base/sizes.hpp"
#include "decode/vectors.hpp"

#include <cfloat>
#include <utility>

namespace rnnc::decode {
namespace {

// A scaled score that is so far below the largest has a weight of 0.
constexpr float widest_gap = 88;

// A bar that `count` of the values reach, or up to `slack` more, and any that tie with the last. It
// is `low` if fewer reach that. The search starts at a guess, and strides out until it can bisect.
float bar_for(std::span<const float> values, size_t count, size_t slack, float low, float guess) {
    const auto count_at_least = passes().count_at_least;
    float high = FLT_MAX;
    float stride = 0.25F;
    for (float bar = guess > low ? guess : low + stride; true; stride *= 2) {
        const size_t reaching = count_at_least(values.data(), values.size(), bar);
        if (reaching - count <= slack) return bar;
        low = reaching > count ? bar : low;
        high = reaching > count ? high : bar;
        const float middle = low / 2 + high / 2;
        if (middle <= low || middle >= high) return low;
        bar = std::clamp(middle, bar - stride, bar + stride);
    }
}

} // namespace

void Sampler::set(double temperature, int64_t top_k, double top_p, uint64_t seed) {
    // Beyond these, the weights would round to be equal, or the scale to be infinite.
    constexpr double most_temperature = 1000;
    constexpr double least_temperature = 1e-30;
    if (!is_within(temperature, 0, most_temperature))
        fail(RNN_INVALID_ARGUMENT, "temperature is ", temperature, "; expected 0 to 1000");
    check_size("top_k", top_k, 0, INT64_MAX);
    if (!is_within(top_p, DBL_MIN, 1))
        fail(RNN_INVALID_ARGUMENT, "top_p is ", top_p, "; expected more than 0, and at most 1");
    scale_ = temperature < least_temperature ? INFINITY : static_cast<float>(1 / temperature);
    top_k_ = top_k;
    top_p_ = top_p;
    seed_ = seed;
    draws_ = 0;
}

void Sampler::reserve(int64_t classes) {
    kept_tokens_.resize(classes + 1);
    weights_.resize(classes + 1);
    maxima_.resize(divide_up(classes, 2));
    columns_.resize(maxima_.size() + 1);
    block_sums_.resize(divide_up(classes, block_size));
}

int64_t Sampler::bytes() const {
    return 4 * (2 * std::ssize(weights_) + 2 * std::ssize(maxima_) + std::ssize(block_sums_));
}

// Each loop writes in any case and then counts, since a branch on a score would be a wrong guess.
std::span<const float> Sampler::keep_likeliest(std::span<const float> scores, float largest) {
    const auto top_k = static_cast<size_t>(top_k_);
    float bar = std::max(largest - widest_gap / scale_, -FLT_MAX);
    size_t count = 0;
    const auto offer = [&](size_t token, float score) {
        kept_tokens_[count] = static_cast<int32_t>(token);
        weights_[count] = score;
        count += score >= bar ? 1 : 0;
    };
    // Laid out as a table, the scores that matter lie in the top_k columns with the largest maxima.
    // So many rows balance the search for those with the look into them.
    const auto rows = static_cast<int64_t>(
        std::sqrt(static_cast<float>(scores.size()) / static_cast<float>(top_k)));
    if (rows < 3) {
        bar = bar_for(scores, top_k, 0, bar, largest - last_gap_);
        last_gap_ = largest - bar;
        for (size_t token = 0; token < scores.size(); ++token) offer(token, scores[token]);
        return std::span(weights_).first(count);
    }
    const std::span maxima = std::span(maxima_).first(divide_up(std::ssize(scores), rows));
    const size_t width = maxima.size();
    std::copy_n(scores.begin(), width, maxima.begin());
    for (size_t first = width; first < scores.size(); first += width)
        passes().raise(&scores[first], std::min(width, scores.size() - first), maxima.data());
    bar = bar_for(maxima, top_k, top_k / 4, bar, largest - last_gap_);
    last_gap_ = largest - bar;
    size_t column_count = 0;
    for (size_t column = 0; column < width; ++column) {
        columns_[column_count] = static_cast<int32_t>(column);
        column_count += maxima[column] >= bar ? 1 : 0;
    }
    for (size_t first = 0; first < scores.size(); first += width)
        for (const int32_t column : std::span(columns_).first(column_count))
            if (first + column < scores.size()) offer(first + column, scores[first + column]);

    const size_t offered = std::exchange(count, 0);
    bar = bar_for(std::span(weights_).first(offered), top_k, 0, bar, bar);
    for (size_t at = 0; at < offered; ++at) offer(kept_tokens_[at], weights_[at]);
    return std::span(weights_).first(count);
}

size_t Sampler::locate(std::span<const float> weights, double place) const {
    // Rounding may leave the place past the end, which then belongs to the last that has a share.
    const auto search = [&place](std::span<const float> shares) {
        size_t at = 0;
        for (; at + 1 < shares.size() && place >= shares[at]; ++at) place -= shares[at];
        for (; shares[at] == 0; place = INFINITY) --at;
        return at;
    };
    const size_t block =
        search(std::span(block_sums_).first(divide_up(std::ssize(weights), block_size)));
    const size_t first = block * block_size;
    return first + search(weights.subspan(first, std::min(block_size, weights.size() - first)));
}

int32_t Sampler::draw(std::span<const float> scores, float largest) {
    const uint64_t key = random_key(seed_, draws_++);
    if (std::isinf(scale_)) return index_of(scores, largest);
    const bool keeps_some = top_k_ != 0 && top_k_ < std::ssize(scores);
    if (keeps_some) scores = keep_likeliest(scores, largest);
    const std::span weights = std::span(weights_).first(scores.size());
    double total = passes().weigh(scores.data(), scores.size(), largest, scale_, weights.data(),
                                  block_sums_.data());
    const double nucleus = top_p_ * total;
    // A token is in the nucleus if those that are likelier do not fill it. One that is not rules
    // out all that are no likelier, and the draw is made again among the rest.
    for (uint64_t attempt = 0;; ++attempt) {
        const size_t at = locate(weights, random_fraction(key, attempt) * total);
        if (top_p_ != 1)
            total = passes().keep_above(weights.data(), weights.size(), weights[at],
                                        block_sums_.data());
        if (top_p_ == 1 || total < nucleus)
            return keeps_some ? kept_tokens_[at] : static_cast<int32_t>(at);
    }
}

} // namespace rnnc::decode
