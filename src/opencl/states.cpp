#include "opencl/states.hpp"

#include "opencl/tensor_memory.hpp"

namespace rnnc::opencl {
namespace {

// The array is [directions, rows, width], and `first` counts its rows through both.
Strided rows_within(const Tensor &tensor, int64_t first) {
    Strided rows = strided(tensor);
    rows.start = rows.start + tensor.offset_of_row(first);
    return rows;
}

} // namespace

void States::reserve(int64_t rows) {
    const int64_t size = checked_product(rows, stride());
    if (size <= buffer_.size()) return;
    Buffer larger(queue_.device, size);
    queue_.fill_with_zeros(larger.memory(), larger.bytes());
    program_.kit.copier.copy(queue_, rows_at(address(), 0), rows_at(larger.address(), 0), {1, 1},
                             buffer_.size());
    buffer_ = std::move(larger);
}

void States::reset(Range rows) const {
    const Weights &weights = program_.kit.weights;
    program_.kit.copier.copy(
        queue_, rows_at(weights.numbers.address() + weights.initial_states, 0),
        rows_at(address() + rows.first * stride() + parity_ * stride() / 2, stride()),
        {1, rows.size()}, stride() / 2);
}

Matrix States::matrix_of(int layer, int direction_index, int state_index) const {
    const View view{program_.source.state_of(layer, direction_index).value, state_index};
    return {address() + program_.layout.columns_of(view).offset + parity_ * stride() / 2, stride(),
            program_.source.width_of(view)};
}

void States::read(const StateRows &which, OutputRows data) const {
    const auto [start, row_stride, width] =
        matrix_of(which.layer, which.direction_index, which.state_index);
    const int64_t rows = which.rows.size();
    const Strided own = rows_at(start + which.rows.first * row_stride, row_stride);
    if (const Tensor *tensor = data.on_device())
        return program_.kit.copier.copy(queue_, own, rows_within(*tensor, which.first_in_data),
                                        {1, rows}, width);
    const Buffer dense(queue_.device, rows * width);
    std::vector<float> values(dense.size());
    program_.kit.copier.copy(queue_, own, rows_at(dense.address(), width), {1, rows}, width);
    queue_.read(dense.address(), std::as_writable_bytes(std::span(values)));
    for (int64_t row = 0; row < rows; ++row)
        data.write(which.first_in_data + row, width, &values[row * width]);
}

void States::write(const StateRows &which, InputRows data) const {
    const auto [start, row_stride, width] =
        matrix_of(which.layer, which.direction_index, which.state_index);
    const int64_t rows = which.rows.size();
    const Strided own = rows_at(start + which.rows.first * row_stride, row_stride);
    if (const Tensor *tensor = data.on_device())
        return program_.kit.copier.copy(queue_, rows_within(*tensor, which.first_in_data), own,
                                        {1, rows}, width);
    std::vector<float> values(rows * width);
    for (int64_t row = 0; row < rows; ++row)
        data.read(which.first_in_data + row, width, &values[row * width]);
    const Buffer dense(queue_.device, std::ssize(values), values.data());
    program_.kit.copier.copy(queue_, rows_at(dense.address(), width), own, {1, rows}, width);
}

} // namespace rnnc::opencl
