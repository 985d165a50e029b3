#include "runtime/tensor.hpp"

#include "base/number_formats.hpp"
#include "base/sort_few.hpp"
#include "model/constants.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <utility>

namespace rnnc {
namespace {

// Conversions go through this many floats at a time.
constexpr int64_t piece = 256;

} // namespace

Tensor::Tensor(ElementType type, std::span<const int64_t> shape, std::span<const int64_t> strides)
    : coding_{type}, rank_(std::ssize(shape)) {
    check_size("rank", rank_, 0, max_rank);
    int64_t dense_stride = 1;
    for (int64_t axis = rank_; axis-- > 0;) {
        check_size("a size in the shape", shape[axis], 0, max_elements);
        if (!strides.empty()) check_size("a stride", strides[axis], 0, max_elements);
        shape_.at(max_rank - rank_ + axis) = shape[axis];
        strides_.at(max_rank - rank_ + axis) = strides.empty() ? dense_stride : strides[axis];
        is_dense_ &= strides.empty() || shape[axis] <= 1 || strides[axis] == dense_stride;
        dense_stride = checked_product(dense_stride, std::max<int64_t>(shape[axis], 1));
        if (axis + 1 != rank_) row_count_ *= shape[axis];
    }
    if (count() != 0) measure();
}

void Tensor::measure() {
    extent_ = count();
    if (is_dense_) return;
    std::array<int, max_rank> axes{0, 1, 2, 3, 4, 5, 6, 7};
    sort_few(axes, [&](int axis) { return strides_.at(axis); });
    extent_ = 1;
    for (const int axis : axes) {
        if (shape_.at(axis) > 1 && strides_.at(axis) < extent_)
            fail(RNN_INVALID_ARGUMENT, "the strides ", shape_text(strides()), " of the shape ",
                 shape_text(shape()), " make its axes overlap");
        extent_ += checked_product(shape_.at(axis) - 1, strides_.at(axis));
    }
}

std::array<int64_t, 3> Tensor::full_strides() const {
    int64_t stride = 0;
    for (int64_t axis = max_rank - 3, rows = 1; axis >= 0 && count() != 0; rows *= shape_[axis--]) {
        if (rows == 1 && (shape_[axis] > 1 || axis == max_rank - 3)) stride = strides_[axis];
        if (shape_[axis] > 1 && strides_[axis] != stride * rows)
            fail(RNN_UNSUPPORTED, "on a device, the axes of a tensor before its last two must "
                                  "follow each other without gaps");
    }
    return {stride, strides_[max_rank - 2], strides_.back()};
}

void Tensor::place_at(void *data, int64_t count) {
    if (count < extent_)
        fail(RNN_INVALID_ARGUMENT, "count is ", count, ", but the shape ", shape_text(shape()),
             " with the strides ", shape_text(strides()), " spans ", counted(extent_, "element"));
    data_ = static_cast<std::byte *>(data);
}

void Tensor::set_quantization(double scale, double shift) {
    if (!is_integer(type()) || type() >= ElementType::s32)
        fail(RNN_INVALID_ARGUMENT, "the tensor is ", name_of(type()),
             "; only u8, s8 and s16 have a scale");
    coding_ = checked_coding(type(), scale, shift);
    is_quantized_ = true;
}

void Tensor::check_shape(const char *name, std::span<const int64_t> expected,
                         const char *meaning) const {
    if (!std::ranges::equal(shape(), expected))
        fail(RNN_INVALID_ARGUMENT, name, " is ", shape_text(shape()), "; expected ",
             shape_text(expected), ", ", meaning);
}

void Tensor::check_holds_numbers(const char *name) const {
    if (type() >= ElementType::s32)
        fail(RNN_INVALID_ARGUMENT, name, " is ", name_of(type()),
             ", which is for token ids and integer ports alone");
    if (lacks_quantization())
        fail(RNN_INVALID_STATE, name, " is ", name_of(type()),
             ", and has no scale; call rnn_tensor_set_quantization first");
}

void Tensor::write(int64_t row, std::span<const float> values, int64_t first) const {
    coding_.encode(values, element_at(row, first), strides_.back());
    if (is_integer(type()) && std::isnan(largest_magnitude(values)))
        std::atomic_ref(lost_nan_).store(true); // a call's threads write rows at once
}

void Tensor::check_lost_no_nan(const char *name) const {
    if (std::exchange(lost_nan_, false))
        fail(RNN_NOT_FINITE, name, " is ", name_of(type()),
             ", which has no code for NaN; the call has run, and written 0 in each NaN's place");
}

void Tensor::write_zeros(int64_t row) const {
    static constexpr std::array<float, piece> zeros{};
    for (int64_t first = 0; first < shape_.back(); first += piece)
        write(row, std::span(zeros).first(std::min(piece, shape_.back() - first)), first);
}

DeviceMemory::Origin Tensor::origin() const {
    return device_ ? device_->origin
                   : DeviceMemory::Origin{nullptr, reinterpret_cast<intptr_t>(data_)};
}

bool Tensor::is_same_as(const Tensor &other) const {
    return origin().allocation == other.origin().allocation &&
           origin().byte_offset == other.origin().byte_offset && type() == other.type() &&
           count() == other.count() &&
           ((is_dense_ && other.is_dense_) ||
            (shape_ == other.shape_ && strides_ == other.strides_));
}

bool Tensor::overlaps(const Tensor &other) const {
    const auto [allocation, start] = origin();
    const auto [other_allocation, other_start] = other.origin();
    return allocation == other_allocation &&
           std::max(start, other_start) <
               std::min(start + extent_bytes(), other_start + other.extent_bytes());
}

Tensor Tensor::twin_on_host(std::vector<std::byte> &storage) const {
    Tensor twin(type(), shape());
    twin.coding_ = coding_;
    twin.is_quantized_ = is_quantized_;
    storage.resize(twin.extent_bytes());
    twin.data_ = storage.data();
    return twin;
}

Tensor Tensor::fetched(std::vector<std::byte> &storage) const {
    if (!device_) return *this;
    Tensor twin = twin_on_host(storage);
    device_->download(*this, storage);
    return twin;
}

std::vector<float> Tensor::read_all() const {
    std::vector<std::byte> storage;
    const Tensor host = fetched(storage);
    std::vector<float> values(count());
    for (int64_t row = 0; !values.empty() && row < row_count(); ++row)
        host.read(row, share_of(std::span(values), row, row_count()));
    return values;
}

void Tensor::write_all(std::span<const float> values) const {
    fill_from_host([&](const Tensor &host) {
        for (int64_t row = 0; !values.empty() && row < row_count(); ++row)
            host.write(row, share_of(values, row, row_count()));
    });
    check_lost_no_nan("the tensor");
}

void Tensor::copy_from(const Tensor &source) const {
    source.check_shape("source", shape(), "the target's shape");
    if (overlaps(source)) fail(RNN_INVALID_ARGUMENT, "the source overlaps the target");
    const bool converts = source.coding_ != coding_ || source.is_quantized_ != is_quantized_;
    if (converts) source.check_holds_numbers("source"), check_holds_numbers("target");
    if (count() == 0 || (device_ && device_->copy_within_device(source, *this))) return;
    std::vector<std::byte> storage;
    fill_from_host(
        [&](const Tensor &host) { host.copy_on_host(source.fetched(storage), converts); });
    check_lost_no_nan("target");
}

void Tensor::copy_on_host(const Tensor &source, bool converts) const {
    const bool rows_are_whole = source.strides_.back() == 1 && strides_.back() == 1;
    const int64_t step = converts || rows_are_whole ? piece : 1;
    std::array<float, piece> values{};
    for (int64_t row = 0; row < row_count(); ++row) {
        for (int64_t first = 0; first < shape_.back(); first += step) {
            const int64_t size = std::min(step, shape_.back() - first);
            if (converts) {
                source.read(row, std::span(values).first(size), first);
                write(row, std::span(values).first(size), first);
            } else {
                std::memcpy(element_at(row, first), source.element_at(row, first),
                            size * size_of(type()));
            }
        }
    }
}

} // namespace rnnc
