#include "importer/importer.hpp"

#include "formats/file_ends.hpp"
#include "formats/readers.hpp"
#include "importer/keras/keras_file.hpp"
#include "importer/torch/torch_file.hpp"

namespace rnnc::importer {
namespace {

Model load_archive(const Source &source, std::string_view selection, Unpacker &unpacker) {
    Archive archive(unpacker, source.size);
    if (const auto folder = archive.folder_of("data.pkl"))
        return torch::read_archive(archive, *folder, source.size, selection);
    if (const auto folder = keras::folder_in(archive)) {
        refuse_selection(selection, "a Keras model");
        return keras::read_archive(archive, *folder, source.size, unpacker);
    }
    const auto is_array = [](const ZipMember &member) { return member.name.ends_with(".npy"); };
    if (archive.folder_of("archive_format") || std::ranges::any_of(archive.members(), is_array))
        refuse_foreign_file(source);
    fail(RNN_BAD_FILE, "the file is a zip archive, but none that Keras or PyTorch wrote; unpack it "
                       "first");
}

// Empty for a file that is the library's own to read, or to refuse.
std::optional<Model> imported(const Source &source, std::string_view selection,
                              Unpacker &unpacker) {
    const std::string start = source.text(0, std::min<int64_t>(source.size, 32));
    if (SafetensorsFile::recognises(start)) return std::nullopt;
    if (is_zip(start)) return load_archive(source, selection, unpacker);
    if (start.starts_with('\x80') && start.find(torch_magic_number) != std::string::npos)
        return torch::read_old_format(source, selection);
    if (!start.starts_with("\x89HDF\r\n\x1a\n")) return std::nullopt;
    refuse_selection(selection, "a Keras model");
    return keras::read_hdf5(source, unpacker);
}

} // namespace

std::string start_of_safetensors(const SafetensorsHeader &header) {
    const std::string text = print_header(header);
    const uint64_t length = text.size();
    return std::string(reinterpret_cast<const char *>(&length), sizeof length) + text;
}

Model load_model(const Source &source, std::string_view selection, Unpacker &unpacker) {
    std::optional<Model> model = imported(source, selection, unpacker);
    return model ? std::move(*model) : rnnc::load_model(source, selection);
}

Model load_model_file(const char *path, std::string_view selection, Unpacker &unpacker) {
    const Source source = file_source(path);
    try {
        std::optional<Model> model = imported(source, selection, unpacker);
        if (!model) return rnnc::load_model(source, selection, path);
        model->add_source(path);
        return std::move(*model);
    } catch (const Error &error) {
        fail(error.status(), in_quotes(path), ": ", error.what());
    }
}

} // namespace rnnc::importer
