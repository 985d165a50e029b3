// NumPy's .npz files: zip archives with an .npy file for each name.
#pragma once

#include <map>
#include <string>

// By its content, and only a regular file.
bool is_npz_file(const std::string &path);

// The bytes of each array's .npy file, by its name.
using NamedArrays = std::map<std::string, std::string>;

NamedArrays read_npz(const std::string &path);
std::string npz_bytes(NamedArrays arrays);
