// Reads a tensor's numbers, from the model's own bytes or from a file beside it.
#pragma once

#include "formats/onnx/limits.hpp"
#include "formats/onnx/wire.hpp"
#include "os/file.hpp"

#include <set>

namespace rnnc::onnx {

class StoredTensors {
public:
    // `model_path` is null for a model in memory.
    StoredTensors(const Source &model, const char *model_path)
        : model_(model), model_path_(model_path) {
        allow_for_file(model.size);
    }

    // Gives each of its constants its type, its shape and its elements.
    void load(Graph &graph);
    // Tensors may name the same bytes, and a selection may read one many times.
    void spend(int64_t bytes);
    int64_t bytes_left() const { return left_; }
    // The files of external data that have been read, by their true paths.
    const std::set<std::string> &external_files() const { return external_files_; }

private:
    static constexpr int64_t bytes_at_first = int64_t{64} << 20;
    static constexpr int64_t per_file_byte = 32;

    void load(graph::Constant &constant);
    void allow_for_file(int64_t bytes) { left_ += std::min(bytes, max_elements) * per_file_byte; }
    Source checked_bytes(const StoredTensor &stored);
    Source bytes_within(const StoredTensor &stored);
    Source external_bytes(const StoredTensor &stored, int64_t byte_count);
    Source open(std::string_view location);

    const Source &model_;
    const char *model_path_;
    int64_t left_ = bytes_at_first;
    std::set<std::string> external_files_;
};

} // namespace rnnc::onnx
