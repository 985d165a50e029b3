// The three parts of a kernel on the vector unit. A walk over the tiles has, for each, the products
// and then the graph. Each part has a file of its own.
#pragma once

#include "cpu/x64/assembler.hpp"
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

// Emits a stage's graph for every row and vector of a tile.
void emit_graph(Assembler &code, RegisterFile &registers, const KernelSpec &spec,
                std::span<const Instance> instances);

// Emits a tile's products: for each pass, a loop over k with all its sums in registers.
// `instances` is [rows][vectors].
void emit_product(Assembler &code, RegisterFile &registers, const KernelSpec &spec,
                  const Product &product, int rows, std::span<const Instance> instances,
                  std::span<const Location> cold_lines);

// Emits the function that walks a stage's tiles of one height: for each, the products and then the
// graph, with the sums in registers or on the stack between them.
// The code is a WalkFunction.
void emit_tile_walk(Assembler &code, const KernelSpec &spec, int rows, int vectors);

} // namespace rnnc::cpu::x64
