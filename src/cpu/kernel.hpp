// The contract between the CPU engine and an instruction set. A kernel runs one stage over some
// rows and some vectors of units: it starts each sum, adds the products, and takes the sums through
// the stage's graph, tile by tile.
//
// Every sum is taken in one order: its start, then each product from k = 0 up, or as a matrix unit
// or a single unit's lanes take it. No tile shape, thread count or batch size changes that order,
// so none of them changes a bit of the result.
//
// Kernels load and store whole vectors, in buffers whose rows are padded to suit. Only a product's
// source is read number by number, and so it alone may be a caller's array of any width.
#pragma once

#include "cpu/product_format.hpp"
#include "expr/graph.hpp"
#include "model/precision.hpp"

#include <bitset>
#include <memory>
#include <string>

namespace rnnc::cpu {

// The pointers that a kernel is given. The lowering binds those before weight_buffer to a program's
// values as they come. In a Scan the first three are taken.
enum Buffer : int {
    last_state_buffer,
    next_state_buffer,
    partial_sum_buffer,
    // Each of these four holds one of a program's values.
    first_value_buffer,
    second_value_buffer,
    third_value_buffer,
    fourth_value_buffer,
    weight_buffer,  // the same for every row
    encoded_buffer, // the thread's own; only products read it
    taken_buffer,   // likewise; a matrix unit leaves its products there
    buffer_count,
};

// buffer + row * its stride + offset + unit. All sizes in this file count floats.
struct Place {
    Buffer buffer{};
    int64_t offset = 0;

    bool operator==(const Place &) const = default;
};

// A column is one gate of one vector of units: [depth][lanes], contiguous, or in a narrow
// format [depth / n][lanes][n]. A product's columns lie
// in the order [vector][gate], so a tile of any shape reads a run of them.
struct Product {
    Place source;
    int64_t depth = 0;     // 0: the sweep's
    std::vector<int> sums; // which sum each gate's column adds to
    int64_t first_column = 0;
    int64_t column_stride = 0;
    // From each multiply to the next. In a weight's gradient k counts positions, so both step by
    // rows.
    int64_t column_step = 0;
    int64_t source_step = 1;
    ProductFormat format{};           // the same for all the products of a kernel
    std::vector<Place> code_values{}; // for each gate: what a weight's code of 1 stands for
    // Where a matrix unit has left it, column by column from the sweep's first vector.
    std::optional<Place> taken{};

    // For a single unit in f32. Its column is [depth], and each lane sums every so many k's. The
    // source is dense, and is read no further than the depth.
    bool lanes_share_depth = false;

    int64_t multiplies() const { return format.multiplies(depth); }
    bool operator==(const Product &) const = default;
};

struct GraphInput {
    enum class Kind { sum, per_unit, per_row };

    Kind kind{};
    int sum = 0;
    Place place{};

    bool operator==(const GraphInput &) const = default;
};

struct GraphStore {
    int node;
    Place place; // if the kernel also reads it, then only to compute this node

    bool operator==(const GraphStore &) const = default;
};

using RowStrides = std::array<int64_t, buffer_count>;

inline constexpr int64_t many_rows = 20; // from here on, any number is a sum of fives and sixes

struct KernelSpec {
    int64_t vector_count = 0;
    // If this is not 0, stores to the last vector write only so many lanes, and rows need no
    // padding.
    int last_lanes = 0;
    // If this is not 0, it is what KernelFactory::fewest_rows_alike() gives for every sweep's rows.
    // With 1 and products of f32, a sweep may also have any number of rows, which go one by one.
    int64_t known_rows = 0;
    // If this is not 0, sweeps have that grain, since another kernel has chosen it.
    int64_t vector_grain = 0;
    RowStrides row_strides{};
    // The same for the buffers that move on with time, and 0 for the rest. The states swap instead.
    RowStrides step_strides{};
    std::vector<Place> sum_starts;
    std::vector<Product> products;
    // Where another kernel may have left the first product's sums, gate by gate.
    std::vector<Place> hoisted_sums;
    // If the last vector's units fill half of it at most, sums 1, 3, ... up to this many ride there
    // in the upper half of sums 0, 2, ..., with their weights and starts. Their own columns rest.
    int riding_sums = 0;
    // Those that the graph is likely to find out of cache, since each row is used but once.
    std::bitset<buffer_count> cold_buffers;
    Graph graph;
    std::vector<GraphInput> inputs;
    std::vector<GraphStore> stores;

    // Of the products from this one on.
    int64_t weight_floats(size_t first_product = 0) const {
        int64_t floats = 0;
        for (const Product &product : std::span(products).subspan(first_product))
            floats += vector_count * std::ssize(product.sums) * product.column_stride;
        return floats;
    }
    bool rides(int sum) const { return sum % 2 == 1 && sum < 2 * riding_sums; }
    Expr add_input(GraphInput input) {
        inputs.push_back(input);
        return graph.add_input();
    }
    void add_store(Place place, Expr value) {
        graph.add_output(value);
        stores.push_back({graph.outputs().back(), place});
    }
    bool operator==(const KernelSpec &) const = default;
};

struct Sweep {
    // Some of its rows.
    Sweep for_rows(Range wanted, const RowStrides &strides) const {
        Sweep part = *this;
        part.rows = wanted.size();
        for (int buffer = 0; wanted.first != 0 && buffer < weight_buffer; ++buffer)
            if (buffers[buffer] != nullptr) part.buffers[buffer] += wanted.first * strides[buffer];
        return part;
    }

    std::array<float *, buffer_count> buffers{}; // each at row 0, unit 0
    int64_t rows = 0;
    Range vectors;
    int64_t depth = 0; // at least 1, for a product without a depth of its own
    // Walking the weights back and forth starts each sweep on what the last one left in cache.
    bool backward = false;
    bool hoisted = false; // a kernel with hoisted sums starts from them, past its first product
};

// For a sweep that repeats.
struct Steps {
    int64_t count;
    int64_t rows_apart; // negative in reverse
    bool swaps_states = true;
};

inline constexpr int64_t max_looped_rows = 6;
// With fewer, a matrix unit is no faster than the vector unit.
inline constexpr int64_t least_matrix_rows = 5;
// What a sweep's depth should come near, and not pass: its columns then stay in the L2 cache.
inline constexpr int64_t best_sweep_depth = 384;

class Kernel {
public:
    virtual ~Kernel() = default;

    // Neither range is empty.
    virtual void run(const Sweep &sweep) const = 0;
    // The same for many steps of a cell with one stage, without returning between them. The sweep
    // has all the vectors, and at most `max_looped_rows` rows. Its buffers move on with the steps.
    virtual void run_steps(Sweep &sweep, Steps steps) const = 0;
    // A sweep's vectors start at a multiple of it, and end at one or at the end.
    virtual int64_t vector_grain() const = 0;
    virtual int64_t code_bytes() const = 0;
    // What it needs of the encoded buffer for each row.
    virtual int64_t encoded_stride() const { return 0; }

protected:
    void run_each_step(Sweep &sweep, Steps steps, const RowStrides &step_strides) const {
        for (run(sweep); --steps.count > 0; run(sweep)) {
            for (int buffer = 0; buffer < weight_buffer; ++buffer)
                if (sweep.buffers[buffer] != nullptr)
                    sweep.buffers[buffer] += steps.rows_apart * step_strides[buffer];
            if (steps.swaps_states)
                std::swap(sweep.buffers[last_state_buffer], sweep.buffers[next_state_buffer]);
        }
    }
};

struct RowsToEncode {
    const float *values;
    int64_t value_stride;
    float *words;
    int64_t word_stride;
    int64_t count;
    int64_t depth;

    std::span<const float> values_of(int64_t row) const {
        return {values + row * value_stride, static_cast<size_t>(depth)};
    }
    float *words_of(int64_t row) const { return words + row * word_stride; }
};

using RowEncoder = void(const ProductFormat &format, const RowsToEncode &rows);
// Gives the bits of Coding::encode, for whole vectors of weights.
using WeightEncoder = void(const Coding &coding, std::span<const float> weights, void *elements);

// A copy of rows x columns floats, whose target is dense along the columns.
struct Plane {
    int64_t rows;
    int64_t columns;
    int64_t from_row_stride;
    int64_t from_column_stride;
    int64_t to_row_stride;
};
using PlaneCopier = void(const Plane &plane, const float *from, float *to);

class KernelFactory {
public:
    virtual ~KernelFactory() = default;

    virtual int64_t lanes() const = 0;
    // This one needs no dot-product instructions. A set that has some, or tiles, chooses its own.
    virtual ProductFormat format_for(Precision precision) const {
        const ElementType weights = weight_type(precision);
        return {weights, is_integer(weights) ? ElementType::s16 : ElementType::f32};
    }
    // Of a layer's weights in f32. With fewer, the precision would cost time.
    virtual int64_t least_bytes_that_gain(Precision /*precision*/) const { return INT64_MAX; }
    // The fewest rows that need the same code as these do. From `many_rows` on it is one number.
    virtual int64_t fewest_rows_alike(int64_t /*rows*/) const { return 1; }
    virtual RowEncoder *row_encoder() const = 0;
    virtual WeightEncoder *weight_encoder() const {
        return [](const Coding &coding, std::span<const float> weights, void *elements) {
            coding.encode(weights, elements);
        };
    }
    virtual bool may_share_depth_between_lanes() const { return false; }
    // Null unless it has one that is faster than plain code.
    virtual PlaneCopier *copier_for(const Plane & /*plane*/) const { return nullptr; }
    // Likewise, for the sum of each row in f64. The target has one number for a row.
    virtual PlaneCopier *summer_for(const Plane & /*plane*/) const { return nullptr; }
    // The name is for profilers.
    virtual std::unique_ptr<Kernel> create(const KernelSpec &spec,
                                           const std::string &name) const = 0;
};

// Whether a product with so many outputs and weights is faster in the precision than in f32.
// Encoding a number of the source must be spread over enough outputs, and int16's costs the most.
// But where the model outgrows a core's cache, halving even a small product's weights repays that.
inline bool gains_by(Precision precision, int64_t outputs, int64_t f32_bytes, bool is_out_of_cache,
                     const KernelFactory &kernels) {
    const bool is_int16 = precision == Precision::int16;
    if (is_int16 && is_out_of_cache && kernels.least_bytes_that_gain(precision) != INT64_MAX)
        return outputs >= 96 && f32_bytes >= 32 << 10;
    return outputs >= (is_int16 ? 128 : 64) &&
           f32_bytes >= kernels.least_bytes_that_gain(precision);
}

// A kernel for products that do not read their sources as f32. It encodes the sweep's rows, and
// then runs the instruction set's kernel on those. Threads that share a row each encode it for
// themselves, which costs far less than meeting again.
std::unique_ptr<Kernel> create_encoding_kernel(const KernelFactory &factory, KernelSpec spec,
                                               const std::string &name);

} // namespace rnnc::cpu
