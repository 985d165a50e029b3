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

Tiling StageKernels::best_tiling(const Capacity &capacity, ProductShape shape, int64_t rows,
                                 int64_t directions) const {
    Tiling best = tiling_by(Method::sliced, (*this)[Method::sliced].tuning, shape, rows);
    for (const Method method : {Method::stacked, Method::tiled}) {
        const Tuning &tuning = (*this)[method].tuning;
        const Tiling other = tiling_by(method, tuning, shape, rows);
        const bool is_better =
            tuning.only_method
                ? method == *tuning.only_method && other.group.turns <= capacity.most.turns
                : capacity.holds(other.group) && other.cost(capacity.compute_units, directions) <
                                                     best.cost(capacity.compute_units, directions);
        if (is_better) best = other;
    }
    return best;
}

} // namespace rnnc::opencl
