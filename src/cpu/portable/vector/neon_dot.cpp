#include "cpu/portable/vector/passes.hpp"

namespace rnnc::cpu::portable {

#if defined(__ARM_FEATURE_DOTPROD)
constinit const Passes neon_dot_passes = full_passes<S8ByS8>;
#endif

} // namespace rnnc::cpu::portable
