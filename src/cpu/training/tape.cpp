#include "cpu/training/tape.hpp"

#include <numeric>
#include <utility>

namespace rnnc::cpu {
namespace {

std::vector<int32_t> rows_by_length(const Call &call) {
    std::vector<int32_t> rows(call.batch);
    std::iota(rows.begin(), rows.end(), 0);
    if (call.lengths != nullptr)
        std::ranges::sort(rows, {},
                          [&](int32_t row) { return std::pair(-call.lengths[row], row); });
    return rows;
}

std::vector<int32_t> lengths_of(const Call &call, std::vector<int32_t> rows) {
    for (int32_t &row : rows) row = static_cast<int32_t>(call.length_of(row));
    return rows;
}

} // namespace

CpuTape::CpuTape(const TrainedStack &trained, const Call &call)
    : sizes{call.steps, call.batch, call.batch_first, call.result},
      caller_rows(rows_by_length(call)), lengths(lengths_of(call, caller_rows)), sequence(lengths),
      tokens(call.tokens != nullptr ? sequence.positions() : 0),
      head_(std::vector<int32_t>(
          call.result == Result::final_state ? call.batch : sequence.rows_at(0), 1)),
      first_head_(trained.stack.first_head_layer) {
    for (int64_t index = 0; index < std::ssize(trained.layers); ++index) {
        const CompiledLayer &layer = trained.layers[index].recording;
        const int64_t positions = timeline_of(index).positions();
        inputs_.push_back(layer.sizes.kind == LayerKind::embedding
                              ? absent
                              : take(positions, layer.strides[input_buffer]));
        kept_.push_back({absent, absent});
        for (int side = 0; side < layer.sizes.direction_count(); ++side)
            kept_.back().at(side) =
                trained.recomputes && layer.sizes.is_recurrent()
                    ? take(sequence.checkpoint_rows(), layer.strides[last_state_buffer])
                    : take(positions, layer.strides[temporary_buffer]);
    }
    const CompiledLayer &last = trained.layers.back().recording;
    inputs_.push_back(
        last.row_pass == RowPass::softmax || last.row_pass == RowPass::log_softmax
            ? take(timeline_of(std::ssize(trained.layers)).positions(), last.strides[output_buffer])
            : absent);
    if (call.attention != nullptr) attention_ = take(sequence.positions(), 1);
}

int64_t CpuTape::take(int64_t rows, int64_t stride) {
    return std::exchange(size_, size_ + in_whole_lines(checked_product(rows, stride)));
}

void CpuTape::allocate(CpuTape *old) {
    const bool fits = old != nullptr && old->memory_.size() >= size_;
    memory_ = fits ? std::move(old->memory_) : AlignedBuffer(size_);
}

int64_t CpuTape::bytes() const {
    return memory_.bytes() + sequence.bytes() + head_.bytes() +
           (2 * sizes.batch + std::ssize(tokens)) * int64_t{sizeof(int32_t)};
}

} // namespace rnnc::cpu
