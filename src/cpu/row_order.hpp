// The order in which a call's rows are run. With lengths they are sorted from long to short, so
// that the rows still going at any step come first, and padding costs nothing.
#pragma once

#include "runtime/backend.hpp"

#include <algorithm>

namespace rnnc::cpu {

// Consecutive rows of that order, which go through the stack together. Between layers their valid
// steps lie packed, step after step: each (step, row) has a position, and there are no holes.
class RowGroup {
public:
    RowGroup(Range rows, int64_t steps, const int32_t *caller_rows, const int32_t *lengths)
        : rows_(rows), steps_(steps), caller_rows_(caller_rows), lengths_(lengths) {}

    // Rows are numbered from 0 within the group.
    int64_t first() const { return rows_.first; }
    int64_t size() const { return rows_.size(); }
    bool is_ragged() const { return lengths_ != nullptr; }
    int64_t caller_row(int64_t row) const {
        return is_ragged() ? caller_rows_[first() + row] : first() + row;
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

    // Calls visit(position, step, row) for those of the steps' positions that lie in `wanted`.
    template <class Visit>
    void for_each_position(Range steps, Range wanted, Visit visit) const {
        int64_t start = 0;
        for (int64_t step = steps.first; start < wanted.last; ++step) {
            const int64_t end = start + rows_at(step);
            for (int64_t at = std::max(start, wanted.first); at < std::min(end, wanted.last); ++at)
                visit(at, step, at - start);
            start = end;
        }
    }

private:
    Range rows_;
    int64_t steps_;
    const int32_t *caller_rows_;
    const int32_t *lengths_;
};

class RowOrder {
public:
    void reserve(int64_t batch);
    // For a call with lengths. Each team's share_of the rows gets a like mix of long and short.
    void sort(const Call &call, int64_t teams);

    RowGroup group(const Call &call, Range rows) const {
        return {rows, call.steps, caller_rows_.data(),
                call.lengths != nullptr ? lengths_.data() : nullptr};
    }

    int64_t bytes() const { return 3 * std::ssize(lengths_) * int64_t{sizeof(int32_t)}; }

private:
    std::vector<int32_t> by_length_;
    std::vector<int32_t> caller_rows_;
    std::vector<int32_t> lengths_;
};

} // namespace rnnc::cpu
