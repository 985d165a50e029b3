#include "cpu/training/timeline.hpp"

#include "cpu/kernel.hpp"

namespace rnnc::cpu {
namespace {

// A record that keeps states only between segments then holds an eighth of them at most.
constexpr int64_t least_segment_steps = 8;

} // namespace

Timeline::Timeline(std::span<const int32_t> sorted_lengths) {
    int64_t rows = std::ssize(sorted_lengths);
    if (rows != 0) starts_.reserve(sorted_lengths.front() + int64_t{1});
    while (true) {
        while (rows > 0 && sorted_lengths[rows - 1] <= steps()) --rows;
        if (rows == 0) break;
        starts_.push_back(positions() + rows);
    }

    for (int64_t first = 0, last = 0; first < steps(); first = last) {
        const int64_t left = positions() - starts_[first];
        const int64_t size = divide_up(left, divide_up(left, best_sweep_depth));
        last = std::ranges::lower_bound(starts_, starts_[first] + size) - starts_.begin();
        last = std::min(std::max(last, first + least_segment_steps), steps());
        segments_.push_back({{first, last}, {starts_[first], starts_[last]}, checkpoint_rows_});
        largest_segment_ = std::max(largest_segment_, segments_.back().positions.size());
        checkpoint_rows_ += rows_at(first);
    }
}

int64_t Timeline::most_in_a_segment(int64_t steps, int64_t batch) {
    return std::min(steps * batch, std::max(least_segment_steps * batch, best_sweep_depth + batch));
}

Range Timeline::share_of_rows(const Segment &segment, int64_t part, int64_t parts) const {
    const int64_t rows = rows_at(segment.steps.first);
    if (parts == 1 || segment.positions.size() == rows * segment.steps.size())
        return share_of(rows, part, parts);
    const auto first_row_from = [&](int64_t positions) {
        int64_t row = 0;
        for (int64_t end = segment.steps.last; positions > 0; ++row) {
            while (rows_at(end - 1) <= row) --end;
            positions -= end - segment.steps.first;
        }
        return row;
    };
    const Range share = share_of(segment.positions.size(), part, parts);
    return {first_row_from(share.first), first_row_from(share.last)};
}

} // namespace rnnc::cpu
