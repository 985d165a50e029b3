#include "formats/load.hpp"

#include "base/error.hpp"
#include "formats/onnx/import.hpp"
#include "formats/saved_model.hpp"
#include "formats/state_dict.hpp"

namespace rnnc {
namespace {

struct ForeignFormat {
    std::string_view signature;
    const char *what;
    const char *advice;
};

constexpr const char *export_advice =
    "in PyTorch, save the weights with safetensors.torch.save_file(model.state_dict(), path)";
constexpr const char *fetch_advice = "copy or download the model again";

constexpr auto foreign_formats = std::to_array<ForeignFormat>({
    {"PK\x03\x04", "a zip archive, such as a PyTorch pickle from torch.save", export_advice},
    {"\x80\x02", "a Python pickle, such as an old file from torch.save", export_advice},
    {"\x80\x03", "a Python pickle", export_advice},
    {"\x80\x04", "a Python pickle", export_advice},
    {"\x80\x05", "a Python pickle", export_advice},
    {"version https://git-lfs", "a Git LFS pointer", "fetch the model with `git lfs pull`"},
    {"\x89HDF", "an HDF5 file, as from Keras",
     "export it with tf2onnx, or pass its arrays to rnn_model_set_weights"},
    {"\x93NUMPY", "a NumPy array", "it may be the model's input, but it is no model"},
    {"\x1f\x8b", "compressed with gzip", "unpack it first"},
    {"<", "a web page or XML", fetch_advice},
    {"{", "JSON text", "pass the .safetensors file that it came with"},
});

[[noreturn]] void refuse(std::string_view first_bytes) {
    if (first_bytes.empty()) fail(RNN_BAD_FILE, "the file is empty; ", fetch_advice);
    if (first_bytes.size() <= sizeof(uint64_t))
        fail(RNN_BAD_FILE, "the file is cut off after ", counted(std::ssize(first_bytes), "byte"),
             "; ", fetch_advice);
    for (const ForeignFormat &format : foreign_formats)
        if (first_bytes.starts_with(format.signature))
            fail(RNN_BAD_FILE, "the file is neither ONNX nor safetensors, but ", format.what, "; ",
                 format.advice);
    fail(RNN_BAD_FILE, "the file is neither ONNX nor safetensors; ", export_advice);
}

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
    if (onnx::recognises(first_bytes)) return onnx::import_model(source, path, selection);
    refuse(first_bytes);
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
