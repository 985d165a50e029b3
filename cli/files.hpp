// How the commands read their files, and keep from writing over them.
#pragma once

#include "failure.hpp"
#include "system.hpp"

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <vector>

inline std::string last_system_error() { return std::generic_category().message(errno); }

// "-" is standard input.
std::string read_file(const std::string &path);
std::string read_all(const rnnc::Descriptor &file);
// Enough to tell its kind. Empty unless it is a regular file, since a pipe can be read only once.
std::string start_of_file(const std::string &path);
// In any case, since Windows' programs often write capitals.
bool has_ending(std::string_view path, std::string_view ending);

// Puts a file's name before any complaint of `work`.
template <class Work>
auto blame(const std::string &path, Work work) {
    try {
        return work();
    } catch (const std::runtime_error &error) {
        fail(path == "-" ? "standard input" : path, ": ", error.what());
    }
}

template <class Parse>
auto with_file(const std::filesystem::path &file, Parse parse) {
    const std::string path = file.string();
    return blame(path, [&] { return parse(read_file(path)); });
}

// The same for two names of one file, even if it does not exist yet.
std::filesystem::path resolved(const std::filesystem::path &path);

// Under any name or link. "-" is standard input.
void refuse_to_replace(const std::vector<std::filesystem::path> &sources,
                       const std::string &output);

// Lets the output of a run replace only what an earlier one might have written.
void refuse_to_replace_model(const std::string &output);

// Finds out early that a model cannot be saved there.
void check_model_output(const std::string &output, bool overwrite);

// As opposed to a state dict or an ONNX file.
bool is_saved_model(const std::string &path);
