// Lays out one stage's weights as its kernels read them (kernel.hpp), padded with zeros.
#pragma once

#include "cpu/kernel.hpp"
#include "os/memory.hpp"

#include <span>

namespace rnnc::cpu {

// Places are handed out first. Packing then copies from the model, and may be repeated for as long
// as the model's weights stay where they are.
class WeightPacker {
public:
    enum class Order { unit_by_depth, depth_by_unit };

    WeightPacker(int64_t unit_count, const KernelFactory &kernels)
        : unit_count_(unit_count), lanes_(kernels.lanes()), encode_(kernels.weight_encoder()) {}

    struct Gate {
        std::span<const float> weights;
        std::span<const float> scales{}; // for each unit, where the model fixes them
    };

    // The element-wise sum of these vectors, each with a number per unit. The last may be empty.
    Place add_vector(std::vector<std::span<const float>> addends,
                     std::vector<float> own_addend = {});
    // Fills in where the product's columns lie. Integers need the order unit_by_depth.
    void add_columns(Product &product, std::vector<Gate> gates, Order order);
    void seat_riding_sums(const KernelSpec &spec);

    // Whether its weights lie at the start of what this one packs.
    bool starts_with(const WeightPacker &other) const;

    int64_t size() const { return size_; }
    int64_t vector_count() const { return divide_up(unit_count_, lanes_); }
    // The buffer started as zeros. Threads may pack different vectors of units at once.
    void pack(float *packed, Range vectors) const;

private:
    struct Vector {
        int64_t offset;
        std::vector<std::span<const float>> addends;
        std::vector<float> own_addend;
    };
    struct Columns {
        Product product;
        std::vector<Gate> gates;
        Order order;
    };

    int64_t take(int64_t size);
    void gather(const Columns &columns, size_t gate, Range units, Range ks, float *to) const;
    void pack_columns(const Columns &columns, float *packed, int64_t vector) const;
    void pack_narrow_column(const Columns &columns, size_t gate, Range units, float *packed,
                            float *column) const;
    void pack_riding_sums(float *packed) const;

    int64_t unit_count_;
    int64_t lanes_;
    WeightEncoder *encode_;
    int64_t size_ = 0;
    std::vector<Vector> vectors_;
    std::vector<Columns> columns_;
    std::vector<Place> paired_starts_; // of the sums that carry another, and of those that ride
};

} // namespace rnnc::cpu
