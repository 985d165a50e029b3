#include "cpu/x64/product_emitter.hpp"

namespace rnnc::cpu::x64 {
namespace {

constexpr int unrolled_depth = 4;
// Weights this large may come from memory, faster than the hardware alone fetches them.
constexpr int64_t least_prefetched_bytes = 4 << 20;

class ProductEmitter {
public:
    ProductEmitter(Assembler &code, const KernelSpec &spec, const Product &product, int rows)
        : code_(code), spec_(spec), product_(product), rows_(rows),
          column_bytes_(static_cast<int>(product.column_stride * float_bytes)),
          vector_bytes_(column_bytes_ * static_cast<int>(product.sums.size())) {}

    // The sum of a row and the pass's nth column is in register row * width + n.
    void emit_pass(std::span<const int> columns) {
        code_.mov(code_.columns, product_.first_column * float_bytes);
        code_.add(code_.columns, code_.buffer_start(weight_buffer));
        code_.imul(code_.rax, code_.walk_field(offsetof(Walk, current_vector)), vector_bytes_);
        code_.add(code_.columns, code_.rax);
        const bool loops = product_.depth >= 2L * unrolled_depth;
        const bool prefetches = loops && rows_ > 2 && weight_bytes() >= least_prefetched_bytes;
        if (prefetches) aim_prefetch(columns);
        code_.point_at_row(code_.source, spec_, product_.source.buffer);

        if (product_.depth == 0) {
            emit_loops_over_sweep_depth(columns);
        } else if (loops) {
            code_.mov(code_.countdown, product_.depth / unrolled_depth);
            emit_loop(columns, unrolled_depth, prefetches);
        }
        for (int k = 0; k < (loops ? product_.depth % unrolled_depth : product_.depth); ++k)
            emit_multiplies(columns, k);
    }

private:
    int64_t weight_bytes() const {
        int64_t floats = 0;
        for (const Product &each : spec_.products)
            floats += spec_.vector_count * std::ssize(each.sums) * each.column_stride;
        return floats * float_bytes;
    }

    void emit_loops_over_sweep_depth(std::span<const int> columns) {
        static_assert(unrolled_depth == 1 << 2);
        const Xbyak::Address depth = code_.qword[code_.sweep + offsetof(Sweep, depth)];
        Xbyak::Label rest;
        Xbyak::Label done;
        code_.mov(code_.countdown, depth);
        code_.shr(code_.countdown, 2);
        code_.jz(rest);
        emit_loop(columns, unrolled_depth, false);
        code_.L(rest);
        code_.mov(code_.countdown, depth);
        code_.and_(code_.countdown, unrolled_depth - 1);
        code_.jz(done);
        emit_loop(columns, 1, false);
        code_.L(done);
    }

    void emit_loop(std::span<const int> columns, int64_t depth, bool prefetches) {
        Xbyak::Label loop;
        code_.align(32);
        code_.L(loop);
        for (int k = 0; k < depth; ++k) {
            emit_multiplies(columns, k);
            if (product_.source_step > 1) prefetch_later_rows(columns, k);
        }
        if (prefetches) {
            for (int line = 0; line < prefetched_lines(columns); ++line)
                code_.prefetcht1(code_.ptr[code_.prefetched + line * cache_line_bytes]);
            code_.add(code_.prefetched, prefetched_lines(columns) * cache_line_bytes);
        }
        code_.add(code_.source, depth * product_.source_step * float_bytes);
        code_.add(code_.columns, depth * product_.column_step * float_bytes);
        code_.dec(code_.countdown);
        code_.jnz(loop);
    }

    // Where k counts rows, each step is to new lines, too far apart for the hardware to foresee.
    void prefetch_later_rows(std::span<const int> columns, int64_t k) {
        const int64_t ahead = k + 10;
        code_.prefetcht0(
            code_.ptr[code_.source + (ahead * product_.source_step + rows_ - 1) * float_bytes]);
        for (const int64_t column : columns)
            if (column * column_bytes_ % cache_line_bytes == 0)
                code_.prefetcht0(code_.ptr[code_.columns + column * column_bytes_ +
                                           ahead * product_.column_step * float_bytes]);
    }

    // In each turn of the loop: a quarter of what it reads.
    int prefetched_lines(std::span<const int> columns) const {
        const int64_t bytes = std::ssize(columns) * unrolled_depth * code_.unit.bytes();
        return static_cast<int>(divide_up(bytes / 4, cache_line_bytes));
    }

    // While the rows pass one block of weights, their first tiles each fetch a part of the next.
    void aim_prefetch(std::span<const int> columns) {
        const auto part_bytes = static_cast<int>(product_.depth / unrolled_depth *
                                                 prefetched_lines(columns) * cache_line_bytes);
        const Xbyak::Reg64 &part = code_.prefetched;
        code_.imul(part, code_.walk_field(offsetof(Walk, current_row)),
                   divide_up(256, tallest_tile));
        code_.shr(part, 8);
        code_.mov(code_.rax, std::ssize(columns) * column_bytes_ / part_bytes - 1);
        code_.cmp(part, code_.rax);
        code_.cmova(part, code_.rax);
        code_.imul(part, part, part_bytes);
        code_.imul(code_.rax, code_.walk_field(offsetof(Walk, vector_step)), vector_bytes_);
        code_.add(part, code_.rax);
        code_.lea(part, code_.ptr[code_.columns + part + int64_t{columns.front()} * column_bytes_]);
    }

    // Holds the operands of the tile's shorter side in registers, and streams the other's past
    // them.
    void emit_multiplies(std::span<const int> columns, int64_t k) {
        const auto width = static_cast<int>(columns.size());
        const auto source = [&](int row) {
            const int64_t start =
                row * spec_.row_strides.at(product_.source.buffer) + product_.source.offset;
            return code_.ptr[code_.source + (start + k * product_.source_step) * float_bytes];
        };
        const auto weights = [&](int column) {
            return code_.ptr[code_.columns + int64_t{columns[column]} * column_bytes_ +
                             k * product_.column_step * float_bytes];
        };
        const auto sum = [&](int row, int column) -> auto & {
            return code_.vector(row * width + column);
        };
        const auto held = [&](int index) -> auto & {
            return code_.vector(rows_ * width + 1 + index);
        };
        const Xbyak::Xmm &streamed = code_.vector(rows_ * width);

        if (rows_ == 1) {
            code_.vbroadcastss(streamed, source(0));
            for (int column = 0; column < width; ++column)
                code_.vfmadd231ps(sum(0, column), streamed, weights(column));
        } else if (rows_ < width) {
            for (int row = 0; row < rows_; ++row) code_.vbroadcastss(held(row), source(row));
            for (int column = 0; column < width; ++column) {
                code_.vmovups(streamed, weights(column));
                for (int row = 0; row < rows_; ++row)
                    code_.vfmadd231ps(sum(row, column), held(row), streamed);
            }
        } else {
            for (int column = 0; column < width; ++column)
                code_.vmovups(held(column), weights(column));
            for (int row = 0; row < rows_; ++row) {
                code_.vbroadcastss(streamed, source(row));
                for (int column = 0; column < width; ++column)
                    code_.vfmadd231ps(sum(row, column), streamed, held(column));
            }
        }
    }

    Assembler &code_;
    const KernelSpec &spec_;
    const Product &product_;
    int rows_;
    int column_bytes_;
    int vector_bytes_;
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

    const int passes = pass_count(code.unit, rows, static_cast<int>(columns.size()));
    for (int pass = 0; pass < passes; ++pass) {
        const std::span taken = share_of(std::span<const int>(columns), pass, passes);
        std::vector<int> sums;
        for (int row = 0; row < rows; ++row)
            for (const int column : taken)
                sums.push_back(
                    instances[row * vectors + column / gates].sums[product.sums[column % gates]]);
        registers.arrange(sums);
        for (const Location line : share_of(cold_lines, pass, passes))
            code.prefetcht0(code.address(line));
        ProductEmitter(code, spec, product, rows).emit_pass(taken);
    }
}

} // namespace rnnc::cpu::x64
