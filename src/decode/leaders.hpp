// The best few of many candidates, for the beam searches.
#pragma once

#include "decode/vectors.hpp"

#include <algorithm>
#include <cfloat>
#include <vector>

namespace rnnc::decode {

inline constexpr int64_t max_beam_width = 1 << 16;

// A sequence with one more token. The caller says what the two numbers count.
struct Candidate {
    // The order is total, so that ties fall the same way everywhere.
    bool operator<(const Candidate &other) const {
        if (score != other.score) return score > other.score;
        return parent != other.parent ? parent < other.parent : token < other.token;
    }

    double score;
    int64_t parent;
    int32_t token;
};

class Leaders {
public:
    explicit Leaders(int64_t count) : count_(count) {}

    // What is below this will not be taken.
    double bar() const { return std::ssize(heap_) < count_ ? -HUGE_VAL : heap_.front().score; }
    // An impossible one is never taken.
    void offer(const Candidate &candidate) {
        if (candidate.score == -HUGE_VAL) return;
        if (std::ssize(heap_) == count_) {
            if (!(candidate < heap_.front())) return;
            std::pop_heap(heap_.begin(), heap_.end());
            heap_.pop_back();
        }
        heap_.push_back(candidate);
        std::push_heap(heap_.begin(), heap_.end());
    }
    // Offers each token after this parent, at `base` plus its score.
    void offer_each(int64_t parent, double base, std::span<const float> scores) {
        // Rounded down, so that no token which belongs is passed over.
        const auto least_score = [&] {
            const double exact = bar() - base;
            return static_cast<float>(
                std::clamp<double>(exact - std::abs(exact) * 1e-6, -FLT_MAX, FLT_MAX));
        };
        float least = least_score();
        for_each_at_least(scores, least, [&](size_t token) {
            offer({base + scores[token], parent, static_cast<int32_t>(token)});
            least = least_score();
        });
    }
    // From the best on, and valid until the next call. It then starts anew.
    const std::vector<Candidate> &take() {
        std::sort_heap(heap_.begin(), heap_.end());
        taken_.swap(heap_);
        heap_.clear();
        return taken_;
    }

private:
    int64_t count_;
    std::vector<Candidate> heap_; // with the worst in front
    std::vector<Candidate> taken_;
};

} // namespace rnnc::decode
