// The positions of a call: the valid steps of its rows, step after step, with the rows sorted from
// long to short. They follow from the call alone, and so does the order of every sum over them.
#pragma once

#include "base/sizes.hpp"

#include <algorithm>
#include <span>
#include <vector>

namespace rnnc::cpu {

// Backward takes a segment's steps, and then the products over its positions while they are near.
struct Segment {
    Range steps;
    Range positions;
    int64_t checkpoint_row; // the rows at the first steps of all the segments before it
};

class Timeline {
public:
    explicit Timeline(std::span<const int32_t> sorted_lengths);

    int64_t steps() const { return std::ssize(starts_) - 1; }
    int64_t positions() const { return starts_.back(); }
    int64_t start_of(int64_t step) const { return starts_[step]; }
    int64_t rows_at(int64_t step) const {
        return step < steps() ? starts_[step + 1] - starts_[step] : 0;
    }

    const std::vector<Segment> &segments() const { return segments_; }
    Segment whole() const { return {{0, steps()}, {0, positions()}, 0}; }
    int64_t largest_segment() const { return largest_segment_; }
    // The most positions, whatever the lengths.
    static int64_t most_in_a_segment(int64_t steps, int64_t batch);
    int64_t checkpoint_rows() const { return checkpoint_rows_; }

    // One of `parts` ranges of rows that have nearly equal numbers of the segment's positions.
    Range share_of_rows(const Segment &segment, int64_t part, int64_t parts) const;

    // Calls visit(position, step, row).
    template <class Visit>
    void for_each_position(Range wanted, Visit visit) const {
        int64_t step = std::ranges::upper_bound(starts_, wanted.first) - starts_.begin() - 1;
        for (int64_t at = wanted.first; at < wanted.last; ++at) {
            if (at == starts_[step + 1]) ++step;
            visit(at, step, at - starts_[step]);
        }
    }

    int64_t bytes() const {
        return std::ssize(starts_) * int64_t{sizeof(int64_t)} +
               std::ssize(segments_) * int64_t{sizeof(Segment)};
    }

private:
    std::vector<int64_t> starts_{0}; // of each step, and one past the last
    std::vector<Segment> segments_;
    int64_t largest_segment_ = 0;
    int64_t checkpoint_rows_ = 0;
};

} // namespace rnnc::cpu
