// Emits products on the matrix unit, AMX. Its registers hold panels: up to 16 rows of a cache line
// each. Sixteen lines of a packed column are such a panel as they lie.
#pragma once

#include "cpu/x64/assembler.hpp"
#include "cpu/x64/kernels.hpp"
#include "cpu/x64/tiling.hpp"

namespace rnnc::cpu::x64 {

inline constexpr int64_t tallest_panel = 16;
inline constexpr int most_panels = 2; // of rows, at a time
inline constexpr int matrix_sums = 4; // panels of them, in registers

// The matrix unit is this thread's between the two, with panels of this many rows.
using ClaimFunction = __attribute__((sysv_abi)) void(int64_t height);
using ReleaseFunction = __attribute__((sysv_abi)) void();
void emit_claim(Assembler &code);
void emit_release(Assembler &code);

// Multiplies whole panels of rows by a run of columns. Each result starts from zero.
using PanelFunction = __attribute__((sysv_abi)) void(const float *codes, const float *columns,
                                                     float *taken, int64_t column_count,
                                                     int64_t height);
void emit_panel_product(Assembler &code, const KernelSpec &spec, const Product &product,
                        int panels);

// A kernel whose products run on the matrix unit. That leaves a block of them in the taken buffer,
// and a vector kernel takes them through the graph while they are in cache.
bool suits_matrix_unit(const KernelSpec &spec);

std::unique_ptr<Kernel> create_matrix_kernel(const VectorUnit &unit, const KernelSpec &spec,
                                             const std::string &name, Inspection inspection);

} // namespace rnnc::cpu::x64
