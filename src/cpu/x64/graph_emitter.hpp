// Emits a stage's graph for every row and vector of a tile.
#pragma once

#include "cpu/x64/register_file.hpp"

namespace rnnc::cpu::x64 {

// One row and one vector of units within a tile.
struct Instance {
    int row;
    int vector;
    bool is_last;          // of the stage's vectors, where some sums may ride in others
    std::vector<int> sums; // their values in the register file
};

Location location_of(const Assembler &code, const KernelSpec &spec, Place place, int row,
                     int vector);

void emit_graph(Assembler &code, RegisterFile &registers, const KernelSpec &spec,
                std::span<const Instance> instances);

} // namespace rnnc::cpu::x64
