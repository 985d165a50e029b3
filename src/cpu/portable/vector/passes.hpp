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
        sources_[0] = address_of(product.source, block) + first_row * product.source.row_stride;
        columns_[0] = block.buffers[weight_buffer] + product.first_column +
                      first_column * product.column_stride;
        RNN_UNROLL (row, rows - 1) sources_[row + 1] = sources_[row] + product.source.row_stride;
        RNN_UNROLL (column, width - 1)
            columns_[column + 1] = columns_[column] + product.column_stride;
    }

    RNN_INLINE void add(Sum (&sums)[rows][width], Size multiplies) {
#if defined(__ARM_NEON)
        if constexpr (requires(Sum sum) { Multiplier::template add_lane<0>(sum, sum, sum); })
            for (; multiplies >= lanes && source_step_ == 1 && column_step_ == lanes;
                 multiplies -= lanes)
                add_four(sums);
#endif
        for (Size k = 0; k < multiplies;
             ++k, source_at_ += source_step_, column_at_ += column_step_)
            add_one(sums, k);
    }

    // The words of an encoded source that are no codes.
    RNN_INLINE float word_of(int row) const { return sources_[row][source_at_]; }
    RNN_INLINE void skip_word() { ++source_at_; }

private:
    RNN_INLINE Sum source(int row) const { return Multiplier::source(sources_[row] + source_at_); }
    RNN_INLINE Sum weights(int column, Size k) const {
        return Multiplier::weights(columns_[column] + column_at_, k);
    }

    // The shorter side's operands stay in registers while the longer side's go by.
    RNN_INLINE void add_one(Sum (&sums)[rows][width], Size k) const {
        if constexpr (rows <= width) {
            Sum held[rows];
            RNN_UNROLL (row, rows) held[row] = source(row);
            RNN_UNROLL (column, width) {
                const Sum passing = weights(column, k);
                RNN_UNROLL (row, rows)
                    sums[row][column] = Multiplier::add(sums[row][column], held[row], passing);
            }
        } else {
            Sum held[width];
            RNN_UNROLL (column, width) held[column] = weights(column, k);
            RNN_UNROLL (row, rows) {
                const Sum passing = source(row);
                RNN_UNROLL (column, width)
                    sums[row][column] = Multiplier::add(sums[row][column], passing, held[column]);
            }
        }
    }

#if defined(__ARM_NEON)
    // NEON multiplies by one lane of a vector, so one load of a dense source serves four
    // multiplies. Its columns are loaded in pairs of k's, which move their own pointers.
    RNN_INLINE void add_four(Sum (&sums)[rows][width]) {
        Sum words[rows];
        RNN_UNROLL (row, rows) words[row] = load<Sum>(sources_[row] + source_at_);
        source_at_ += lanes;
        add_pair<0>(sums, words);
        add_pair<2>(sums, words);
    }

    // A core that runs in order would wait if two multiplies for one sum followed each other.
    template <int lane>
    RNN_INLINE void add_pair(Sum (&sums)[rows][width], const Sum (&words)[rows]) {
        constexpr int together = rows == 1 ? 4 : rows < 4 ? 2 : 1;
        RNN_UNROLL (group, (width + together - 1) / together) {
            const int first = group * together;
            const int count = width - first < together ? width - first : together;
            Sum even[together], odd[together];
            RNN_UNROLL (at, count) load_pair(columns_[first + at], even[at], odd[at]);
            RNN_UNROLL (at, count)
                RNN_UNROLL (row, rows)
                    Multiplier::template add_lane<lane>(sums[row][first + at], words[row],
                                                        even[at]);
            RNN_UNROLL (at, count)
                RNN_UNROLL (row, rows)
                    Multiplier::template add_lane<lane + 1>(sums[row][first + at], words[row],
                                                            odd[at]);
        }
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
                             Size depth, Size block_depth, const Column *columns,
                             const float *code_values) {
    constexpr Size per_word = Multiplier::depth_per_word;
    for (; depth > 0; depth -= block_depth, streams.skip_word()) {
        Integers totals[rows][width]{};
        streams.skip_word(); // only unsigned weights need a start
        streams.add(totals, (lesser(depth, block_depth) + per_word - 1) / per_word);
        RNN_UNROLL (column, width) {
            const Lanes code_value = load(code_values + columns[column].code_values);
            RNN_UNROLL (row, rows)
                sums[row][column] =
                    times_plus(__builtin_convertvector(totals[row][column], Lanes) * code_value,
                               streams.word_of(row), sums[row][column]);
        }
    }
}

template <class Multiplier, int rows, int width>
void pass(const Multiplication &multiplication, const Block &block, const Column *columns,
          Size index) {
    const Size unit = block.first_unit;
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
            Streams<Multiplier, rows, width> streams(*product, block, first_row, index);
            const Size depth = product->depth != 0 ? product->depth : block.depth;
            if constexpr (std::is_same_v<typename Multiplier::Sum, Integers>)
                add_integers(sums, streams, depth, multiplication.block_depth, columns,
                             block.buffers[weight_buffer] + unit);
            else
                streams.add(sums, depth);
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
