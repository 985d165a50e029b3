#include "cpu/x64/inspection.hpp"

#include "base/text.hpp"
#include "os/code.hpp"

#include <atomic>
#include <fstream>

namespace rnnc::cpu::x64 {
namespace {

void dump_code(const uint8_t *code, std::span<const Symbol> symbols) {
    static std::atomic<int> kernels_dumped{0};
    const int number = kernels_dumped++;
    for (const Symbol &symbol : symbols)
        std::ofstream(concat(symbol.name, ".", number, ".bin"), std::ios::binary)
            .write(reinterpret_cast<const char *>(code + symbol.offset),
                   static_cast<std::streamsize>(symbol.size));
}

} // namespace

void inspect(const uint8_t *code, std::span<const Symbol> symbols, Inspection inspection) {
    if (inspection.dump) dump_code(code, symbols);
    if (!inspection.perf_map) return;
    for (const Symbol &symbol : symbols)
        name_for_profiler(code + symbol.offset, symbol.size, symbol.name);
}

} // namespace rnnc::cpu::x64
