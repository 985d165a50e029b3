// What the module imports from JavaScript (bindings/javascript/src/host.ts). There is no file
// system: a path names bytes that the caller has lent for one call.
#pragma once

#include <cstddef>

#define RNN_FROM_HOST(name) [[clang::import_module("host"), clang::import_name(#name)]] auto name

namespace rnnc::host {

// -1 if there is no such file.
RNN_FROM_HOST(file_size)(const char *path)->double;
RNN_FROM_HOST(read_file)(const char *path, double offset, void *into, size_t byte_count)->void;
// To the end of the one file that is being saved. False if the host has no memory for it.
RNN_FROM_HOST(write_file)(const void *bytes, size_t byte_count)->bool;

} // namespace rnnc::host
