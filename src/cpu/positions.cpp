#include "cpu/positions.hpp"

#include "cpu/kernel.hpp"

#include <numeric>

namespace rnnc::cpu {
namespace {

// A record that keeps states only between segments then holds an eighth of them at most.
constexpr int64_t least_segment_steps = 8;

} // namespace

Range Positions::share_of_rows(int64_t part, int64_t parts) const {
    const int64_t rows = group.rows_at(steps.first);
    if (parts == 1 || count == rows * steps.size()) return share_of(rows, part, parts);
    const auto first_row_from = [&](int64_t positions) {
        int64_t row = 0;
        for (; positions > 0; ++row)
            positions -= std::min(group.length(row), steps.last) - steps.first;
        return row;
    };
    const Range share = share_of(count, part, parts);
    return {first_row_from(share.first), first_row_from(share.last)};
}

void RowOrder::reserve(int64_t batch) {
    for (std::vector<int32_t> *rows : {&by_length_, &caller_rows_, &lengths_})
        if (std::ssize(*rows) < batch) rows->resize(batch);
}

void RowOrder::sort(const Call &call, int64_t teams) {
    const std::span<int32_t> sorted = std::span(by_length_).first(call.batch);
    std::iota(sorted.begin(), sorted.end(), 0);
    std::ranges::sort(sorted, {}, [&](int32_t row) { return std::pair(-call.lengths[row], row); });
    int64_t next = 0;
    for (int64_t team = 0; team < teams; ++team) {
        for (int64_t rank = team; rank < call.batch; rank += teams, ++next) {
            caller_rows_[next] = sorted[rank];
            lengths_[next] = call.lengths[sorted[rank]];
        }
    }
}

SegmentList::SegmentList(const RowGroup &batch)
    : positions(batch.positions_in({0, batch.length(0)})) {
    for (int64_t step = 0, done = 0; done < positions;) {
        const int64_t left = positions - done;
        const int64_t size = divide_up(left, divide_up(left, best_sweep_depth));
        Segment segment{{step, step}, {done, done}, checkpoint_rows};
        checkpoint_rows += batch.rows_at(step);
        while (done < positions && (done - segment.positions.first < size ||
                                    step - segment.steps.first < least_segment_steps))
            done += batch.rows_at(step++);
        segment.steps.last = step;
        segment.positions.last = done;
        largest = std::max(largest, segment.positions.size());
        list.push_back(segment);
    }
}

int64_t SegmentList::most_positions(int64_t steps, int64_t batch) {
    return std::min(steps * batch, std::max(least_segment_steps * batch, best_sweep_depth + batch));
}

} // namespace rnnc::cpu
