#include "files.hpp"

#include "base/text.hpp"
#include "npy.hpp"
#include "os/file.hpp"
#include "os/new_file.hpp"
#include "sound_output.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

namespace {

// The beginning of a file may end within a character. Some formats of models are JSON.
bool is_plain_text(std::string_view beginning) {
    const auto is_control = [](unsigned char byte) {
        return byte < ' ' && byte != '\t' && byte != '\r' && byte != '\n';
    };
    return std::ranges::none_of(beginning, is_control) && !beginning.starts_with('{') &&
           rnnc::valid_utf8_length(beginning) + 3 >= beginning.size();
}

} // namespace

std::string read_file(const std::string &path) {
    if (std::error_code absent; path != "-" && std::filesystem::is_directory(path, absent))
        fail("it is a directory");
    return read_all(
        rnnc::Descriptor(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY)));
}

std::string read_all(const rnnc::Descriptor &file) {
    struct stat status {};
    if (file.number < 0 || fstat(file.number, &status) != 0) fail(last_system_error());
    std::string bytes;
    bytes.reserve(status.st_size);
    for (std::array<char, 1 << 16> piece{};;) {
        const ssize_t got =
            rnnc::uninterrupted([&] { return read(file.number, piece.data(), piece.size()); });
        if (got < 0) fail(last_system_error());
        if (got == 0) return bytes;
        bytes.append(piece.data(), got);
    }
}

std::string start_of_file(const std::string &path) {
    if (std::error_code absent; path == "-" || !std::filesystem::is_regular_file(path, absent))
        return "";
    const rnnc::Source file = rnnc::file_source(path.c_str());
    return file.text(0, std::min<int64_t>(file.size, 4096));
}

bool has_ending(std::string_view path, std::string_view ending) {
    return path.size() >= ending.size() &&
           std::ranges::equal(path.substr(path.size() - ending.size()), ending, {},
                              [](unsigned char letter) { return std::tolower(letter); });
}

std::filesystem::path resolved(const std::filesystem::path &path) {
    std::error_code unreadable;
    const auto whole =
        std::filesystem::weakly_canonical(std::filesystem::absolute(path), unreadable);
    return unreadable ? path : whole;
}

void refuse_to_replace(const std::vector<std::filesystem::path> &sources,
                       const std::string &output) {
    // A terminal may well be both read and written.
    if (std::error_code absent; !std::filesystem::is_regular_file(output, absent)) return;
    for (const std::filesystem::path &source : sources)
        if (is_same_file(source.string(), output))
            fail("the output would replace ",
                 source == "-" ? "the file on standard input" : source.string(),
                 ", which this command reads; name another file");
}

void refuse_to_replace_model(const std::string &output) {
    const std::string beginning = start_of_file(output);
    const bool is_alike = has_ending(output, ".wav")
                              ? is_wav(beginning)
                              : has_ending(output, ".npz") && beginning.starts_with("PK") &&
                                    beginning.find(".npy") != std::string::npos;
    if (!is_alike && !is_npy(beginning) && !is_plain_text(beginning))
        fail("the output would replace ", output,
             ", which holds a model or other data that is neither CSV nor .npy; name another file");
}

void check_model_output(const std::string &output, bool overwrite) {
    const rnnc::NewFile trial(output);
    if (!overwrite && std::filesystem::exists(output))
        fail(output, " exists, and would be lost; name a new file, or add `--overwrite`");
}

bool is_saved_model(const std::string &path) {
    const rnnc::Source file = rnnc::file_source(path.c_str());
    int64_t header_size = 0;
    constexpr int64_t header_start = sizeof header_size;
    if (file.size < header_start) return false;
    file.read(0, {reinterpret_cast<char *>(&header_size), header_start});
    return header_size > 0 && header_size <= file.size - header_start &&
           file.text(header_start, header_size).find("\"librnn_c.format\":") != std::string::npos;
}
