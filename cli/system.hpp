// What the program does in one way on Unix and in another on Windows. Each has a folder here.
#pragma once

#include "os/descriptor.hpp"

#include <filesystem>
#include <string>

// Every system takes this name for standard output.
inline constexpr const char *standard_output_name = "/dev/stdout";

// Under any name or link. Sources that are empty are not there, and "-" is standard input.
bool is_same_file(const std::string &source, const std::string &output);

// Whether it is a pipe or a device, which is written as it is, and not replaced.
bool is_stream(const std::string &path);

// Keeps other runs of the program out of a folder, while `lock` is open. False if one is in it.
bool lock_folder(const std::filesystem::path &folder, rnnc::Descriptor &lock);
void remove_locked_folder_if_empty(const std::filesystem::path &folder, rnnc::Descriptor &lock);
