#include "os/external_file.hpp"

#include "base/error.hpp"
#include "os/paths.hpp"

#include <algorithm>
#include <filesystem>

namespace rnnc {
namespace {

bool is_within(const std::filesystem::path &path, const std::filesystem::path &folder) {
    return !folder.empty() &&
           std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
               folder.end();
}

} // namespace

std::string find_external_file(const char *model_path, std::string_view location) {
    namespace files = std::filesystem;
    const auto fail_outside = [&] {
        fail(RNN_BAD_FILE, "its numbers are in ", in_quotes(location),
             ", which is not a file within the model's folder, or within its target's if the model "
             "is a link; put the data itself beside the model");
    };
    const files::path relative = path_named(location).lexically_normal();
    if (location.empty() || location.find('\0') != std::string_view::npos ||
        relative.has_root_path() || *relative.begin() == "..")
        fail_outside();

    // In Hugging Face's cache, the model and its data are both links into a folder of blobs.
    const files::path model = path_named(model_path);
    std::error_code error;
    const files::path folder = real_path(files::absolute(model, error).parent_path(), error);
    const files::path target_folder = real_path(model, error).parent_path();
    const bool is_beside_link =
        files::is_symlink(folder / relative, error) || files::exists(folder / relative, error);
    const files::path path = real_path((is_beside_link ? folder : target_folder) / relative, error);
    if (error)
        fail(RNN_IO_ERROR, "cannot open ", in_quotes(location),
             ", which holds its numbers and belongs beside the model: ", error.message());
    if (!is_within(path, folder) && !is_within(path, target_folder)) fail_outside();
    return utf8_of(path);
}

} // namespace rnnc
