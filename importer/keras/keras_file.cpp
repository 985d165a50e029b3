#include "importer/keras/keras_file.hpp"

#include "importer/keras/networks.hpp"

namespace rnnc::importer::keras {
namespace {

constexpr const char *weights_member = "model.weights.h5";

[[noreturn]] void refuse_weights_alone() {
    fail(RNN_BAD_FILE,
         "the file holds a Keras model's weights alone, as save_weights writes them, and not its "
         "layers; in Keras, build the model, call load_weights, and then "
         "model.save(\"model.keras\")");
}

} // namespace

Model read_hdf5(const Source &source, Unpacker &unpacker) {
    WeightFile file(unpacker, source.text(0, source.size), source.size);
    const std::optional<std::string_view> config = file.attribute("", "model_config");
    if (!config) {
        if (file.has_weights_alone()) refuse_weights_alone();
        fail(RNN_BAD_FILE, "the file is HDF5, but no Keras model: it has no model_config");
    }
    const Version version(file.attribute("", "keras_version").value_or(""),
                          file.attribute("", "backend").value_or(""));
    const JsonDocument document(*config);
    Layer model = describe_model(document.root(), version);
    file.place_by_order(model, version);
    return write_model(model, version, file);
}

std::optional<std::string> folder_in(const Archive &archive) {
    const std::optional<std::string> folder = archive.folder_of(weights_member);
    return folder ? folder : archive.folder_of("model.weights.npz");
}

Model read_archive(Archive &archive, const std::string &folder, int64_t file_size,
                   Unpacker &unpacker) {
    if (!archive.has(folder + "config.json")) refuse_weights_alone();
    if (!archive.has(folder + weights_member))
        fail(RNN_UNSUPPORTED, "the Keras model has its weights in .npz; load it in Keras, and save "
                              "it again with the default weights_format");
    const JsonDocument metadata(archive.read(folder + "metadata.json"));
    const Version version(metadata.root()["keras_version"].text(), "");
    const JsonDocument document(archive.read(folder + "config.json"));
    Layer model = describe_model(document.root(), version);
    WeightFile file(unpacker, archive.read(folder + weights_member), file_size);
    file.place_by_path(model);
    return write_model(model, version, file);
}

} // namespace rnnc::importer::keras
