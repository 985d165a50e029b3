// Reads the files of Keras and PyTorch, for the rnn program and the Python package. It is no part
// of librnn_c, since those files lie in zip archives and HDF5, whose readers are as large as the
// library. Each host brings its own, as an Unpacker, and all that follows is shared.
//
//   archive   holds a zip archive's members to the limits
//   torch/    reads the pickle as data, finds the state dict, and shows it as safetensors
//   keras/    reads the configuration, finds each layer's weights, and writes the layers as nodes
#pragma once

#include "formats/safetensors.hpp"

namespace rnnc::importer {

struct ZipMember {
    std::string name;
    int64_t size; // as the archive claims it
};

// For one file. Each function throws if that is damaged, or if the host lacks the reader.
class Unpacker {
public:
    virtual ~Unpacker() = default;

    virtual std::vector<ZipMember> list_zip() = 0;
    // Fills `into`, which has the member's claimed size.
    virtual void read_zip(size_t index, std::span<char> into) = 0;

    // Turns an HDF5 file into safetensors. Each dataset of numbers becomes an F32 tensor under its
    // path, unless that starts with "optimizer". Each attribute of texts on a group becomes the
    // metadata PATH@NAME, with a line for each text. It refuses what points to other files, and
    // more than `most_bytes` in all.
    virtual std::string flatten_hdf5(std::string file, int64_t most_bytes) = 0;
};

// All of a safetensors file that comes before its tensors.
std::string start_of_safetensors(const SafetensorsHeader &header);

// What a file may unpack to, so that a small one cannot ask for much.
constexpr int64_t most_unpacked_bytes(int64_t file_size) {
    return (int64_t{64} << 20) + 32 * file_size;
}

// As the library's functions of these names, to which they leave every other kind of file.
Model load_model(const Source &source, std::string_view selection, Unpacker &unpacker);
Model load_model_file(const char *path, std::string_view selection, Unpacker &unpacker);

} // namespace rnnc::importer
