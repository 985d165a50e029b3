// The order in which a call's rows and steps lie in memory. With lengths the rows are sorted from
// long to short, so that those still going at any step come first. Their valid steps then lie
// packed, step after step: each (step, row) has a *position*, and padding costs nothing.
#pragma once

#include "runtime/backend.hpp"

#include <algorithm>

namespace rnnc::cpu {

// Consecutive rows of that order, which go through the program together.
class RowGroup {
public:
    // Without lengths every row has all the steps, and without `caller_rows` the caller's order.
    RowGroup(Range rows, int64_t steps, const int32_t *caller_rows, const int32_t *lengths)
        : rows_(rows), steps_(steps), caller_rows_(caller_rows), lengths_(lengths) {}

    RowGroup with_one_step_each() const { return {rows_, 1, caller_rows_, nullptr}; }

    // Rows are numbered from 0 within the group.
    int64_t first() const { return rows_.first; }
    int64_t size() const { return rows_.size(); }
    bool is_ragged() const { return lengths_ != nullptr; }
    int64_t caller_row(int64_t row) const {
        return caller_rows_ != nullptr ? caller_rows_[first() + row] : first() + row;
    }
    int64_t length(int64_t row) const { return is_ragged() ? lengths_[first() + row] : steps_; }

    int64_t rows_at(int64_t step) const {
        if (!is_ragged()) return step < steps_ ? size() : 0;
        const int32_t *begin = lengths_ + first();
        return std::partition_point(begin, begin + size(),
                                    [step](int32_t length) { return length > step; }) -
               begin;
    }

    // How many steps from this one on are sure to fit in so many positions.
    int64_t steps_within(int64_t step, int64_t positions) const {
        return positions / std::max<int64_t>(rows_at(step), 1);
    }

    int64_t positions_in(Range steps) const {
        if (!is_ragged()) return steps.size() * size();
        int64_t count = 0;
        for (int64_t row = 0; row < size() && length(row) > steps.first; ++row)
            count += std::min(length(row), steps.last) - steps.first;
        return count;
    }

private:
    Range rows_;
    int64_t steps_;
    const int32_t *caller_rows_;
    const int32_t *lengths_;
};

// Some steps of a group. Their positions are numbered from 0.
struct Positions {
    Positions(const RowGroup &group, Range steps)
        : group(group), steps(steps), count(group.positions_in(steps)) {}

    void move_to(Range wanted) {
        steps = wanted;
        count = group.positions_in(wanted);
    }

    // Calls visit(position, step, row) for the wanted ones, in their order.
    template <class Visit>
    void for_each(Range wanted, Visit visit) const {
        int64_t start = 0;
        for (int64_t step = steps.first; start < wanted.last; ++step) {
            const int64_t end = start + group.rows_at(step);
            for (int64_t at = std::max(start, wanted.first); at < std::min(end, wanted.last); ++at)
                visit(at, step, at - start);
            start = end;
        }
    }

    // Calls visit(position, row) for each row whose last step is among these.
    template <class Visit>
    void for_each_last(Visit visit) const {
        const int64_t most_rows = group.rows_at(steps.first);
        int64_t start = count;
        for (int64_t step = steps.last - 1, later = group.rows_at(steps.last); later < most_rows;
             --step) {
            const int64_t rows = group.rows_at(step);
            start -= rows;
            for (; later < rows; ++later) visit(start + later, later);
        }
    }

    // One of `parts` ranges of rows that have nearly equal numbers of the positions.
    Range share_of_rows(int64_t part, int64_t parts) const;

    const RowGroup &group;
    Range steps;
    int64_t count;
};

class RowOrder {
public:
    void reserve(int64_t batch);
    // For a call with lengths. Each team's share_of the rows gets a like mix of long and short.
    void sort(const Call &call, int64_t teams);

    RowGroup group(const Call &call, Range rows) const {
        if (call.lengths == nullptr) return {rows, call.steps, nullptr, nullptr};
        return {rows, call.steps, caller_rows_.data(), lengths_.data()};
    }

    int64_t bytes() const { return 3 * std::ssize(lengths_) * int64_t{sizeof(int32_t)}; }

private:
    std::vector<int32_t> by_length_;
    std::vector<int32_t> caller_rows_;
    std::vector<int32_t> lengths_;
};

struct Segment {
    Range steps;
    Range positions;
    int64_t checkpoint_row; // the rows at the first steps of all the segments before it
};

// How Segments cuts a batch. That follows from the call alone, and so does the order of every sum
// over its positions.
struct SegmentList {
    explicit SegmentList(const RowGroup &batch);
    // The most positions in one, whatever the lengths.
    static int64_t most_positions(int64_t steps, int64_t batch);

    std::vector<Segment> list;
    int64_t positions = 0;
    int64_t largest = 0;
    int64_t checkpoint_rows = 0;
};

} // namespace rnnc::cpu
