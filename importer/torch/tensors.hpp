// How torch.save pickles a tensor: as a call that would make a strided view of a storage, whose
// bytes lie outside the pickle.
#pragma once

#include "importer/torch/pickle.hpp"

#include <compare>
#include <optional>
#include <span>

namespace rnnc::importer::torch {

struct Storage {
    std::string_view key;
    std::string_view dtype; // as safetensors names it
    int64_t element_bytes;
    int64_t count;
    int64_t first; // the element at which a view of an old file starts

    auto operator<=>(const Storage &) const = default;
};

// Empty for any other object.
std::optional<Storage> as_storage(const Object &object);

struct Tensor {
    // 0 for one that cannot be read, whose dtype then says why.
    int64_t byte_count() const;
    // Dense, and in the order of this machine's bytes.
    void copy(std::string_view storage_bytes, bool is_big_endian, std::span<char> into) const;

    Storage storage;
    int64_t offset = 0;
    std::vector<int64_t> shape{};
    std::vector<int64_t> strides{};

    auto operator<=>(const Tensor &) const = default;
};

// Empty for any other object.
std::optional<Tensor> as_tensor(const Object &object);
// Stands for weights that were packed as codes.
Tensor quantized_tensor();

} // namespace rnnc::importer::torch
