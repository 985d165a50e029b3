#include "cpu/x64/emitters.hpp"

#include "cpu/x64/multiplier.hpp"

namespace rnnc::cpu::x64 {
namespace {

constexpr int unrolled_depth = 4;
// Weights this large may come from memory, faster than the hardware alone fetches them.
constexpr int64_t least_prefetched_bytes = 4 << 20;
// No tile fetches more of the next block than its share among so many.
constexpr int least_sharing_tiles = 4;

// One pass over some of a tile's columns. The sum of a row and its nth column is in register
// row * width + n.
class PassEmitter {
public:
    PassEmitter(Assembler &code, const KernelSpec &spec, const Product &product, int rows,
                std::span<const int> columns)
        : code_(code), spec_(spec), product_(product), multiplier_(code, product.format),
          rows_(rows), columns_(columns), width_(static_cast<int>(columns.size())),
          column_bytes_(static_cast<int>(product.column_stride * float_bytes)),
          vector_bytes_(column_bytes_ * static_cast<int>(product.sums.size())),
          prefetches_(loops(product.multiplies()) && rows > 2 && has_packed_columns() &&
                      spec.weight_floats() * float_bytes >= least_prefetched_bytes) {}

    void emit(RegisterFile &registers, std::span<const int> sums,
              std::span<const Location> cold_lines) {
        if (product_.taken) {
            registers.arrange(sums);
            return emit_taken(*product_.taken);
        }
        const ProductFormat &format = product_.format;
        std::vector<Location> totals;
        if (format.sums_integers())
            totals = registers.set_aside(sums, product_.depth > format.block_depth());
        else
            registers.arrange(sums);
        for (const Location line : cold_lines) code_.prefetcht0(code_.address(line));
        point_at_operands();
        multiplier_.begin_pass();

        if (format.sums_integers()) {
            emit_integer_blocks(totals);
            registers.adopt(sums);
        } else if (product_.lanes_share_depth) {
            emit_dot_products();
        } else if (product_.depth == 0) {
            emit_loops_over_sweep_depth();
        } else {
            emit_run(product_.multiplies());
        }
    }

private:
    static bool loops(int64_t multiplies) { return multiplies >= 2L * unrolled_depth; }
    // Only then do a tile's weights lie in one block.
    bool has_packed_columns() const { return product_.column_step <= code_.unit.lanes; }

    void point_at_operands() {
        code_.mov(code_.columns, product_.first_column * float_bytes);
        code_.add(code_.columns, code_.buffer_start(weight_buffer));
        code_.imul(code_.rax, code_.walk_field(offsetof(Walk, current_vector)), vector_bytes_);
        code_.add(code_.columns, code_.rax);
        if (prefetches_) aim_prefetch();
        code_.point_at_row(code_.source, spec_, product_.source.buffer);
    }

    // Returns how many of them the pointers have not moved past.
    int64_t emit_run(int64_t multiplies) {
        if (loops(multiplies)) {
            code_.mov(code_.countdown, multiplies / unrolled_depth);
            emit_loop(unrolled_depth);
            multiplies %= unrolled_depth;
        }
        for (int64_t k = 0; k < multiplies; ++k) emit_multiplies(k);
        return multiplies;
    }

    // The start of a sum is in its first lane, with zeros beside it, and its end is in all of them.
    void emit_dot_products() {
        const int lanes = code_.unit.lanes;
        Xbyak::Label loop;
        code_.mov(code_.countdown, product_.depth / lanes);
        code_.L(loop);
        code_.vmovups(held(0), code_.ptr[code_.columns]);
        for (int row = 0; row < rows_; ++row)
            code_.vfmadd231ps(sum(row, 0), held(0), source(row, 0));
        code_.add(code_.source, code_.unit.bytes());
        code_.add(code_.columns, code_.unit.bytes());
        code_.dec(code_.countdown);
        code_.jnz(loop);
        for (int row = 0; row < rows_; ++row) add_lanes(sum(row, 0));
        for (int64_t k = 0; k < product_.depth % lanes; ++k) {
            code_.vbroadcastss(held(0), code_.ptr[code_.columns + k * float_bytes]);
            for (int row = 0; row < rows_; ++row) {
                code_.vbroadcastss(streamed(), source(row, k));
                code_.vfmadd231ps(sum(row, 0), held(0), streamed());
            }
        }
    }

    void add_lanes(const Xbyak::Xmm &total) {
        const auto add_moved = [&] { code_.vaddps(total, total, streamed()); };
        const int whole = total.getIdx();
        const int moved = streamed().getIdx();
        constexpr uint8_t swapping_pairs = 0x4E;
        constexpr uint8_t swapping_neighbours = 0xB1;
        if (code_.unit.lanes == 16) {
            for (const uint8_t order : {swapping_pairs, swapping_neighbours}) {
                code_.vshuff32x4(Xbyak::Zmm(moved), Xbyak::Zmm(whole), Xbyak::Zmm(whole), order);
                add_moved();
            }
        } else {
            code_.vperm2f128(Xbyak::Ymm(moved), Xbyak::Ymm(whole), Xbyak::Ymm(whole), 1);
            add_moved();
        }
        for (const uint8_t order : {swapping_pairs, swapping_neighbours}) {
            code_.vshufps(streamed(), total, total, order);
            add_moved();
        }
    }

    void emit_integer_blocks(std::span<const Location> totals) {
        const int64_t block = product_.format.multiplies(product_.format.block_depth());
        const int64_t blocks_before_last = (product_.multiplies() - 1) / block;
        if (blocks_before_last != 0) {
            const Xbyak::Address blocks_left = code_.walk_field(offsetof(Walk, blocks_left));
            Xbyak::Label loop;
            code_.mov(blocks_left, blocks_before_last);
            code_.L(loop);
            emit_integer_block(block, 0, totals);
            for (int index = 0; index < std::ssize(totals); ++index)
                code_.vmovups(code_.address(totals[index]), code_.vector(index));
            code_.add(code_.source, float_bytes);
            code_.dec(blocks_left);
            code_.jnz(loop);
        }
        emit_integer_block(product_.multiplies() - blocks_before_last * block,
                           product_.format.padded_words(product_.depth) - product_.multiplies(),
                           totals);
    }

    // Leaves the totals, with this block added, in the sums' registers.
    void emit_integer_block(int64_t multiplies, int64_t padding, std::span<const Location> totals) {
        for (int row = 0; row < rows_; ++row) {
            code_.vbroadcastss(sum(row, 0), source(row, 0));
            for (int column = 1; column < width_; ++column)
                code_.vmovaps(sum(row, column), sum(row, 0));
        }
        code_.add(code_.source, float_bytes);
        const int64_t end = emit_run(multiplies) + padding;

        for (int row = 0; row < rows_; ++row) {
            code_.vbroadcastss(streamed(), source(row, end));
            for (int column = 0; column < width_; ++column) {
                const Xbyak::Xmm &own = sum(row, column);
                emit_weights_scale(own, column);
                code_.vfmadd213ps(own, streamed(), code_.address(totals[row * width_ + column]));
            }
        }
    }

    void emit_weights_scale(const Xbyak::Xmm &integers, int column) {
        const auto gates = static_cast<int>(product_.sums.size());
        const Place code_values = product_.code_values[columns_[column] % gates];
        code_.vcvtdq2ps(integers, integers);
        code_.vmulps(
            integers, integers,
            code_.address(location_of(code_, spec_, code_values, 0, columns_[column] / gates)));
    }

    // Integers get the bits that emit_integer_block gives them.
    void emit_taken(Place taken) {
        code_.point_at_row(code_.columns, spec_, taken.buffer);
        code_.mov(code_.rax, code_.walk_field(offsetof(Walk, current_vector)));
        code_.sub(code_.rax, code_.qword[code_.sweep + offsetof(Sweep, vectors.first)]);
        code_.imul(code_.rax, code_.rax,
                   static_cast<int>(product_.sums.size()) * code_.unit.bytes());
        code_.add(code_.columns, code_.rax);
        const bool scales = product_.format.sums_integers();
        if (scales) code_.point_at_row(code_.source, spec_, product_.source.buffer);
        const int64_t end = 1 + product_.format.padded_words(product_.depth);
        for (int row = 0; row < rows_; ++row) {
            if (scales) code_.vbroadcastss(held(0), source(row, 0));
            for (int column = 0; column < width_; ++column) {
                const int64_t at = row * spec_.row_strides.at(taken.buffer) + taken.offset +
                                   int64_t{columns_[column]} * code_.unit.lanes;
                const Xbyak::Address products = code_.ptr[code_.columns + at * float_bytes];
                if (!scales) {
                    code_.vaddps(sum(row, column), sum(row, column), products);
                    continue;
                }
                code_.vpaddd(streamed(), held(0), products);
                emit_weights_scale(streamed(), column);
                code_.vfmadd231ps(sum(row, column), streamed(),
                                  code_.ptr_b[source(row, end).getRegExp()]);
            }
        }
    }

    void emit_loops_over_sweep_depth() {
        static_assert(unrolled_depth == 1 << 2);
        const Xbyak::Address depth = code_.qword[code_.sweep + offsetof(Sweep, depth)];
        Xbyak::Label rest;
        Xbyak::Label done;
        code_.mov(code_.countdown, depth);
        code_.shr(code_.countdown, 2);
        code_.jz(rest);
        emit_loop(unrolled_depth);
        code_.L(rest);
        code_.mov(code_.countdown, depth);
        code_.and_(code_.countdown, unrolled_depth - 1);
        code_.jz(done);
        emit_loop(1);
        code_.L(done);
    }

    void emit_loop(int64_t depth) {
        Xbyak::Label loop;
        code_.align(32);
        code_.L(loop);
        for (int k = 0; k < depth; ++k) {
            emit_multiplies(k);
            if (product_.source_step > 1)
                prefetch_later_rows(k);
            else if (takes_long_runs(code_.unit, product_, rows_))
                prefetch_columns(k + unrolled_depth);
        }
        if (prefetches_) prefetch_next_block();
        code_.add(code_.source, depth * product_.source_step * float_bytes);
        code_.add(code_.columns, depth * product_.column_step * float_bytes);
        code_.dec(code_.countdown);
        code_.jnz(loop);
    }

    // Where k counts rows, each step is to new lines, too far apart for the hardware to foresee.
    void prefetch_later_rows(int64_t k) {
        const int64_t ahead = k + 10;
        code_.prefetcht0(
            code_.ptr[code_.source + (ahead * product_.source_step + rows_ - 1) * float_bytes]);
        prefetch_columns(ahead);
    }

    void prefetch_columns(int64_t k) {
        for (const int64_t column : columns_)
            if (column * column_bytes_ % cache_line_bytes == 0)
                code_.prefetcht0(code_.ptr[code_.columns + column * column_bytes_ +
                                           k * product_.column_step * float_bytes]);
    }

    // Of the weights, in each turn of the loop.
    int64_t turn_bytes() const {
        return int64_t{width_} * unrolled_depth * product_.column_step * float_bytes;
    }

    // While the rows pass one block of weights, each tile fetches its rows' share of the next. In a
    // burst, memory would fall behind, and the next block would push this one out of the cache.
    void aim_prefetch() {
        constexpr int fraction_bits = 8;
        const Xbyak::Address all_rows = code_.qword[code_.sweep + offsetof(Sweep, rows)];
        code_.mov(code_.countdown, int64_t{least_sharing_tiles} * rows_);
        code_.cmp(code_.countdown, all_rows);
        code_.cmovl(code_.countdown, all_rows);
        code_.mov(code_.eax, turn_bytes() << fraction_bits);
        code_.cdq();
        code_.div(code_.countdown.cvt32()); // leaves a row's share of a turn in rax

        const Xbyak::Reg64 &part = code_.prefetched;
        code_.imul(part, code_.rax, rows_);
        code_.shr(part, fraction_bits);
        code_.mov(code_.walk_field(offsetof(Walk, prefetch_step)), part);
        code_.imul(part, code_.rax, static_cast<int>(product_.multiplies() / unrolled_depth));
        code_.imul(part, code_.walk_field(offsetof(Walk, current_row)));
        code_.shr(part, fraction_bits);
        code_.imul(code_.rax, code_.walk_field(offsetof(Walk, vector_step)), vector_bytes_);
        code_.add(part, code_.rax);
        code_.lea(part,
                  code_.ptr[code_.columns + part + int64_t{columns_.front()} * column_bytes_]);
    }

    void prefetch_next_block() {
        for (int64_t at = 0; at < turn_bytes() / least_sharing_tiles; at += cache_line_bytes)
            code_.prefetcht1(code_.ptr[code_.prefetched + at]);
        code_.add(code_.prefetched, code_.walk_field(offsetof(Walk, prefetch_step)));
    }

    Xbyak::Address source(int row, int64_t k) const {
        const int64_t start =
            row * spec_.row_strides.at(product_.source.buffer) + product_.source.offset;
        return code_.ptr[code_.source + (start + k * product_.source_step) * float_bytes];
    }
    Xbyak::Address weights(int column, int64_t k) const {
        const int64_t first = multiplier_.widens_pairs() ? k - k % 2 : k;
        return code_.ptr[code_.columns + int64_t{columns_[column]} * column_bytes_ +
                         first * product_.column_step * float_bytes];
    }
    const Xbyak::Xmm &sum(int row, int column) const { return code_.vector(row * width_ + column); }
    const Xbyak::Xmm &streamed() const { return code_.vector(rows_ * width_); }
    const Xbyak::Xmm &held(int index) const { return code_.vector(rows_ * width_ + 1 + index); }

    // Holds the operands of the tile's shorter side in registers, and streams the other's past
    // them.
    void emit_multiplies(int64_t k) {
        if (rows_ == 1 && multiplier_.takes_weights_in_place()) {
            code_.vbroadcastss(streamed(), source(0, k));
            for (int column = 0; column < width_; ++column)
                multiplier_.add_product_in_place(sum(0, column), streamed(), weights(column, k));
        } else if (rows_ < width_) {
            for (int row = 0; row < rows_; ++row) code_.vbroadcastss(held(row), source(row, k));
            for (int column = 0; column < width_; ++column) {
                multiplier_.load_weights(streamed(), weights(column, k), k);
                multiplier_.add_products(rows_, streamed(), [&](int row) {
                    return Multiplier::Term{sum(row, column), held(row), streamed()};
                });
            }
        } else {
            for (int column = 0; column < width_; ++column)
                multiplier_.load_weights(held(column), weights(column, k), k);
            for (int row = 0; row < rows_; ++row) {
                code_.vbroadcastss(streamed(), source(row, k));
                multiplier_.add_products(width_, streamed(), [&](int column) {
                    return Multiplier::Term{sum(row, column), streamed(), held(column)};
                });
            }
        }
    }

    Assembler &code_;
    const KernelSpec &spec_;
    const Product &product_;
    Multiplier multiplier_;
    int rows_;
    std::span<const int> columns_;
    int width_;
    int column_bytes_;
    int vector_bytes_;
    bool prefetches_;
};

} // namespace

void emit_product(Assembler &code, RegisterFile &registers, const KernelSpec &spec,
                  const Product &product, int rows, std::span<const Instance> instances,
                  std::span<const Location> cold_lines) {
    const auto gates = static_cast<int>(product.sums.size());
    const int vectors = static_cast<int>(instances.size()) / rows;
    std::vector<int> columns;
    for (int column = 0; column < vectors * gates; ++column)
        if (!instances[column / gates].is_last || !spec.rides(product.sums[column % gates]))
            columns.push_back(column);

    const int passes = pass_count(code.unit, product, rows, static_cast<int>(columns.size()));
    for (int pass = 0; pass < passes; ++pass) {
        const std::span taken = share_of(std::span<const int>(columns), pass, passes);
        std::vector<int> sums;
        for (int row = 0; row < rows; ++row)
            for (const int column : taken)
                sums.push_back(
                    instances[row * vectors + column / gates].sums[product.sums[column % gates]]);
        PassEmitter(code, spec, product, rows, taken)
            .emit(registers, sums, share_of(cold_lines, pass, passes));
    }
}

} // namespace rnnc::cpu::x64
