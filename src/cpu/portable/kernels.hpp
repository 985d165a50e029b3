// Kernels of code that was compiled with the library, for any processor and for processes that may
// not generate code. routines.hpp says how they work.
#pragma once

#include "cpu/kernel.hpp"

namespace rnnc::cpu::portable {

// The baseline is what every processor of this architecture has.
enum class Vectors { baseline, widest };

std::unique_ptr<KernelFactory> create_kernels(Vectors vectors);
// Such as "neon".
const char *name_of(Vectors vectors);

} // namespace rnnc::cpu::portable
