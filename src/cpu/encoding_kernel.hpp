// A kernel for products that do not read their sources as f32. It encodes the sweep's rows, and
// then runs the instruction set's kernel on those. Threads that share a row each encode it for
// themselves, which costs far less than meeting again.
#pragma once

#include "cpu/kernel.hpp"

namespace rnnc::cpu {

std::unique_ptr<Kernel> create_encoding_kernel(const KernelFactory &factory, KernelSpec spec,
                                               const std::string &name);

} // namespace rnnc::cpu
