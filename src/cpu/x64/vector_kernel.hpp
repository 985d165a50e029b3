// A kernel on the vector unit: one generated function for each height of tile.
#pragma once

#include "cpu/x64/assembler.hpp"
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

// Shows generated code to people and profilers. A dump is NAME.NUMBER.bin for each symbol. A file
// that cannot be written is left out, since it is no reason to fail a plan.
void inspect(const uint8_t *code, std::span<const Symbol> symbols, Inspection inspection);

class VectorKernel final : public Kernel {
public:
    VectorKernel(const VectorUnit &unit, const KernelSpec &spec, const std::string &name,
                 Inspection inspection);

    void run(const Sweep &sweep) const override;
    void run_steps(Sweep &sweep, Steps steps) const override;
    int64_t vector_grain() const override { return grain_; }
    // What is enough for a sweep of just these rows.
    int64_t vector_grain_for(int64_t rows) const;
    int64_t code_bytes() const override { return static_cast<int64_t>(code_.getSize()); }

private:
    struct Entry {
        WalkFunction *function = nullptr;
        int64_t vectors = 0;
    };

    void walk(const Sweep &sweep, int64_t height, Range rows, Range vectors, bool backward,
              Steps steps = {1, 0}) const;

    Assembler code_;
    bool goes_row_by_row_;
    int64_t grain_ = 1;
    std::array<Entry, tallest_tile + 1> entries_{}; // by height
};

} // namespace rnnc::cpu::x64
