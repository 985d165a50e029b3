#include "opencl/caller_arrays.hpp"

#include "opencl/tensor_memory.hpp"

namespace rnnc::opencl {
namespace {

// Calls visit(position, its row's index in the caller's arrays, step, row).
template <class Visit>
void for_each_position(const Call &sizes, const Extent &extent, Visit visit) {
    int64_t position = 0;
    for (int64_t step = extent.first_step; step < extent.first_step + extent.steps; ++step)
        for (int64_t row = 0; row < extent.batch; ++row)
            visit(position++, sizes.index_of(step, row), step, row);
}

} // namespace

void RowData::assign(const Device &device, const Call &call) {
    lengths.assign(device,
                   {call.lengths, call.lengths + (call.lengths != nullptr ? call.batch : 0)});
    std::vector<float> by_step(call.attention != nullptr ? call.steps * call.batch : 0);
    if (call.attention != nullptr)
        for_each_position(call, Positions(call.steps, call.batch).extent,
                          [&](int64_t position, int64_t index, int64_t, int64_t) {
                              by_step[position] = call.attention[index];
                          });
    attention.assign(device, std::move(by_step));
}

Strided CallerArrays::by_step_and_row(const Tensor &tensor) const {
    Strided result = strided(tensor);
    if (tensor.type() == ElementType::s32)
        result.strides = {result.strides[1], result.strides[2], 1}; // ids have no width
    if (sizes_.batch_first) std::swap(result.strides[0], result.strides[1]);
    result.start = result.start + positions_.extent.first_step * result.strides[0];
    return result;
}

// The index of the first position, if the others follow it in a dense array.
std::optional<int64_t> CallerArrays::first_of_dense_run() const {
    if (sizes_.batch_first && sizes_.steps != 1 && sizes_.batch != 1) return std::nullopt;
    return sizes_.index_of(positions_.extent.first_step, 0);
}

std::optional<Address> CallerArrays::in_place(const Tensor *tensor, int64_t width) const {
    const std::optional<int64_t> first = first_of_dense_run();
    if (tensor == nullptr || !tensor->is_dense() || size_of(tensor->type()) != float_bytes ||
        !first)
        return std::nullopt;
    return strided(*tensor).start + *first * width;
}

template <class Element, class Read>
void CallerArrays::gather(int64_t width, Address to, Read read) const {
    const int32_t *lengths = positions_.lengths != nullptr ? rows_.lengths.on_host() : nullptr;
    std::vector<Element> values(positions_.count() * width);
    for_each_position(
        sizes_, positions_.extent, [&](int64_t position, int64_t index, int64_t step, int64_t row) {
            if (step < (lengths != nullptr ? lengths[row] : positions_.extent.longest))
                read(index, &values[position * width]);
        });
    queue_.write(to, std::as_bytes(std::span(values)));
}

void CallerArrays::load(InputRows from, int64_t width, Address to) const {
    if (const Tensor *tensor = from.on_device())
        return copier_.copy(queue_, by_step_and_row(*tensor), sequence_at(to, positions_, width),
                            positions_, width);
    const std::optional<int64_t> first = first_of_dense_run();
    const bool has_padding = positions_.lengths != nullptr || positions_.extent.longest == 0;
    if (from.plain() != nullptr && first && !has_padding)
        return queue_.write(to, std::as_bytes(std::span(from.plain() + *first * width,
                                                        positions_.count() * width)));
    gather<float>(width, to, [&](int64_t index, float *row) { from.read(index, width, row); });
}

void CallerArrays::load_tokens(const Call &call, Address to) const {
    if (const Tensor *tensor = call.input.on_device())
        return copier_.copy(queue_, by_step_and_row(*tensor),
                            {to, {sizes_.batch, 1, 1}, tensor->coding()}, positions_, 1);
    gather<int32_t>(1, to, [&](int64_t index, int32_t *token) { *token = call.tokens[index]; });
}

void CallerArrays::store(Address from, int64_t width, OutputRows to) const {
    if (const Tensor *tensor = to.on_device()) {
        if (from != in_place(tensor, width))
            copier_.copy(queue_, sequence_at(from, positions_, width), by_step_and_row(*tensor),
                         {positions_.extent.steps, positions_.extent.batch}, width);
        return;
    }
    if (const std::optional<int64_t> first = first_of_dense_run(); first && to.plain() != nullptr)
        return queue_.read(from, std::as_writable_bytes(std::span(to.plain() + *first * width,
                                                                  positions_.count() * width)));
    std::vector<float> values(positions_.count() * width);
    queue_.read(from, std::as_writable_bytes(std::span(values)));
    for_each_position(sizes_, positions_.extent,
                      [&](int64_t position, int64_t index, int64_t, int64_t) {
                          to.write(index, width, &values[position * width]);
                      });
}

} // namespace rnnc::opencl
