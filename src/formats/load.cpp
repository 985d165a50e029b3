
#include "base/error.hpp"
#include "formats/onnx/import.hpp"
#include "formats/readers.hpp"

namespace rnnc {
namespace {

Model load_safetensors(const Source &source, std::string_view selection) {
    SafetensorsFile file(source);
    const bool saved = is_saved_model(file);
    if (saved && !selection.empty())
        fail(RNN_INVALID_ARGUMENT, "selection is ", in_quotes(selection),
             ", but a model saved by librnn_c holds its own structure; give no selection");

    Model model = saved ? read_saved_model(file) : read_state_dict(file, selection);
    blame_file("its metadata", [&] {
        for (const auto &[key, value] : file.header().metadata)
            if (!key.starts_with(reserved_key_prefix)) model.set_metadata(key, value);
    });
    return model;
}

} // namespace

Model load_model(const Source &source, std::string_view selection, const char *path) {
    const std::string first_bytes = source.text(0, std::min<int64_t>(source.size, 64));
    if (SafetensorsFile::recognises(first_bytes)) {
        Model model = load_safetensors(source, selection);
        if (path != nullptr) model.add_source(path);
        return model;
    }
    if (!onnx::recognises(first_bytes)) refuse_foreign_file(source);
    check_not_foreign_protobuf(source);
    return onnx::import_model(source, path, selection);
}

Model load_model_file(const char *path, std::string_view selection) {
    const Source source = file_source(path);
    try {
        return load_model(source, selection, path);
    } catch (const Error &error) {
        fail(error.status(), in_quotes(path), ": ", error.what());
    }
}

} // namespace rnnc
