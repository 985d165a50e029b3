// Shows generated code to people and profilers. A file that cannot be written is left out, since
// it is no reason to fail a plan.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace rnnc::cpu::x64 {

struct Symbol {
    std::string name;
    size_t offset;
    size_t size;
};

// Writes NAME.NUMBER.bin for each symbol, in the working directory.
void dump_code(const uint8_t *code, std::span<const Symbol> symbols);
void add_to_perf_map(const uint8_t *code, std::span<const Symbol> symbols);

} // namespace rnnc::cpu::x64
