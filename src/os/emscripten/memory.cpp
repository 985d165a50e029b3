#include "os/memory.hpp"

namespace rnnc {

AlignedBuffer::AlignedBuffer(int64_t size) : size_(size) {
    const int64_t bytes = round_up(std::max<int64_t>(size, 1) * float_bytes, cache_line_bytes);
    if (bytes <= PTRDIFF_MAX)
        data_.reset(
            static_cast<float *>(std::aligned_alloc(cache_line_bytes, static_cast<size_t>(bytes))));
    if (!data_) fail(RNN_OUT_OF_MEMORY, "could not allocate ", bytes, " bytes");
    std::fill_n(data_.get(), size, 0.0F);
}

// The code is the host's, and lies outside the module's memory.
void bring_in_own_code() {}

} // namespace rnnc
