// Reads a tensor's numbers, from the model's own bytes or from a file beside it.
#pragma once

#include "formats/onnx/symbolic.hpp"
#include "formats/onnx/wire.hpp"
#include "os/file.hpp"

#include <set>

namespace rnnc::onnx {

class StoredTensors {
public:
    // `model_path` is null for a model in memory.
    StoredTensors(const Source &model, const char *model_path, Budget &budget)
        : model_(model), model_path_(model_path), budget_(budget) {}

    // All floating-point types become f32.
    Symbolic read(const graph::Constant &constant);
    // Gives it its type and shape, and unless it is larger than this, its elements too.
    void load(graph::Constant &constant, int64_t most_numbers);
    // The files of external data that have been read, by their true paths.
    const std::set<std::string> &external_files() const { return external_files_; }

private:
    Source checked_bytes(const StoredTensor &stored);
    Source bytes_within(const StoredTensor &stored) const;
    Source external_bytes(const StoredTensor &stored, int64_t byte_count);
    Source open(std::string_view location);

    const Source &model_;
    const char *model_path_;
    Budget &budget_;
    std::set<std::string> external_files_;
};

} // namespace rnnc::onnx
