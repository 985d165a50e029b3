// The products. A pass keeps the sums of some rows and columns in registers, through all the depth.
#pragma once

#include "cpu/portable/vector/multipliers.hpp"

#include <type_traits>

namespace rnnc::cpu::portable {
namespace { // NOLINT(*-namespaces, *-anonymous-namespace-in-header)

// Takes one product of a pass through its depth.
template <class Multiplier, int rows, int width>
class Streams {
public:
    using Sum = typename Multiplier::Sum;

    RNN_INLINE Streams(const Factors &product, const Block &block, Size first_row,
                       Size first_column)
        : source_step_(product.source_step), column_step_(product.column_step) {
        const std::byte *source = address_of(product.source, block);
        RNN_UNROLL (row, rows)
            sources_[row] =
                at_unit_zero(source + (first_row + row) * product.source.row_stride, block);
        columns_[0] = block.weights + product.first_column + first_column * product.column_stride;
        RNN_UNROLL (column, width - 1)
            columns_[column + 1] = columns_[column] + product.column_stride;
    }

    RNN_INLINE void add(Sum (&sums)[rows][width], Size multiplies) {
#if defined(__ARM_NEON)
        if constexpr (requires(Sum sum) { Multiplier::template add_lane<0>(sum, sum, sum); }) {
            if (multiplies >= 4 && source_step_ == 1 && column_step_ == lanes) {
                for (Size fours = multiplies >> 2; fours != 0; --fours) add_four(sums);
                multiplies &= 3;
            }
        }
#elif defined(__wasm__)
        // A load there takes only a constant beside its address, so each other step is an addition.
        // With more rows, the engine would move so many loads ahead that it had to spill.
        if constexpr (std::is_same_v<Multiplier, F32> && rows == 1 && width >= 4) {
            for (; multiplies >= 4 && source_step_ == 1 && column_step_ == lanes; multiplies -= 4) {
                RNN_UNROLL (k, 4) add_one(sums, k, k, k * lanes);
                RNN_UNROLL (row, rows) sources_[row] = in_register(sources_[row] + 4);
                RNN_UNROLL (column, width)
                    columns_[column] = in_register(columns_[column] + 4 * lanes);
            }
        }
#endif
        for (Size k = 0; k < multiplies;
             ++k, source_at_ += source_step_, column_at_ += column_step_)
            add_one(sums, k, source_at_, column_at_);
    }

    // The words of an encoded source that are no codes.
    RNN_INLINE float word_of(int row) const { return sources_[row][source_at_]; }
    RNN_INLINE void skip_word() { ++source_at_; }

private:
    // The shorter side's operands stay in registers while the longer side's go by.
    RNN_INLINE void add_one(Sum (&sums)[rows][width], Size k, Size source_at,
                            Size column_at) const {
        if constexpr (rows <= width) {
            Sum held[rows];
            RNN_UNROLL (row, rows) held[row] = Multiplier::source(sources_[row] + source_at);
            RNN_UNROLL (column, width) {
                const Sum passing = Multiplier::weights(columns_[column] + column_at, k);
                RNN_UNROLL (row, rows)
                    sums[row][column] = Multiplier::add(sums[row][column], held[row], passing);
            }
        } else {
            Sum held[width];
            RNN_UNROLL (column, width)
                held[column] = Multiplier::weights(columns_[column] + column_at, k);
            RNN_UNROLL (row, rows) {
                const Sum passing = Multiplier::source(sources_[row] + source_at);
                RNN_UNROLL (column, width)
                    sums[row][column] = Multiplier::add(sums[row][column], passing, held[column]);
            }
        }
    }

#if defined(__ARM_NEON)
    // NEON multiplies by one lane of a vector, so one load of a dense source serves four
    // multiplies, as does one of a column. A core that runs in order would wait if those four
    // followed each other, so with few rows several columns take turns.
    RNN_INLINE void add_four(Sum (&sums)[rows][width]) {
        Sum words[rows];
        RNN_UNROLL (row, rows) words[row] = load<Sum>(sources_[row] + source_at_);
        source_at_ += lanes;
        add_columns_from<0>(sums, words);
    }

    template <int first>
    RNN_INLINE void add_columns_from(Sum (&sums)[rows][width], const Sum (&words)[rows]) {
        constexpr int together = lesser(width - first, rows == 1 ? 3 : rows < 4 ? 2 : 1);
        if constexpr (together == 1) add_lanes<0, first>(sums, words, next_four(first));
        if constexpr (together == 2)
            add_lanes<0, first>(sums, words, next_four(first), next_four(first + 1));
        if constexpr (together == 3)
            add_lanes<0, first>(sums, words, next_four(first), next_four(first + 1),
                                next_four(first + 2));
        if constexpr (first + together < width) add_columns_from<first + together>(sums, words);
    }

    RNN_INLINE float32x4x4_t next_four(int column) {
        const float32x4x4_t weights = vld1q_f32_x4(columns_[column]);
        columns_[column] = in_register(columns_[column] + Size{lanes} * lanes);
        return weights;
    }

    template <int lane, int first>
    RNN_INLINE static void add_lanes(Sum (&sums)[rows][width], const Sum (&words)[rows],
                                     auto... weights) {
        const Sum of_lane[]{as<Sum>(weights.val[lane])...};
        RNN_UNROLL (at, int{sizeof...(weights)})
            RNN_UNROLL (row, rows)
                Multiplier::template add_lane<lane>(sums[row][first + at], words[row], of_lane[at]);
        if constexpr (lane + 1 < lanes) add_lanes<lane + 1, first>(sums, words, weights...);
    }
#endif

    const float *sources_[rows];
    const float *columns_[width];
    Size source_at_ = 0;
    Size column_at_ = 0;
    Size source_step_;
    Size column_step_;
};

// Block by block, as cpu/product_format.hpp lays a row out.
template <class Multiplier, int rows, int width>
RNN_INLINE void add_integers(Lanes (&sums)[rows][width], Streams<Multiplier, rows, width> &streams,
                             Size depth, Size block_depth, const Block &block,
                             const Operand *code_values) {
    constexpr Size per_word = Multiplier::depth_per_word;
    for (; depth > 0; depth -= block_depth, streams.skip_word()) {
        Integers totals[rows][width]{};
        streams.skip_word(); // only unsigned weights need a start
        streams.add(totals, (lesser(depth, block_depth) + per_word - 1) / per_word);
        RNN_UNROLL (column, width) {
            const Lanes code_value = load(address_of(code_values[column], block));
            RNN_UNROLL (row, rows)
                sums[row][column] =
                    times_plus(__builtin_convertvector(totals[row][column], Lanes) * code_value,
                               streams.word_of(row), sums[row][column]);
        }
    }
}

template <class Multiplier, int rows, int width>
void pass(const Multiplication &multiplication, const Block &block, Size block_column,
          Size stage_column) {
    const Operand *const starts = in_register(multiplication.starts + block_column);
    Size first_row = 0;
    do {
        Lanes sums[rows][width];
        RNN_UNROLL (column, width) {
            const Operand &start = starts[column];
            const std::byte *from = address_of(start, block) + first_row * start.row_stride;
            RNN_UNROLL (row, rows) sums[row][column] = load(from + row * start.row_stride);
        }
        const Factors *product = multiplication.first_product;
        do {
            Streams<Multiplier, rows, width> streams(*product, block, first_row, stage_column);
            const Size depth = product->depth != 0 ? product->depth : block.depth;
            if constexpr (std::is_same_v<typename Multiplier::Sum, Integers>)
                add_integers(sums, streams, depth, multiplication.block_depth, block,
                             multiplication.code_values + block_column);
            else
                streams.add(sums, depth);
        } while (++product != multiplication.last_product);
        const Operand *const places = in_register(multiplication.sums + block_column);
        RNN_UNROLL (column, width) {
            const Operand sum = places[column];
            std::byte *to = address_of(sum, block) + first_row * sum.row_stride;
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
                             {passes_of_widths<M, 1, 12, 8, 6, 4, 3, 2, 1>,
                              passes_of_widths<M, 2, 4, 3, 2, 1>,
                              passes_of_widths<M, 3, 4, 3, 2, 1>, passes_of_widths<M, 4, 3, 2, 1>,
                              passes_of_widths<M, 5, 2, 1>, passes_of_widths<M, 6, 2, 1>}};
#else // a multiply and its add need a register between them
template <class M>
constexpr Passes full_passes{3,
                             {passes_of_widths<M, 1, 8, 6, 4, 3, 2, 1>,
                              passes_of_widths<M, 2, 4, 2, 1>, passes_of_widths<M, 3, 3, 2, 1>}};
#endif

template <class M>
constexpr Passes few_passes{4,
                            {passes_of_widths<M, 1, 4, 1>, passes_of_widths<M, 2, 4, 1>,
                             passes_of_widths<M, 3, 2, 1>, passes_of_widths<M, 4, 2, 1>}};

} // namespace
} // namespace rnnc::cpu::portable
