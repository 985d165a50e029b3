#include "opencl/states.hpp"

#include "opencl/tensor_memory.hpp"

namespace rnnc::opencl {
namespace {

// The array is [directions, rows, width], and `first` counts its rows through both.
Strided rows_within(const Array &array, int64_t first) {
    Strided rows = strided(array);
    rows.start = rows.start + array.offset_of_row(first);
    return rows;
}

} // namespace

void States::reserve(int64_t rows) {
    const int64_t size = checked_product(rows, stride());
    if (size <= buffer_.size()) return;
    Buffer larger(queue_.device, size);
    queue_.fill_with_zeros(larger.memory(), larger.bytes());
    save(buffer_.size() / stride(), larger.view());
    buffer_ = std::move(larger);
}

void States::reset(Range rows) const {
    const Weights &weights = stack_.weights;
    stack_.copier.copy(queue_, rows_at(weights.numbers.view() + weights.initial_states, 0),
                       rows_at(buffer_.view() + rows.first * stride(), stride()), {1, rows.size()},
                       stride());
}

void States::save(int64_t rows, View to) const {
    stack_.copier.copy(queue_, rows_at(buffer_.view(), 0), rows_at(to, 0), {1, 1}, rows * stride());
}

void States::restore(int64_t rows, View from, int64_t parity) {
    stack_.copier.copy(queue_, rows_at(from, 0), rows_at(buffer_.view(), 0), {1, 1},
                       rows * stride());
    parity_ = parity;
}

Strided States::rows_of(int layer, int side, State state, int64_t first_row) const {
    const StateLayout &layout = stack_.weights.states;
    const int64_t copy = state == State::hidden ? parity_ * layout.hidden_copy_size : 0;
    return rows_at(buffer_.view() + first_row * stride() + copy + layout.offset(layer, side, state),
                   stride());
}

void States::read(const StateRows &which, OutputRows data) const {
    const int64_t width = stack_.structure.layers[which.layer].state_size(which.state);
    const int64_t rows = which.rows.size();
    const Strided own = rows_of(which.layer, which.direction_index, which.state, which.rows.first);
    if (const Array *array = data.on_device())
        return stack_.copier.copy(queue_, own, rows_within(*array, which.first_in_data), {1, rows},
                                  width);
    const Buffer dense(queue_.device, rows * width);
    std::vector<float> values(dense.size());
    stack_.copier.copy(queue_, own, rows_at(dense.view(), width), {1, rows}, width);
    queue_.read(dense.view(), std::as_writable_bytes(std::span(values)));
    for (int64_t row = 0; row < rows; ++row)
        data.write(which.first_in_data + row, width, &values[row * width]);
}

void States::write(const StateRows &which, InputRows data) const {
    const int64_t width = stack_.structure.layers[which.layer].state_size(which.state);
    const int64_t rows = which.rows.size();
    const Strided own = rows_of(which.layer, which.direction_index, which.state, which.rows.first);
    if (const Array *array = data.on_device())
        return stack_.copier.copy(queue_, rows_within(*array, which.first_in_data), own, {1, rows},
                                  width);
    std::vector<float> values(rows * width);
    for (int64_t row = 0; row < rows; ++row)
        data.read(which.first_in_data + row, width, &values[row * width]);
    const Buffer dense(queue_.device, std::ssize(values), values.data());
    stack_.copier.copy(queue_, rows_at(dense.view(), width), own, {1, rows}, width);
}

} // namespace rnnc::opencl
