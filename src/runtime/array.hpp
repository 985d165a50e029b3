// Numbers of any type and layout: what an rnn_tensor describes. A row is one run of its last axis.
#pragma once

#include "base/coding.hpp"
#include "base/sizes.hpp"

#include <array>
#include <vector>

namespace rnnc {

class Array {
public:
    static constexpr int64_t max_rank = 3;

    // It has no memory yet. Strides count elements, and without them it is dense.
    Array(ElementType type, std::span<const int64_t> shape, std::span<const int64_t> strides = {});
    // `count` elements from `data` on are there to be used.
    void place_at(void *data, int64_t count);
    void set_quantization(double scale, double shift);

    ElementType type() const { return coding_.type; }
    const Coding &coding() const { return coding_; }
    // Until then its codes stand for no numbers.
    bool lacks_quantization() const { return is_integer(type()) && !is_quantized_; }
    std::span<const int64_t> shape() const { return std::span(shape_).last(rank_); }
    std::span<const int64_t> strides() const { return std::span(strides_).last(rank_); }
    int64_t count() const { return row_count() * shape_.back(); }
    // From its first element to its last.
    int64_t extent() const { return extent_; }
    void *data() const { return data_; }
    std::span<const std::byte> bytes() const {
        return {data_, static_cast<size_t>(extent_ * size_of(type()))};
    }
    bool is_dense() const { return is_dense_; }

    // Each refuses the array, naming it.
    void check_shape(const char *name, std::span<const int64_t> expected,
                     const char *meaning) const;
    void check_holds_numbers(const char *name) const;

    // Of `values.size()` elements from `first` on.
    void read(int64_t row, std::span<float> values, int64_t first = 0) const {
        coding_.decode(element_at(row, first), values, strides_.back());
    }
    void write(int64_t row, std::span<const float> values, int64_t first = 0) const {
        coding_.encode(values, element_at(row, first), strides_.back());
    }
    void write_zeros(int64_t row) const;

    std::vector<float> read_all() const;
    void write_all(std::span<const float> values) const;
    void copy_from(const Array &source) const;

private:
    int64_t row_count() const { return shape_[0] * shape_[1]; }
    std::byte *element_at(int64_t row, int64_t column) const {
        return data_ + (row / shape_[1] * strides_[0] + row % shape_[1] * strides_[1] +
                        column * strides_[2]) *
                           size_of(type());
    }
    void measure();

    Coding coding_;
    bool is_quantized_ = false;
    int64_t rank_;
    std::array<int64_t, max_rank> shape_{1, 1, 1}; // a lower rank lacks the first axes
    std::array<int64_t, max_rank> strides_{};
    int64_t extent_ = 0;
    bool is_dense_ = true;
    std::byte *data_ = nullptr;
};

} // namespace rnnc
