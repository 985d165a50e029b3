#include "os/memory.hpp"

#include "os/posix/differences.hpp"

namespace rnnc {

AlignedBuffer::AlignedBuffer(int64_t size) : size_(size) {
    const int64_t bytes = round_up(std::max<int64_t>(size, 1) * float_bytes, cache_line_bytes);
    data_.reset(static_cast<float *>(std::aligned_alloc(cache_line_bytes, bytes)));
    if (!data_) fail(RNN_OUT_OF_MEMORY, "could not allocate ", bytes, " bytes");
    bring_in_pages(data_.get(), bytes);
    std::fill_n(data_.get(), size, 0.0F);
}

} // namespace rnnc
