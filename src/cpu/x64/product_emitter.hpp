// Emits a tile's products: for each pass, a loop over k with all its sums in registers.
#pragma once

#include "cpu/x64/graph_emitter.hpp"

namespace rnnc::cpu::x64 {

// `instances` is [rows][vectors].
void emit_product(Assembler &code, RegisterFile &registers, const KernelSpec &spec,
                  const Product &product, int rows, std::span<const Instance> instances,
                  std::span<const Location> cold_lines);

} // namespace rnnc::cpu::x64
