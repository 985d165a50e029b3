// Numbers of any type and layout: what an rnn_tensor describes. A row is one run of its last axis.
#pragma once

#include "base/coding.hpp"
#include "base/sizes.hpp"
#include "base/transpose.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

namespace rnnc {

class Tensor;

// Where a tensor lies that is not in the host's memory. Each call is done when it returns.
class DeviceMemory {
public:
    struct Origin {
        const void *allocation = nullptr;
        int64_t byte_offset = 0;
    };

    explicit DeviceMemory(Origin origin) : origin(origin) {}
    virtual ~DeviceMemory() = default;

    // `own` is the tensor in this memory, and `dense` its elements without gaps, in its type.
    virtual void download(const Tensor &own, std::span<std::byte> dense) const = 0;
    virtual void upload(std::span<const std::byte> dense, const Tensor &own) const = 0;
    // False, with nothing done, if the source is elsewhere.
    virtual bool copy_within_device(const Tensor &source, const Tensor &own) const = 0;

    const Origin origin;
};

class Tensor {
public:
    static constexpr int64_t max_rank = 8;

    // It has no memory yet. Strides count elements, and without them it is dense.
    Tensor(ElementType type, std::span<const int64_t> shape, std::span<const int64_t> strides = {});
    // `count` elements from `data` on are there to be used.
    void place_at(void *data, int64_t count);
    void place_on(std::shared_ptr<const DeviceMemory> memory) { device_ = std::move(memory); }
    void set_quantization(double scale, double shift);

    ElementType type() const { return coding_.type; }
    const Coding &coding() const { return coding_; }
    // Until then its codes stand for no numbers.
    bool lacks_quantization() const { return is_integer(type()) && !is_quantized_; }
    std::span<const int64_t> shape() const { return std::span(shape_).last(rank_); }
    std::span<const int64_t> strides() const { return std::span(strides_).last(rank_); }
    // As three axes, the first of which stands for all before it. Refused unless it can.
    std::array<int64_t, 3> full_shape() const {
        return {row_count_ / std::max<int64_t>(shape_[max_rank - 2], 1), shape_[max_rank - 2],
                row_size()};
    }
    std::array<int64_t, 3> full_strides() const;
    int64_t offset_of_row(int64_t row) const {
        int64_t offset = 0;
        for (int64_t axis = max_rank - 2; axis > max_rank - rank_; row /= shape_[axis--])
            offset += row % shape_[axis] * strides_[axis];
        return rank_ > 1 ? offset + row * strides_[max_rank - rank_] : 0;
    }
    int64_t row_count() const { return row_count_; }
    int64_t row_size() const { return shape_.back(); }
    int64_t count() const { return row_count() * row_size(); }
    // In the host's memory.
    std::byte *element_at(int64_t row, int64_t column) const {
        return data_ + (offset_of_row(row) + column * strides_.back()) * size_of(type());
    }
    // From its first element to its last.
    int64_t extent() const { return extent_; }
    int64_t extent_bytes() const { return extent_ * size_of(type()); }
    // One of these two is null.
    void *data() const { return data_; }
    const DeviceMemory *device() const { return device_.get(); }
    // From its first element to its last, or nothing for a tensor on a device.
    std::span<const std::byte> host_bytes() const {
        return {static_cast<const std::byte *>(data()),
                device_ ? 0 : static_cast<size_t>(extent_bytes())};
    }
    bool overlaps(const Tensor &other) const;
    // Whether the two have the same elements in the same places.
    bool is_same_as(const Tensor &other) const;
    bool is_dense() const { return is_dense_; }

    // Each refuses the tensor, naming it.
    void check_shape(const char *name, std::span<const int64_t> expected,
                     const char *meaning) const;
    void check_holds_numbers(const char *name) const;

    // These three are for the host's memory. Of `values.size()` elements from `first` on.
    void read(int64_t row, std::span<float> values, int64_t first = 0) const {
        coding_.decode(element_at(row, first), values, strides_.back());
    }
    void write(int64_t row, std::span<const float> values, int64_t first = 0) const;
    void write_zeros(int64_t row) const;

    // No code stands for NaN, and the call that has written one cannot be taken back. So whoever
    // has had the tensor written calls this afterwards, which reports it.
    void check_lost_no_nan(const char *name) const;

    std::vector<float> read_all() const;
    void write_all(std::span<const float> values) const;
    void copy_from(const Tensor &source) const;

    // Itself, or for one on a device a dense copy in `storage`.
    Tensor fetched(std::vector<std::byte> &storage) const;
    // Calls fill(a tensor on the host that stands for this one).
    template <class Fill>
    void fill_from_host(Fill fill) const {
        if (!device_) return fill(*this);
        std::vector<std::byte> storage;
        const Tensor twin = twin_on_host(storage);
        fill(twin);
        device_->upload(storage, *this);
        lost_nan_ = twin.lost_nan_;
    }

private:
    void measure();
    DeviceMemory::Origin origin() const;
    // A dense tensor of the same type and shape, in `storage`.
    Tensor twin_on_host(std::vector<std::byte> &storage) const;
    void copy_on_host(const Tensor &source, bool converts) const;

    Coding coding_;
    bool is_quantized_ = false;
    mutable bool lost_nan_ = false;
    int64_t rank_;
    std::array<int64_t, max_rank> shape_{1, 1, 1, 1,
                                         1, 1, 1, 1}; // a lower rank lacks the first axes
    std::array<int64_t, max_rank> strides_{};
    int64_t row_count_ = 1;
    int64_t extent_ = 0;
    bool is_dense_ = true;
    std::byte *data_ = nullptr;
    std::shared_ptr<const DeviceMemory> device_;
};

// A caller's array as an engine sees it. Engines copy its rows in and out as they come to them, so
// an array of another type or layout is never converted as a whole.
template <class Float>
class CallerRows {
public:
    CallerRows(Float *plain = nullptr) : plain_(plain) {} // NOLINT(google-explicit-constructor)
    explicit CallerRows(const Tensor &tensor) {
        if (tensor.type() == ElementType::f32 && tensor.is_dense() && tensor.device() == nullptr)
            plain_ = static_cast<Float *>(tensor.data());
        else
            typed_ = &tensor;
    }

    bool exists() const { return plain_ != nullptr || typed_ != nullptr; }
    // Null unless it is dense f32, which kernels can use where it lies.
    Float *plain() const { return plain_; }

    // Null unless it is in a device's memory. The rest is for the host's.
    const Tensor *on_device() const {
        return typed_ != nullptr && typed_->device() != nullptr ? typed_ : nullptr;
    }

    // NOLINTBEGIN(clang-analyzer-core.NullPointerArithm): rows that do not exist are not used
    void read(int64_t row, int64_t width, float *to) const {
        if (typed_ != nullptr) return typed_->read(row, std::span(to, width));
        std::copy_n(plain_ + row * width, width, to);
    }
    void write(int64_t row, int64_t width, const float *from) const {
        if (typed_ != nullptr) return typed_->write(row, std::span(from, width));
        std::copy_n(from, width, plain_ + row * width);
    }
    // The same for several rows, which on the engine's side lie `stride` apart.
    void read(Range rows, int64_t width, float *to, int64_t stride) const {
        if (are_short(rows, width))
            return copy_rows(plain_ + rows.first * width, width, rows.size(), width, to, stride);
        for (int64_t row = rows.first; row < rows.last; ++row, to += stride) read(row, width, to);
    }
    void write(Range rows, int64_t width, const float *from, int64_t stride) const {
        if (are_short(rows, width))
            return copy_rows(from, stride, rows.size(), width, plain_ + rows.first * width, width);
        for (int64_t row = rows.first; row < rows.last; ++row, from += stride)
            write(row, width, from);
    }
    void write_zeros(int64_t row, int64_t width) const {
        if (typed_ != nullptr) return typed_->write_zeros(row);
        std::fill_n(plain_ + row * width, width, 0.0F);
    }
    // NOLINTEND(clang-analyzer-core.NullPointerArithm)

private:
    bool are_short(Range rows, int64_t width) const {
        return typed_ == nullptr && rows.size() > 1 && width <= longest_short_row;
    }

    Float *plain_ = nullptr;
    const Tensor *typed_ = nullptr;
};

using InputRows = CallerRows<const float>;
using OutputRows = CallerRows<float>;

} // namespace rnnc
