// Lays out one stage's weights as its kernels read them (kernel.hpp), padded with zeros.
#pragma once

#include "base/aligned_buffer.hpp"
#include "cpu/kernel.hpp"

#include <span>

namespace rnnc::cpu {

// Places are handed out first, and everything is copied at the end, into one buffer.
class WeightPacker {
public:
    WeightPacker(int64_t unit_count, int64_t lanes) : unit_count_(unit_count), lanes_(lanes) {}

    // The element-wise sum of these vectors, each with a number per unit.
    Place add_vector(std::vector<std::span<const float>> addends);
    // Each gate is [unit][depth]. Fills in where the product's columns lie.
    void add_columns(Product &product, std::vector<std::span<const float>> gates);

    AlignedBuffer pack(const KernelSpec &spec) const;

private:
    struct Vector {
        int64_t offset;
        std::vector<std::span<const float>> addends;
    };
    struct Columns {
        Product product;
        std::vector<std::span<const float>> gates;
    };

    int64_t take(int64_t size);
    void seat_riding_sums(const KernelSpec &spec, float *packed) const;
    void pack_columns(const Columns &columns, float *packed) const;

    int64_t unit_count_;
    int64_t lanes_;
    int64_t size_ = 0;
    std::vector<Vector> vectors_;
    std::vector<Columns> columns_;
};

} // namespace rnnc::cpu
