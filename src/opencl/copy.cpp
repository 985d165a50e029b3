#include "opencl/copy.hpp"

#include "opencl/sources.hpp"

namespace rnnc::opencl {
namespace {

// As in kernels/copy.cl.
struct Axes {
    explicit Axes(const Strided &tensor)
        : offset(tensor.start.offset), strides(tensor.strides),
          type(static_cast<cl_int>(tensor.coding.type) - RNN_TYPE_F32),
          bytes(static_cast<cl_int>(size_of(tensor.coding.type))), coding{
                                                                       tensor.coding.scale,
                                                                       tensor.coding.shift,
                                                                       tensor.coding.least_code(),
                                                                       tensor.coding.most_code()} {}

    int64_t offset;
    std::array<int64_t, 3> strides;
    cl_int type;
    cl_int bytes;
    std::array<float, 4> coding;
};

} // namespace

Copier::Copier(const Device &device) : kernel_(device.kernel(sources::copy, "copy")) {}

void Copier::copy(const Queue &queue, const Strided &from, const Strided &to,
                  const Positions &positions, int64_t width) const {
    queue.for_each(kernel_, positions.count() * width, from.start.memory, Axes(from),
                   to.start.memory, Axes(to), positions.lengths, positions.extent, width,
                   from.coding == to.coding);
}

} // namespace rnnc::opencl
