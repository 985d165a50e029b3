// The device memory behind an rnn_tensor.
#pragma once

#include "opencl/copy.hpp"
#include "runtime/array.hpp"

namespace rnnc::opencl {

class TensorMemory final : public DeviceMemory {
public:
    // `queue` is its engine's, which its owner keeps alive. The offset counts the array's elements.
    TensorMemory(const Queue &queue, Owned<cl_mem> buffer, int64_t offset, int64_t element_bytes);

    // Of an array that is on a device.
    static const TensorMemory &of(const Array &array) {
        return dynamic_cast<const TensorMemory &>(*array.device());
    }

    cl_context context() const { return queue_.device.context(); }
    View start() const { return {buffer_.get(), offset_}; }

    void download(const Array &own, std::span<std::byte> dense) const override;
    void upload(std::span<const std::byte> dense, const Array &own) const override;
    bool copy_within_device(const Array &source, const Array &own) const override;

private:
    void copy(const Strided &from, const Strided &to, const Array &shape) const;

    const Queue &queue_;
    Owned<cl_mem> buffer_;
    int64_t offset_;
};

// An array on a device, with its lacking axes first.
Strided strided(const Array &array);

} // namespace rnnc::opencl
