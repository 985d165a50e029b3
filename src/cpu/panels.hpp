// Weights that are no constant cannot be packed ahead. As they lie, each k is in another cache
// line, and often in the same few sets. So a kernel with many rows gets them as *panels*: copies of
// all the depth of a tile's few columns, one after another.
#pragma once

#include "cpu/kernel.hpp"

#include <algorithm>
#include <numeric>

namespace rnnc::cpu {

class Panels {
public:
    // For a spec with one product, which it then changes to read panels.
    static std::optional<Panels> if_worthwhile(KernelSpec &spec, const KernelFactory &factory,
                                               int64_t rows, int64_t units) {
        constexpr int64_t least_rows = 24;
        constexpr int64_t deepest = 1 << 14;
        Product &product = spec.products.front();
        const int64_t lanes = factory.lanes();
        const int64_t width = std::max<int64_t>(lanes * lanes / 4, 16); // of the tallest tile
        const Plane whole{product.depth, width, product.column_step, 1, width};
        if (rows < least_rows || units <= width || product.depth > deepest ||
            stays_in_cache(whole) || factory.copier_for(whole) == nullptr)
            return std::nullopt;
        const Panels panels(factory, whole, units, std::exchange(product.first_column, 0));
        product.column_step = width;
        spec.vector_grain = width / lanes;
        return panels;
    }

    // What it needs of the encoded buffer.
    int64_t size() const { return whole_.rows * whole_.columns; }

    void run(const Kernel &kernel, Sweep sweep) const {
        const float *weights = sweep.buffers[weight_buffer] + first_column_;
        const int64_t lanes = factory_->lanes();
        const int64_t grain = whole_.columns / lanes;
        const Range all = sweep.vectors;
        for (int64_t first = all.first; first < all.last; first += grain) {
            Plane plane = whole_;
            plane.columns = std::min(plane.columns, units_ - first * lanes);
            factory_->copier_for(plane)(plane, weights + first * lanes,
                                        sweep.buffers[encoded_buffer]);
            sweep.vectors = {first, std::min(first + grain, all.last)};
            // The kernel adds its place among the units again.
            sweep.buffers[weight_buffer] = sweep.buffers[encoded_buffer] - first * lanes;
            kernel.run(sweep);
        }
    }

private:
    // Whether a tile's columns, as they lie, stay in the L1 cache while the rows pass them.
    static bool stays_in_cache(const Plane &columns) {
        constexpr int64_t way_floats = 1 << 10; // addresses so far apart share a set
        constexpr int64_t ways = 8;
        const int64_t step = std::abs(columns.from_row_stride);
        if (columns.rows * step <= ways * way_floats) return true;
        // With any other step, loads that straddle two lines cost more than the copy.
        return step % cache_line_floats == 0 &&
               columns.rows * std::max(std::gcd(step, way_floats), columns.columns) <=
                   ways / 2 * way_floats;
    }

    Panels(const KernelFactory &factory, const Plane &whole, int64_t units, int64_t first_column)
        : factory_(&factory), whole_(whole), units_(units), first_column_(first_column) {}

    const KernelFactory *factory_;
    Plane whole_;
    int64_t units_;
    int64_t first_column_;
};

} // namespace rnnc::cpu
