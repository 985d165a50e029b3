// The container: a header's length in 8 bytes, the header, then the tensors' bytes.
#pragma once

#include "model/model.hpp"
#include "os/file.hpp"

#include <set>

namespace rnnc {

// The JSON at the start of a safetensors file.
struct TensorEntry {
    std::string type;
    std::vector<int64_t> shape;
    std::vector<int64_t> offsets; // of its first byte and past its last, from the header's end
};

struct SafetensorsHeader {
    std::map<std::string, TensorEntry, std::less<>> tensors;
    Metadata metadata;
};

SafetensorsHeader parse_header(std::string_view text);
std::string print_header(const SafetensorsHeader &header);

class SafetensorsFile {
public:
    static bool recognises(std::string_view first_bytes);

    // Checks that the tensors fill the file exactly, so none is larger than the file warrants.
    explicit SafetensorsFile(Source source);

    const SafetensorsHeader &header() const { return header_; }
    bool has(std::string_view name) const { return header_.tensors.contains(name); }
    // For a key that describes the file, not the model.
    void remove_metadata(const std::string &key) { header_.metadata.erase(key); }
    // These refuse a tensor that is missing, or of another rank or shape.
    const TensorEntry &entry(const std::string &name) const;
    std::vector<float> read_floats(const std::string &name) const;
    const std::vector<int64_t> &matrix_shape(const std::string &name) const;
    void read_into(Model &model, int layer, int direction_index, Role role,
                   const std::string &name);
    // The same for a matrix that was saved in the model's precision.
    void read_narrow_matrix(Model &model, int layer, int direction_index, Role role,
                            const std::string &name);
    // The bytes of a tensor of one axis, for as long as this object lives.
    Source claim_vector(const std::string &name, graph::DataType type);

    // So that a loader can prove that it left nothing behind.
    bool was_read(const std::string &name) const { return read_.contains(name); }

private:
    void claim(const std::string &name, const std::vector<int64_t> &shape, const std::string &user);

    Source source_;
    int64_t data_start_ = 0;
    SafetensorsHeader header_;
    std::set<std::string> read_;
};

struct NamedTensor {
    std::string name;
    std::vector<int64_t> shape;
    graph::DataType type;
    std::span<const std::byte> elements;
};

// Of the f32 vector that has a scale for each row of an integer matrix.
inline std::string name_of_scales(const std::string &matrix) { return matrix + "_scales"; }

void write_safetensors(const char *path, std::vector<NamedTensor> tensors, Metadata metadata);

} // namespace rnnc
