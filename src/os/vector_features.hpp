// On Arm only the system knows which optional instructions the processor has.
#pragma once

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace rnnc {

#if defined(__aarch64__) && defined(__linux__)
inline bool has_neon_dot_products() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#elif defined(__aarch64__)
inline bool has_neon_dot_products() { return true; } // as every Mac has
#endif

} // namespace rnnc
