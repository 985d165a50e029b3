#include "opencl/binary_cache.hpp"

#include "os/environment.hpp"
#include "os/file.hpp"

namespace rnnc::opencl {
namespace {

// A file is the key, this line, and the binary. A driver may crash on a damaged one.
std::string checksum_line(std::string_view binary) {
    return concat("\n", std::hash<std::string_view>()(binary), "\n");
}

} // namespace

BinaryCache::BinaryCache() : folder_(cache_folder()) {}

std::filesystem::path BinaryCache::path_for(const std::string &key) const {
    return folder_ / concat(std::hash<std::string>()(key), ".bin");
}

std::string BinaryCache::find(const std::string &key) const {
    constexpr int64_t largest_file = 256 << 20;
    try {
        const Source file = file_source(path_for(key).c_str());
        const std::string text = file.text(0, std::min(file.size, largest_file));
        const size_t start = text.find('\n', key.size() + 1) + 1;
        const std::string binary = text.substr(start);
        return text.starts_with(key + checksum_line(binary)) ? binary : "";
    } catch (const Error &) {
        return "";
    }
}

void BinaryCache::store(const std::string &key, const std::string &binary) const {
    std::error_code ignored;
    std::filesystem::create_directories(folder_, ignored);
    const std::string text = key + checksum_line(binary) + binary;
    try {
        replace_file(path_for(key).c_str(), std::array{std::as_bytes(std::span(text))});
    } catch (const Error &) { // NOLINT(bugprone-empty-catch): the next build will take longer
    }
}

} // namespace rnnc::opencl
