// The caller's array of scores, as CTC and CRF see it: checked, and as scores even where it holds
// probabilities.
#pragma once

#include "base/sizes.hpp"
#include "os/float_mode.hpp"

#include <vector>

namespace rnnc::decode {

class ScoreBatch {
public:
    ScoreBatch(int64_t steps, int64_t batch, int64_t classes, std::span<const float> values,
               std::span<const int32_t> lengths, int32_t flags);

    int64_t length_of(int64_t row) const { return lengths_.empty() ? steps : lengths_[row]; }
    // Where a step of a row lies in an array of the caller's layout.
    int64_t index_of(int64_t step, int64_t row) const {
        return batch_first_ ? row * steps + step : step * batch + row;
    }
    // Valid until the next call. None is NaN, and the largest is finite.
    std::span<const float> at(int64_t step, int64_t row);
    float largest_at(int64_t step, int64_t row) const { return largest_[index_of(step, row)]; }

    // Refuses an array that is not [steps, batch] or [batch], or that overlaps what is read.
    void check_per_step(const char *name, size_t count) const;
    void check_log_probabilities(std::span<const float> log_probabilities) const;
    void check_apart(const char *name, std::span<const std::byte> written) const;
    void check_class(const char *name, int32_t value) const;

    // The caller's array for it, which may be empty, or the scores. So once a step's gradient has
    // been written, its scores are not read again.
    void take_gradient(std::span<float> gradient);
    bool wants_gradient() const { return !gradient_.empty(); }
    void write_gradient(int64_t step, int64_t row, std::span<const float> of_scores);
    void clear_gradient(int64_t first_step, int64_t row);

    const int64_t steps;
    const int64_t batch;
    const int64_t classes;

private:
    void check_step(int64_t step, int64_t row);

    FloatMode mode_;
    std::span<const float> values_;
    std::span<const int32_t> lengths_;
    bool batch_first_;
    bool are_probabilities_;
    std::vector<float> largest_;
    std::vector<float> logarithms_;
    std::span<float> gradient_;
};

} // namespace rnnc::decode
