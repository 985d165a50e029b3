// Shows generated code to people and profilers. A file that cannot be written is left out, since
// it is no reason to fail a plan.
#pragma once

#include "cpu/x64/kernels.hpp"

#include <cstdint>
#include <span>
#include <string>

namespace rnnc::cpu::x64 {

struct Symbol {
    std::string name;
    size_t offset;
    size_t size;
};

// A dump is NAME.NUMBER.bin for each symbol.
void inspect(const uint8_t *code, std::span<const Symbol> symbols, Inspection inspection);

} // namespace rnnc::cpu::x64
