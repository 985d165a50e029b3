// A copy of the file without the numbers of its large tensors, which are nearly all of it. In their
// place it says where they lie, so that each is read straight into its tensor when it is needed.
#pragma once

#include "os/file.hpp"

namespace rnnc::onnx {

// A field of our own in a TensorProto, far from ONNX's. Its message has these two.
inline constexpr uint32_t extent_field = 100'000;
inline constexpr uint32_t extent_offset_field = 1;
inline constexpr uint32_t extent_size_field = 2;

std::string outline_of(const Source &source);

[[noreturn]] void fail_damaged(const char *cause);

} // namespace rnnc::onnx
