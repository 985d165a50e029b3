#include "cpu/x64/inspection.hpp"

#include "base/text.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cinttypes>
#include <cstdio>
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

void add_to_perf_map(const uint8_t *code, std::span<const Symbol> symbols) {
    // perf fixes this path. Others can write to /tmp, so a link there is not followed.
    const int file = open(concat("/tmp/perf-", getpid(), ".map").c_str(),
                          O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0) return;
    for (const Symbol &symbol : symbols)
        dprintf(file, "%" PRIxPTR " %zx %s\n", reinterpret_cast<uintptr_t>(code + symbol.offset),
                symbol.size, symbol.name.c_str());
    close(file);
}

} // namespace

void inspect(const uint8_t *code, std::span<const Symbol> symbols, Inspection inspection) {
    if (inspection.dump) dump_code(code, symbols);
    if (inspection.perf_map) add_to_perf_map(code, symbols);
}

} // namespace rnnc::cpu::x64
