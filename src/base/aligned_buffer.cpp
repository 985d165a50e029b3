#include "base/aligned_buffer.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace rnnc {
namespace {

// One system call is a third cheaper than a fault on each page. If it is refused, they still fault.
void bring_in_pages(void *memory, size_t bytes) {
    const auto page = static_cast<size_t>(getpagesize());
    if (std::align(page, 8 * page, memory, bytes) != nullptr)
        madvise(memory, bytes / page * page, MADV_POPULATE_WRITE);
}

} // namespace

AlignedBuffer::AlignedBuffer(int64_t size) : size_(size) {
    const int64_t bytes = round_up(std::max<int64_t>(size, 1) * float_bytes, cache_line_bytes);
    data_.reset(static_cast<float *>(std::aligned_alloc(cache_line_bytes, bytes)));
    if (!data_) fail(RNN_OUT_OF_MEMORY, "could not allocate ", bytes, " bytes");
    bring_in_pages(data_.get(), bytes);
    std::fill_n(data_.get(), size, 0.0F);
}

} // namespace rnnc
