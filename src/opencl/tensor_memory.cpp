#include "opencl/tensor_memory.hpp"

namespace rnnc::opencl {
namespace {

// Sub-buffers of one buffer may overlap.
DeviceMemory::Origin origin_of(cl_mem buffer, int64_t byte_offset) {
    if (buffer == nullptr) return {};
    cl_mem whole = ask<cl_mem>(cl().GetMemObjectInfo, buffer, CL_MEM_ASSOCIATED_MEMOBJECT);
    return {whole != nullptr ? whole : buffer,
            static_cast<int64_t>(ask<size_t>(cl().GetMemObjectInfo, buffer, CL_MEM_OFFSET)) +
                byte_offset};
}

Strided dense_like(const Tensor &tensor, cl_mem memory) {
    const auto [outer, middle, inner] = tensor.full_shape();
    return {{memory}, {middle * inner, inner, 1}, tensor.coding()};
}

} // namespace

Strided strided(const Tensor &tensor) {
    return {TensorMemory::of(tensor).start(), tensor.full_strides(), tensor.coding()};
}

TensorMemory::TensorMemory(const Queue &queue, Owned<cl_mem> buffer, int64_t offset,
                           int64_t element_bytes)
    : DeviceMemory(origin_of(buffer.get(), offset * element_bytes)), queue_(queue),
      buffer_(std::move(buffer)), offset_(offset) {}

void TensorMemory::copy(const Strided &from, const Strided &to, const Tensor &shape) const {
    const auto [outer, middle, inner] = shape.full_shape();
    Copier(queue_.device).copy(queue_, from, to, {outer, middle}, inner);
    queue_.finish();
}

void TensorMemory::download(const Tensor &own, std::span<std::byte> dense) const {
    if (own.is_dense() && offset_ == 0) return queue_.read(start(), dense);
    const Owned<cl_mem> gathered = queue_.device.allocate(own.count(), size_of(own.type()));
    copy(strided(own), dense_like(own, gathered.get()), own);
    queue_.read({gathered.get()}, dense);
}

void TensorMemory::upload(std::span<const std::byte> dense, const Tensor &own) const {
    if (own.is_dense() && offset_ == 0) return queue_.write(start(), dense), queue_.finish();
    const Owned<cl_mem> sent =
        queue_.device.allocate(own.count(), size_of(own.type()), dense.data());
    copy(dense_like(own, sent.get()), strided(own), own);
}

bool TensorMemory::copy_within_device(const Tensor &source, const Tensor &own) const {
    if (source.device() == nullptr || of(source).context() != context()) return false;
    copy(strided(source), strided(own), own);
    return true;
}

} // namespace rnnc::opencl
