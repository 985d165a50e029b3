
#include "base/error.hpp"
#include "formats/onnx/import.hpp"
#include "formats/readers.hpp"

namespace rnnc {
namespace {

Model load_safetensors(const Source &source, std::string_view selection) {
    SafetensorsFile file(source);
    const bool saved = is_saved_model(file);
    if (saved) refuse_selection(selection, "a model saved by librnn_c");

    Model model = saved ? read_saved_model(file) : read_state_dict(file, selection);
    blame_file("its metadata", [&] {
        for (const auto &[key, value] : file.header().metadata)
            if (!key.starts_with(reserved_key_prefix)) model.set_metadata(key, value);
    });
    return model;
}

} // namespace

void refuse_selection(std::string_view selection, const char *kind) {
    if (!selection.empty())
        fail(RNN_INVALID_ARGUMENT, "selection is ", in_quotes(selection), ", but ", kind,
             " holds its own structure; give no selection");
}

Model load_model(const Source &source, std::string_view selection, const char *path) {
    const std::string first_bytes = source.text(0, std::min<int64_t>(source.size, 64));
    std::optional<Model> model;
    if (SafetensorsFile::recognises(first_bytes)) {
        model = load_safetensors(source, selection);
    } else if (onnx::recognises(first_bytes)) {
        check_not_foreign_protobuf(source);
        return onnx::import_model(source, path, selection);
    } else {
        model = read_audio_model(source);
        if (!model) refuse_foreign_file(source);
        refuse_selection(selection, "an audio model");
    }
    if (path != nullptr) model->add_source(path);
    return std::move(*model);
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
