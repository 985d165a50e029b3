#include "opencl/stage_kernels.hpp"

#include "opencl/sources.hpp"

namespace rnnc::opencl {

std::string sliced_text(const char *name, const char *rows, const char *weights_space) {
    return concat(define("MULTIPLY", concat("STAGE(", name, ")")), define("ROWS", rows),
                  define("SPACE", weights_space), sources::sliced);
}

std::string stage_kernels_text() {
    return concat(sliced_text("multiply_sliced", "SLICED_ROWS", "global"),
                  sliced_text("multiply_stacked", "STACKED_ROWS", "global"), sources::tiled,
                  sources::step);
}

StageKernels::StageKernels(const Device &device, const std::string &source, size_t stage) {
    std::ranges::transform(method_names, kernels_.begin(), [&](const char *method) {
        return &device.kernel(source, concat(method, "_", stage));
    });
}

} // namespace rnnc::opencl
