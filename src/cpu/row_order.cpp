#include "cpu/row_order.hpp"

#include <numeric>

namespace rnnc::cpu {

void RowOrder::reserve(int64_t batch) {
    for (std::vector<int32_t> *rows : {&by_length_, &caller_rows_, &lengths_})
        if (std::ssize(*rows) < batch) rows->resize(batch);
}

void RowOrder::sort(const Call &call, int64_t teams) {
    const std::span<int32_t> sorted = std::span(by_length_).first(call.batch);
    std::iota(sorted.begin(), sorted.end(), 0);
    std::ranges::sort(sorted, std::greater(), [&](int32_t row) { return call.lengths[row]; });
    int64_t next = 0;
    for (int64_t team = 0; team < teams; ++team) {
        for (int64_t rank = team; rank < call.batch; rank += teams, ++next) {
            caller_rows_[next] = sorted[rank];
            lengths_[next] = call.lengths[sorted[rank]];
        }
    }
}

} // namespace rnnc::cpu
