#include "cpu/portable/vector/table.hpp"

namespace rnnc::cpu::portable {

#if defined(__SSE2__)
constinit const Routines baseline_routines = routines_named("sse2");
#elif defined(__ARM_NEON)
constinit const Routines baseline_routines = routines_named("neon");
#else
constinit const Routines baseline_routines = routines_named("simd128");
#endif

} // namespace rnnc::cpu::portable
