// Kernels generated for AVX2, AVX-512 and AMX. This header alone is seen outside x64/, and has no
// Xbyak.
#pragma once

#include "cpu/kernel.hpp"
#include "runtime/options.hpp"

namespace rnnc::cpu::x64 {

struct Inspection {
    bool dump = false;     // each kernel's bytes, into the working directory
    bool perf_map = false; // each kernel's name, for perf
};

// Thrown by a kernel's creation where the system will not make memory executable.
struct ExecutionRefused : std::exception {};

#if defined(__x86_64__)
// That both the CPU and the operating system support, but for what request_amx() finds.
Isa widest_isa();
// Kernels that mind signal stacks take the vector unit on a thread that avoids AMX.
std::unique_ptr<KernelFactory> create_kernels(Isa isa, Inspection inspection,
                                              bool minds_signal_stacks = false);
#else
inline Isa widest_isa() { return Isa::portable; }
inline std::unique_ptr<KernelFactory> create_kernels(Isa, Inspection, bool = false) {
    throw ExecutionRefused();
}
#endif

} // namespace rnnc::cpu::x64
