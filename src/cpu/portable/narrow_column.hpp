// One column of a product in a narrow format, times one row. It is written to be plain, and is
// slower than the f32 product.
#pragma once

#include "cpu/kernel.hpp"
#include "cpu/portable/evaluator.hpp"

namespace rnnc::cpu::portable {

struct NarrowColumn {
    Lanes add_product(Lanes sum, const float *source) const;

    const Product &product;
    const void *weights;
    Lanes code_values;
};

} // namespace rnnc::cpu::portable
