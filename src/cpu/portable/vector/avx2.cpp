#include "cpu/portable/vector/table.hpp"

namespace rnnc::cpu::portable {

#if defined(__AVX2__)
constinit const Routines avx2_routines = routines_named("avx2");
#endif

} // namespace rnnc::cpu::portable
