#include "os/memory.hpp"

#include "os/posix/differences.hpp"

#include <dlfcn.h>
#include <mach-o/getsect.h>
#include <sys/mman.h>
#include <unistd.h>

namespace rnnc {

void bring_in_pages(void *memory, size_t bytes) {
    const auto page = static_cast<size_t>(getpagesize());
    if (std::align(page, 8 * page, memory, bytes) != nullptr)
        madvise(memory, bytes / page * page, MADV_WILLNEED);
}

// The code and constants near this function, which may be part of a far larger program.
void bring_in_own_code() {
    constexpr int64_t most_library_bytes = 2 << 20;
    const auto *here = reinterpret_cast<const uint8_t *>(&bring_in_own_code);
    Dl_info image{};
    if (dladdr(here, &image) == 0) return;
    unsigned long size = 0;
    const uint8_t *start =
        getsegmentdata(static_cast<const mach_header_64 *>(image.dli_fbase), SEG_TEXT, &size);
    const int64_t first = std::max<int64_t>(here - start - most_library_bytes, 0);
    const int64_t last = std::min(here - start + most_library_bytes, static_cast<int64_t>(size));
    for (int64_t at = first; at < last; at += getpagesize())
        [[maybe_unused]] const uint8_t read = static_cast<const volatile uint8_t *>(start)[at];
}

} // namespace rnnc
