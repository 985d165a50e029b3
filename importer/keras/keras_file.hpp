// Keras's two formats. Each has a description of the model in JSON, and the weights in HDF5.
//
//   description   reads that JSON into a tree of layers, and says which weights each must have
//   weight_file   finds those weights, by their order in .h5 and by their paths in .keras
//   networks      follows the calls of a Sequential or Functional model, and makes the ports
//   layer_kinds   lists the classes, whose functions write each call as nodes through a Call
//
// Where Keras's versions compute different things, the one that wrote the file decides.
#pragma once

#include "importer/archive.hpp"

namespace rnnc::importer::keras {

Model read_hdf5(const Source &source, Unpacker &unpacker);

// The folder that holds a model's members. It is empty unless somebody has zipped them again.
std::optional<std::string> folder_in(const Archive &archive);
Model read_archive(Archive &archive, const std::string &folder, int64_t file_size,
                   Unpacker &unpacker);

} // namespace rnnc::importer::keras
