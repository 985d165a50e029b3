// Device memory, in elements of four bytes.
#pragma once

#include "opencl/device.hpp"
#include "os/memory.hpp"

namespace rnnc::opencl {

// A place in a buffer. A kernel takes it as two arguments.
struct Address {
    cl_mem memory = nullptr;
    int64_t offset = 0;

    Address operator+(int64_t elements) const { return {memory, offset + elements}; }
    bool operator==(const Address &) const = default;
};

// Rows of f32 in a buffer.
struct Matrix {
    Address start;
    int64_t stride = 0;
    int64_t width = 0;
};

// Work that is still queued keeps the memory that it uses, so a buffer may go at any time.
class Buffer {
public:
    Buffer() = default;
    Buffer(const Device &device, int64_t size, const void *contents = nullptr)
        : memory_(device.allocate(size, float_bytes, contents)), size_(size) {}

    // Growing loses the contents.
    void reserve(const Device &device, int64_t size) {
        if (size > size_) *this = Buffer(device, size);
    }

    cl_mem memory() const { return memory_.get(); }
    Address address() const { return {memory()}; }
    int64_t size() const { return size_; }
    int64_t bytes() const { return size_ * float_bytes; }

private:
    Owned<cl_mem> memory_;
    int64_t size_ = 0;
};

// A few of the host's numbers, sent only when they change. Each version has a buffer of its own,
// so sending waits for nothing, and a record can keep the one that it was made with.
template <class Element>
class Mirror {
public:
    void assign(const Device &device, std::vector<Element> values) {
        if (std::ranges::equal(std::as_bytes(std::span(values)), std::as_bytes(std::span(values_))))
            return;
        buffer_ = std::make_shared<Buffer>(device, std::ssize(values), values.data());
        values_ = std::move(values);
    }

    // Each is null while there are no values.
    const Element *on_host() const { return values_.empty() ? nullptr : values_.data(); }
    cl_mem memory() const { return values_.empty() ? nullptr : buffer_->memory(); }
    int64_t bytes() const { return std::ssize(values_) * float_bytes; }

private:
    std::vector<Element> values_;
    std::shared_ptr<const Buffer> buffer_;
};

} // namespace rnnc::opencl
