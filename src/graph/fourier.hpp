// The discrete Fourier transform, written in the Builder's primitives, so that every engine runs it
// with the kernels that it has for products.
//
// Each pass of Cooley and Tukey's recursion is a product with a small matrix, followed by an
// element-wise rotation. The real and the imaginary parts lie in two planes, so a product's depth
// is one axis, and a signal's bits do not depend on how many others there are. A length with a
// large prime factor becomes a convolution, as Bluestein showed, which two such transforms compute.
#pragma once

#include "graph/operators.hpp"

namespace rnnc::graph {

inline constexpr int64_t max_transform_length = int64_t{1} << 22;

// What a transform need not read or write costs nothing in its first or last pass.
struct Transform {
    int64_t length;
    int64_t kept;       // so many of the first results
    int64_t kept_parts; // 1 for only their real parts, else 2
    bool is_inverse;    // it then divides by the length
};

// From [..., parts, samples] to [..., kept, kept_parts]. A real signal has one part. There are at
// most `length` samples, and the missing ones are zeros. The tables are kept for the call's node.
Value transformed(Call &call, const Value &planes, const Transform &transform);

} // namespace rnnc::graph
