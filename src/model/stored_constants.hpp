// How a file holds a graph's constants: each in its own type, but the weights of products in the
// model's precision. A plan starts from the same rounded weights, and so gives what the file will.
#pragma once

#include "model/network.hpp"
#include "model/precision.hpp"

#include <map>

namespace rnnc::graph {

int64_t stored_size(DataType type);
// That of its matrices.
DataType stored_type(Precision precision);

struct Storage {
    int64_t scale_count(int64_t count) const { return depth != 0 ? count / depth : 0; }
    bool operator==(const Storage &) const = default;

    DataType type = DataType::undefined;
    // Codes have a scale for each output channel, whose `depth` elements lie `stride` apart. Both
    // are 0 for anything else.
    int64_t depth = 0;
    int64_t stride = 0;
};

// A model holds no more of a double than f32 does.
inline Storage own_storage(DataType type) { return {type == DataType::f64 ? DataType::f32 : type}; }

struct StoredElements {
    std::vector<std::byte> elements;
    std::vector<float> scales;
};

StoredElements encoded(const Block &block, const Storage &storage);
void decode(const StoredElements &stored, const Storage &storage, const Block &block);

// Knows which of a graph's constants are narrow: those of f32 that nodes read only as the weights
// of products.
class StoredConstants {
public:
    StoredConstants(const Network &network, Precision precision);

    Storage storage_of(const Constant &constant) const;
    // Of those that count_of_weights() counts.
    int64_t weight_bytes() const;
    // Refuses weights that the precision cannot hold.
    void check_fit() const;
    // What saving and loading would give.
    Network rounded() const;

private:
    const Network &network_;
    Precision precision_;
    std::map<const Block *, Storage> narrow_;
};

} // namespace rnnc::graph
