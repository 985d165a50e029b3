// The arguments that entry points of several kinds take.
#pragma once

#include "api/barrier.hpp"
#include "model/constants.hpp"
#include "model/model.hpp"
#include "runtime/tensor.hpp"

namespace rnnc {

inline Role as_role(int32_t role) { return checked<Role>(Family::role, "role", role); }
inline Convention as_convention(int32_t convention) {
    return checked<Convention>(Family::convention, "convention", convention);
}
inline ElementType as_type(int32_t type) {
    return checked<ElementType>(Family::element_type, "type", type);
}

// Without strides it is dense.
inline Tensor as_tensor(int32_t type, const int64_t *shape, const int64_t *strides, int64_t rank) {
    const std::span axes = buffer(shape, "shape", rank, "rank");
    return {as_type(type), axes, {strides, strides != nullptr ? axes.size() : 0}};
}

} // namespace rnnc
