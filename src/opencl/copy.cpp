#include "opencl/copy.hpp"

#include "opencl/sources.hpp"

namespace rnnc::opencl {
namespace {

// These two as in kernels/copy.cl.
enum Mode : cl_int { keep_bits, convert, add_to };

struct Layout {
    explicit Layout(const Strided &array)
        : offset(array.start.offset), strides(array.strides),
          type(static_cast<cl_int>(array.coding.type) - RNN_TYPE_F32),
          bytes(static_cast<cl_int>(size_of(array.coding.type))), coding{array.coding.scale,
                                                                         array.coding.shift,
                                                                         array.coding.least_code(),
                                                                         array.coding.most_code()} {
    }

    int64_t offset;
    std::array<int64_t, 3> strides;
    cl_int type;
    cl_int bytes;
    std::array<float, 4> coding;
};

void launch(const Kernel &kernel, const Queue &queue, const Strided &from, const Strided &to,
            const Positions &positions, int64_t width, Mode mode) {
    queue.for_each(kernel, positions.count() * width, from.start.memory, Layout(from),
                   to.start.memory, Layout(to), positions.lengths, positions.extent, width, mode);
}

} // namespace

Copier::Copier(const Device &device) : kernel_(device.kernel(sources::copy, "copy")) {}

void Copier::copy(const Queue &queue, const Strided &from, const Strided &to,
                  const Positions &positions, int64_t width) const {
    launch(kernel_, queue, from, to, positions, width,
           from.coding == to.coding ? keep_bits : convert);
}

void Copier::add(const Queue &queue, const Strided &from, const Strided &to,
                 const Positions &positions, int64_t width) const {
    launch(kernel_, queue, from, to, positions, width, add_to);
}

} // namespace rnnc::opencl
