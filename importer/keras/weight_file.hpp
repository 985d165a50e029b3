// The HDF5 part of a model, and which of its tensors is which layer's weight.
#pragma once

#include "formats/safetensors.hpp"
#include "importer/archive.hpp"
#include "importer/keras/description.hpp"

namespace rnnc::importer::keras {

class WeightFile {
public:
    // `file_size` is that of the user's file, in which the HDF5 may lie.
    WeightFile(Unpacker &unpacker, std::string hdf5, int64_t file_size);
    WeightFile(const WeightFile &) = delete;
    WeightFile &operator=(const WeightFile &) = delete;

    std::optional<std::string_view> attribute(std::string_view group, std::string_view name) const;
    bool has_weights_alone() const;

    // These two fill in every slot. They refuse a layer with more or fewer weights than it should
    // have, since that one computes something else.
    void place_by_order(Layer &model, const Version &version) const;
    void place_by_path(Layer &model) const;

    graph::Shape shape_of(const Slot &slot) const;
    FloatArray read(const Slot &slot);

private:
    std::vector<std::string> weight_names(const std::string &group) const;

    Allowance allowance_;
    std::string bytes_;
    SafetensorsFile file_;
};

} // namespace rnnc::importer::keras
