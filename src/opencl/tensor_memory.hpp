// The device memory behind an rnn_tensor.
#pragma once

#include "opencl/copy.hpp"
#include "runtime/tensor.hpp"

namespace rnnc::opencl {

class TensorMemory final : public DeviceMemory {
public:
    // `queue` is its engine's, which its owner keeps alive. The offset counts the tensor's
    // elements.
    TensorMemory(const Queue &queue, Owned<cl_mem> buffer, int64_t offset, int64_t element_bytes);

    // Of a tensor that is on a device.
    static const TensorMemory &of(const Tensor &tensor) {
        return dynamic_cast<const TensorMemory &>(*tensor.device());
    }

    cl_context context() const { return queue_.device.context(); }
    Address start() const { return {buffer_.get(), offset_}; }

    void download(const Tensor &own, std::span<std::byte> dense) const override;
    void upload(std::span<const std::byte> dense, const Tensor &own) const override;
    bool copy_within_device(const Tensor &source, const Tensor &own) const override;

private:
    void copy(const Strided &from, const Strided &to, const Tensor &shape) const;

    const Queue &queue_;
    Owned<cl_mem> buffer_;
    int64_t offset_;
};

// A tensor on a device, with its lacking axes first.
Strided strided(const Tensor &tensor);

} // namespace rnnc::opencl
