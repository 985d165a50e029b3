// A plan's weights on the device, in two buffers. `numbers` is f32: vectors, embeddings and scales,
// after all the master weights if the plan trains. `matrices` is packed in the plan's precision.
#pragma once

#include "model/tensors.hpp"
#include "opencl/copy.hpp"

namespace rnnc::opencl {

// A row of a session's states is [all hidden states][a second copy of them][all cell states].
struct StateLayout {
    explicit StateLayout(const Structure &structure);

    // A hidden state's is that of its first copy.
    int64_t offset(int layer, int side, State state) const {
        return offsets.at({layer, side, state});
    }

    std::map<std::tuple<int, int, State>, int64_t> offsets;
    int64_t hidden_copy_size = 0;
    int64_t stride = 0;
};

struct PackedMatrix {
    int64_t by_depth = 0; // [k][gates x units], within the matrices
    int64_t by_unit = 0;  // [gates x units][k], for backward
    int64_t biases = 0;   // within the numbers
    int64_t code_values = 0;
};

// What goes before product.cl.
std::string format_definitions(Precision precision, const Coding &static_data = {});
std::optional<Role> bias_of(Role matrix);

class Weights {
public:
    Weights(const Queue &queue, const Model &model, Precision precision, bool for_training);

    // Of weights that are set, and are not packed.
    int64_t vector_offset(int layer, int side, Role role) const {
        return vectors_.at({layer, side, role});
    }
    const PackedMatrix &matrix(int layer, int side, Role role) const {
        return packed_.at({layer, side, role});
    }
    int64_t bytes() const { return numbers.bytes() + matrix_count_ * size_of(type); }

    // For a training plan, once the master weights have changed.
    void repack(const Queue &queue) const;

    const ElementType type;
    const Tensors tensors;
    const StateLayout states;
    Buffer numbers;
    Owned<cl_mem> matrices;
    // Within the numbers.
    int64_t zeros = 0; // as many as any product has columns
    int64_t one = 0;
    int64_t initial_states = 0; // one row

private:
    using Key = std::tuple<int, int, Role>;

    void place_matrices(bool for_training);
    void pack_by_depth(const Queue &queue, const Tensor &tensor, View from, Range rows) const;
    // Integers have a scale for each row.
    void pack_from_host(const Queue &queue, const Tensor &tensor, std::span<const float> values,
                        std::span<const float> scales) const;
    void gather_initial_states(const Queue &queue) const;

    Copier copier_;
    std::map<Key, int64_t> vectors_;
    std::map<Key, PackedMatrix> packed_;
    int64_t matrix_count_ = 0;
};

} // namespace rnnc::opencl
