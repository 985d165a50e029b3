// The products. A pass keeps the sums of some rows and columns in registers, through all the depth.
#pragma once

#include "cpu/portable/vector/multipliers.hpp"

#include <type_traits>

namespace rnnc::cpu::portable {
namespace { // NOLINT(*-namespaces, *-anonymous-namespace-in-header)

// Where one product's operands are, for a pass.
struct Streams {
    const float *source;
    Size row_stride;
    Size source_step;
    const float *weights;
    Size column_stride;
    Size column_step;
};

// The shorter side's operands stay in registers while the longer side's go by.
template <class Multiplier, int rows, int width>
RNN_INLINE void add_multiplies(typename Multiplier::Sum (&sums)[rows][width], Streams &at,
                               Size count) {
    using Sum = typename Multiplier::Sum;
    const auto source = [&](int row) {
        return Multiplier::source(at.source + row * at.row_stride);
    };
    for (Size k = 0; k < count; ++k, at.source += at.source_step, at.weights += at.column_step) {
        const auto weights = [&](int column) {
            return Multiplier::weights(at.weights + column * at.column_stride, k);
        };
        if constexpr (rows <= width) {
            Sum held[rows];
            RNN_UNROLL (row, rows) held[row] = source(row);
            RNN_UNROLL (column, width) {
                const Sum passing = weights(column);
                RNN_UNROLL (row, rows)
                    sums[row][column] = Multiplier::add(sums[row][column], held[row], passing);
            }
        } else {
            Sum held[width];
            RNN_UNROLL (column, width) held[column] = weights(column);
            RNN_UNROLL (row, rows) {
                const Sum passing = source(row);
                RNN_UNROLL (column, width)
                    sums[row][column] = Multiplier::add(sums[row][column], passing, held[column]);
            }
        }
    }
}

// NEON multiplies by one lane of a vector, so one load of a dense source serves four multiplies.
// Returns how many are left.
template <class Multiplier, int rows, int width>
RNN_INLINE Size add_multiplies_by_lane([[maybe_unused]]
                                       typename Multiplier::Sum (&sums)[rows][width],
                                       [[maybe_unused]] Streams &at, Size count) {
#if defined(__ARM_NEON)
    using Sum = typename Multiplier::Sum;
    if (at.source_step != 1 || at.column_step != lanes) return count;
    for (; count >= lanes; count -= lanes, at.source += lanes, at.weights += Size{lanes} * lanes) {
        Sum words[rows];
        RNN_UNROLL (row, rows) words[row] = load<Sum>(at.source + row * at.row_stride);
        RNN_UNROLL (column, width) {
            RNN_UNROLL (k, lanes) {
                const Sum weights =
                    load<Sum>(at.weights + column * at.column_stride + Size{k} * lanes);
                RNN_UNROLL (row, rows)
                    sums[row][column] =
                        Multiplier::add(sums[row][column], words[row][k] - Sum{}, weights);
            }
        }
    }
#endif
    return count;
}

template <class Multiplier, int rows, int width>
RNN_INLINE void add_run(typename Multiplier::Sum (&sums)[rows][width], Streams &at, Size count) {
    // The others widen their weights, which takes the registers that this would need.
    if constexpr (std::is_same_v<Multiplier, F32> ||
                  requires { requires Multiplier::depth_per_word == 4; })
        count = add_multiplies_by_lane<Multiplier>(sums, at, count);
    add_multiplies<Multiplier>(sums, at, count);
}

// Block by block, as cpu/product_format.hpp lays a row out.
template <class Multiplier, int rows, int width>
RNN_INLINE void add_integers(Lanes (&sums)[rows][width], Streams &at, Size depth, Size block_depth,
                             const Column *columns, const float *code_values) {
    constexpr Size per_word = Multiplier::depth_per_word;
    for (; depth > 0; depth -= block_depth, ++at.source) {
        Integers totals[rows][width]{};
        ++at.source; // only unsigned weights need a start
        add_run<Multiplier>(
            totals, at, ((depth < block_depth ? depth : block_depth) + per_word - 1) / per_word);
        RNN_UNROLL (column, width) {
            const Lanes code_value = load(code_values + columns[column].code_values);
            RNN_UNROLL (row, rows)
                sums[row][column] =
                    times_plus(__builtin_convertvector(totals[row][column], Lanes) * code_value,
                               at.source[row * at.row_stride], sums[row][column]);
        }
    }
}

template <class Multiplier, int rows, int width>
void pass(const Multiplication &multiplication, const Block &block, const Column *columns,
          Size index) {
    const Size unit = block.first_unit;
    const float *const weights = block.buffers[weight_buffer];
    Size first_row = 0;
    do {
        Lanes sums[rows][width];
        RNN_UNROLL (column, width) {
            const Operand &start = columns[column].start;
            const float *from = address_of(start, block) + unit + first_row * start.row_stride;
            RNN_UNROLL (row, rows) sums[row][column] = load(from + row * start.row_stride);
        }
        const Factors *product = multiplication.first_product;
        do {
            Streams at{address_of(product->source, block) + first_row * product->source.row_stride,
                       product->source.row_stride,
                       product->source_step,
                       weights + product->first_column + index * product->column_stride,
                       product->column_stride,
                       product->column_step};
            const Size depth = product->depth != 0 ? product->depth : block.depth;
            if constexpr (std::is_same_v<typename Multiplier::Sum, Integers>)
                add_integers<Multiplier>(sums, at, depth, multiplication.block_depth, columns,
                                         weights + unit);
            else
                add_run<Multiplier>(sums, at, depth);
        } while (++product != multiplication.last_product);
        RNN_UNROLL (column, width) {
            const Operand sum = columns[column].sum;
            float *to = address_of(sum, block) + unit + first_row * sum.row_stride;
            RNN_UNROLL (row, rows) store(to + row * sum.row_stride, sums[row][column]);
        }
        // A block of several rows always has taller passes.
    } while (rows > 1 && (first_row += rows) < block.rows);
}

template <class Multiplier, int rows, int... widths>
constexpr Passes::Pass passes_of_widths[]{{widths, pass<Multiplier, rows, widths>}...};

// Each is as wide as the registers allow. Narrow formats have fewer, to keep the library small.
#if defined(__ARM_NEON)
template <class M>
constexpr Passes full_passes{
    5,
    {passes_of_widths<M, 1, 16, 12, 8, 6, 4, 3, 2, 1>, passes_of_widths<M, 2, 8, 6, 4, 3, 2, 1>,
     passes_of_widths<M, 3, 6, 4, 3, 2, 1>, passes_of_widths<M, 4, 4, 3, 2, 1>,
     passes_of_widths<M, 5, 4, 3, 2, 1>}};
#elif defined(__AVX2__)
template <class M>
constexpr Passes full_passes{6,
                             {passes_of_widths<M, 1, 8, 6, 4, 3, 2, 1>,
                              passes_of_widths<M, 2, 4, 3, 2, 1>,
                              passes_of_widths<M, 3, 4, 3, 2, 1>, passes_of_widths<M, 4, 3, 2, 1>,
                              passes_of_widths<M, 5, 2, 1>, passes_of_widths<M, 6, 2, 1>}};
#else // a multiply and its add need a register between them
template <class M>
constexpr Passes full_passes{4,
                             {passes_of_widths<M, 1, 8, 6, 4, 3, 2, 1>,
                              passes_of_widths<M, 2, 4, 2, 1>, passes_of_widths<M, 3, 3, 2, 1>,
                              passes_of_widths<M, 4, 2, 1>}};
#endif

template <class M>
constexpr Passes few_passes{4,
                            {passes_of_widths<M, 1, 4, 1>, passes_of_widths<M, 2, 4, 1>,
                             passes_of_widths<M, 3, 2, 1>, passes_of_widths<M, 4, 2, 1>}};

} // namespace
} // namespace rnnc::cpu::portable
