#include "os/memory.hpp"

#include "os/posix/differences.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

namespace rnnc {
namespace {

// MADV_POPULATE_READ and MADV_POPULATE_WRITE of Linux 5.14, which older headers lack.
constexpr int populate_for_reading = 22;
constexpr int populate_for_writing = 23;

// The code and constants near this function, which may be part of a far larger program.
int bring_in_own_segments(dl_phdr_info *object, size_t /*size*/, void * /*data*/) {
    constexpr uintptr_t most_library_bytes = 2 << 20;
    const auto here = reinterpret_cast<uintptr_t>(&bring_in_own_segments);
    const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
    const auto holds_us = [&](const ElfW(Phdr) & segment) {
        return here - (object->dlpi_addr + segment.p_vaddr) < segment.p_memsz;
    };
    if (std::ranges::none_of(segments, holds_us)) return 0;
    for (const ElfW(Phdr) & segment : segments) {
        const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
        const uintptr_t first = std::max(start, here - most_library_bytes) & -getpagesize();
        const uintptr_t last = std::min(start + segment.p_memsz, here + most_library_bytes);
        if (segment.p_type == PT_LOAD && first < last)
            // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
            madvise(reinterpret_cast<void *>(first), last - first, populate_for_reading);
    }
    return 1;
}

} // namespace

// One system call is a third cheaper than a fault on each page. If it is refused, they still fault.
void bring_in_pages(void *memory, size_t bytes) {
    const auto page = static_cast<size_t>(getpagesize());
    if (std::align(page, 8 * page, memory, bytes) != nullptr)
        madvise(memory, bytes / page * page, populate_for_writing);
}

void bring_in_own_code() { dl_iterate_phdr(bring_in_own_segments, nullptr); }

} // namespace rnnc
