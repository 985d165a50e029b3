// The constants that entry points of several kinds take.
#pragma once

#include "model/constants.hpp"
#include "model/model.hpp"

namespace rnnc {

inline Role as_role(int32_t role) { return checked<Role>(Family::role, "role", role); }
inline Convention as_convention(int32_t convention) {
    return checked<Convention>(Family::convention, "convention", convention);
}
inline ElementType as_type(int32_t type) {
    return checked<ElementType>(Family::element_type, "type", type);
}

} // namespace rnnc
