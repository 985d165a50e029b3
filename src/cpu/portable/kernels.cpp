#include "cpu/portable/kernels.hpp"

#include "cpu/portable/evaluator.hpp"
#include "cpu/portable/narrow_column.hpp"
#include "cpu/row_encoder.hpp"

#include <algorithm>
#include <cstring>
#include <span>

namespace rnnc::cpu::portable {
namespace {

constexpr int tallest_tile = 4;
constexpr size_t max_sums = 8;

Lanes load(const float *from) {
    Lanes lanes;
    std::memcpy(&lanes, from, sizeof lanes);
    return lanes;
}

// Its values lie in strips as [row][vector].
struct Tile {
    int64_t first_row;
    int rows;
    int64_t first_vector;
    int vectors;
};

// One product over one tile.
struct Multiplication {
    const Product &product;
    const float *source;
    int64_t source_stride;
    const float *columns;
    int64_t depth;
    const std::array<Lanes *, max_sums> &sums;
    int vectors;

    Lanes &sum(int row, int column) const {
        const auto gates = static_cast<int>(product.sums.size());
        return sums[product.sums[column % gates]][row * vectors + column / gates];
    }

    // `unit_weights` is the weight buffer at the tile's first unit.
    void run_narrow(int rows, const float *unit_weights) const {
        const auto gates = static_cast<int>(product.sums.size());
        for (int column = 0; column < vectors * gates; ++column) {
            NarrowColumn weights{product, columns + column * product.column_stride, {}};
            if (product.format.sums_integers())
                weights.code_values =
                    load(unit_weights + product.code_values[column % gates].offset +
                         int64_t{column / gates} * lane_count);
            for (int row = 0; row < rows; ++row)
                sum(row, column) =
                    weights.add_product(sum(row, column), source + row * source_stride);
        }
    }

    // Takes as many columns at a time as stay in registers, and the rest in narrower passes.
    template <int rows, int width>
    void run(int column = 0) const {
        for (; column + width <= vectors * std::ssize(product.sums); column += width)
            pass<rows, width>(column);
        if constexpr (width > 1) run<rows, width / 2>(column);
    }

    template <int rows, int width>
    void pass(int first) const {
        std::array<std::array<Lanes, width>, rows> totals;
        const auto each_total = [&](auto visit) {
#pragma GCC unroll 8
            for (int row = 0; row < rows; ++row)
#pragma GCC unroll 8
                for (int column = 0; column < width; ++column) visit(row, column);
        };
        each_total([&](int row, int column) { totals[row][column] = sum(row, first + column); });
        const float *weights = columns + first * product.column_stride;
        for (int64_t k = 0; k < depth; ++k, weights += product.column_step)
            each_total([&](int row, int column) {
                totals[row][column] +=
                    broadcast(source[row * source_stride + k * product.source_step]) *
                    load(weights + column * product.column_stride);
            });
        each_total([&](int row, int column) { sum(row, first + column) = totals[row][column]; });
    }
};

class PortableKernel final : public Kernel {
public:
    explicit PortableKernel(const KernelSpec &spec)
        : spec_(spec), evaluator_(spec.graph), hoisted_starts_(spec.sum_starts) {
        for (size_t gate = 0; gate < spec.hoisted_sums.size(); ++gate)
            hoisted_starts_[spec.products.front().sums[gate]] = spec.hoisted_sums[gate];

        if (spec.sum_starts.size() > max_sums)
            fail(RNN_UNSUPPORTED, "the portable kernels take ", max_sums,
                 " sums in a stage at most");
        for (int node = 0; node < std::ssize(spec.graph.nodes()); ++node)
            if (spec.graph.nodes()[node].operation == Operation::input)
                input_nodes_.push_back(node);
    }

    void run(const Sweep &sweep) const override {
        const int64_t tallest = std::min<int64_t>(sweep.rows, tallest_tile);
        const int64_t width = strip_vectors / tallest;
        for (int64_t vector = sweep.vectors.first; vector < sweep.vectors.last; vector += width)
            for (int64_t row = 0; row < sweep.rows; row += tallest)
                run_tile(sweep, {row, static_cast<int>(std::min(tallest, sweep.rows - row)), vector,
                                 static_cast<int>(std::min(width, sweep.vectors.last - vector))});
    }

    void run_steps(Sweep &sweep, Steps steps) const override {
        run_each_step(sweep, steps, spec_.step_strides);
    }

    int64_t vector_grain() const override { return cache_line_floats / lane_count; }
    int64_t code_bytes() const override { return 0; }

private:
    float *row_of(const Sweep &sweep, Place place, int64_t row) const {
        return sweep.buffers[place.buffer] + row * spec_.row_strides[place.buffer] + place.offset;
    }

    void load_input(const Sweep &sweep, const Tile &tile, const GraphInput &input,
                    Lanes *to) const {
        const std::vector<Place> &starts = sweep.hoisted ? hoisted_starts_ : spec_.sum_starts;
        const Place place = input.kind == GraphInput::Kind::sum ? starts[input.sum] : input.place;
        for (int row = 0; row < tile.rows; ++row, to += tile.vectors) {
            const float *from = row_of(sweep, place, tile.first_row + row);
            if (input.kind == GraphInput::Kind::per_row)
                std::fill_n(to, tile.vectors, broadcast(*from));
            else
                std::memcpy(to, from + tile.first_vector * lane_count,
                            tile.vectors * sizeof(Lanes));
        }
    }

    void run_tile(const Sweep &sweep, const Tile &tile) const {
        Evaluator::Strips strips;
        std::array<Lanes *, max_sums> sums{};
        for (const int node : input_nodes_) {
            const GraphInput &input = spec_.inputs[spec_.graph.nodes()[node].input];
            Lanes *strip = strips[evaluator_.strip_of(node)].data();
            load_input(sweep, tile, input, strip);
            if (input.kind == GraphInput::Kind::sum) sums[input.sum] = strip;
        }
        const bool skips_first = sweep.hoisted && !spec_.hoisted_sums.empty();
        for (const Product &product : std::span(spec_.products).subspan(skips_first ? 1 : 0)) {
            const Multiplication multiplication{
                product,
                row_of(sweep, product.source, tile.first_row),
                spec_.row_strides[product.source.buffer],
                sweep.buffers[weight_buffer] + product.first_column +
                    tile.first_vector * std::ssize(product.sums) * product.column_stride,
                product.depth != 0 ? product.depth : sweep.depth,
                sums,
                tile.vectors};
            if (product.format.weights != ElementType::f32) {
                multiplication.run_narrow(tile.rows, sweep.buffers[weight_buffer] +
                                                         tile.first_vector * lane_count);
                continue;
            }
            switch (tile.rows) {
            case 1: multiplication.run<1, 8>(); break;
            case 2: multiplication.run<2, 4>(); break;
            case 3: multiplication.run<3, 2>(); break;
            default: multiplication.run<tallest_tile, 2>(); break;
            }
        }
        evaluator_.evaluate(strips, tile.rows * tile.vectors);
        const bool is_cut =
            spec_.last_lanes != 0 && tile.first_vector + tile.vectors == spec_.vector_count;
        const size_t bytes =
            (tile.vectors * lane_count - (is_cut ? lane_count - spec_.last_lanes : 0)) *
            sizeof(float);
        for (const GraphStore &store : spec_.stores) {
            const Lanes *from = strips[evaluator_.strip_of(store.node)].data();
            for (int row = 0; row < tile.rows; ++row, from += tile.vectors)
                std::memcpy(row_of(sweep, store.place, tile.first_row + row) +
                                tile.first_vector * lane_count,
                            from, bytes);
        }
    }

    KernelSpec spec_;
    Evaluator evaluator_;
    std::vector<Place> hoisted_starts_;
    std::vector<int> input_nodes_;
};

} // namespace

int64_t Kernels::lanes() const { return lane_count; }

RowEncoder *Kernels::row_encoder() const { return encode_rows; }

std::unique_ptr<Kernel> Kernels::create(const KernelSpec &spec,
                                        const std::string & /*name*/) const {
    return std::make_unique<PortableKernel>(spec);
}

} // namespace rnnc::cpu::portable
