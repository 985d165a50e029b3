#include "os/memory.hpp"

#include <windows.h>

#include <span>

// The linker's name for the start of the DLL or the program that this is part of.
extern "C" IMAGE_DOS_HEADER
    __ImageBase; // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)

namespace rnnc {

AlignedBuffer::AlignedBuffer(int64_t size) : size_(size) {
    const int64_t bytes = round_up(std::max<int64_t>(size, 1) * float_bytes, cache_line_bytes);
    data_.reset(static_cast<float *>(_aligned_malloc(bytes, cache_line_bytes)));
    if (!data_) fail(RNN_OUT_OF_MEMORY, "could not allocate ", bytes, " bytes");
    std::fill_n(data_.get(), size, 0.0F);
}

// The code and constants near this function, which may be part of a far larger program.
// NOLINTBEGIN(clang-analyzer-security.*): __ImageBase is declared as only the start of the image
void bring_in_own_code() {
    constexpr ptrdiff_t most_library_bytes = 4 << 20;
    constexpr ptrdiff_t page_bytes = 4096;
    const auto *image = reinterpret_cast<const char *>(&__ImageBase);
    const ptrdiff_t here = reinterpret_cast<const char *>(&bring_in_own_code) - image;
    const auto *headers = reinterpret_cast<const IMAGE_NT_HEADERS *>(image + __ImageBase.e_lfanew);
    for (const IMAGE_SECTION_HEADER &section :
         std::span(IMAGE_FIRST_SECTION(headers), headers->FileHeader.NumberOfSections)) {
        if ((section.Characteristics & (IMAGE_SCN_MEM_READ | IMAGE_SCN_MEM_DISCARDABLE)) !=
            IMAGE_SCN_MEM_READ)
            continue;
        const ptrdiff_t start = section.VirtualAddress;
        const ptrdiff_t last =
            std::min(start + section.Misc.VirtualSize, here + most_library_bytes);
        for (ptrdiff_t at = std::max(start, here - most_library_bytes) & -page_bytes; at < last;
             at += page_bytes)
            static_cast<void>(*static_cast<const volatile char *>(image + at));
    }
}
// NOLINTEND(clang-analyzer-security.*)

} // namespace rnnc
