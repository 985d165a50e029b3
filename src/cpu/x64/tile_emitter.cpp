#include "cpu/x64/tile_emitter.hpp"

#include "cpu/x64/graph_emitter.hpp"

namespace rnnc::cpu::x64 {
namespace {

constexpr int unrolled_depth = 4;
constexpr int64_t float_bytes = sizeof(float);

enum Variable { first_row, last_row, current_vector, vector_step, end_vector, current_row };

class TileEmitter {
public:
    TileEmitter(Assembler &code, const KernelSpec &spec, int rows, int vectors)
        : code_(code), spec_(spec), rows_(rows), vectors_(vectors), registers_(code) {}

    void emit() {
        for (int row = 0; row < rows_; ++row) {
            for (int vector = 0; vector < vectors_; ++vector) {
                Instance &instance = instances_.emplace_back(Instance{row, vector, {}});
                for (const Place start : spec_.sum_starts)
                    instance.sums.push_back(
                        registers_.add_value(address_of(code_, spec_, start, row, vector)));
            }
        }
        point_at_tile();
        for (const Product &product : spec_.products) {
            const int columns = vectors_ * static_cast<int>(product.sums.size());
            const int passes = pass_count(code_.unit, rows_, columns);
            for (int pass = 0; pass < passes; ++pass)
                emit_pass(product, share_of(columns, pass, passes));
        }
        emit_graph(code_, registers_, spec_, instances_);
    }

private:
    Xbyak::Address buffer_start(Buffer buffer) const {
        return code_.qword[code_.sweep + offsetof(Sweep, buffers) + buffer * sizeof(float *)];
    }

    void point_at_row(const Xbyak::Reg64 &pointer, Buffer buffer) {
        const auto row_bytes = static_cast<int>(spec_.row_strides.at(buffer) * float_bytes);
        code_.imul(pointer, code_.variable(current_row), row_bytes);
        code_.add(pointer, buffer_start(buffer));
    }

    void point_at_tile() {
        std::array<bool, buffer_count> used{};
        for (const Place start : spec_.sum_starts) used.at(start.buffer) = true;
        for (const GraphStore &store : spec_.stores) used.at(store.place.buffer) = true;
        for (const GraphInput &input : spec_.inputs)
            if (input.kind != GraphInput::Kind::sum) used.at(input.place.buffer) = true;

        code_.imul(code_.rax, code_.variable(current_vector), code_.unit.bytes());
        for (int buffer = 0; buffer < buffer_count; ++buffer) {
            if (!used.at(buffer)) continue;
            point_at_row(code_.buffers.at(buffer), static_cast<Buffer>(buffer));
            if (buffer != attention_buffer) code_.add(code_.buffers.at(buffer), code_.rax);
        }
    }

    // The sum of a row and a column is in register row * width + column.
    void emit_pass(const Product &product, Range columns) {
        const int64_t gates = std::ssize(product.sums);
        std::vector<int> sums;
        for (int64_t row = 0; row < rows_; ++row)
            for (int64_t column = columns.first; column < columns.last; ++column)
                sums.push_back(
                    instances_[row * vectors_ + column / gates].sums[product.sums[column % gates]]);
        registers_.arrange(sums);

        const int64_t column_bytes = product.column_stride * float_bytes;
        code_.mov(code_.columns, product.first_column * float_bytes + columns.first * column_bytes);
        code_.add(code_.columns, buffer_start(weight_buffer));
        code_.imul(code_.rax, code_.variable(current_vector),
                   static_cast<int>(gates * column_bytes));
        code_.add(code_.columns, code_.rax);
        point_at_row(code_.source, product.source.buffer);

        const auto width = static_cast<int>(columns.size());
        int64_t left = product.depth;
        if (left >= 2 * unrolled_depth) {
            Xbyak::Label loop;
            code_.mov(code_.countdown, left / unrolled_depth);
            code_.L(loop);
            for (int k = 0; k < unrolled_depth; ++k) emit_multiplies(product, width, k);
            code_.add(code_.source, unrolled_depth * float_bytes);
            code_.add(code_.columns, unrolled_depth * code_.unit.bytes());
            code_.dec(code_.countdown);
            code_.jnz(loop);
            left %= unrolled_depth;
        }
        for (int k = 0; k < left; ++k) emit_multiplies(product, width, k);
    }

    // Holds the operands of the tile's shorter side in registers, and streams the other's past
    // them.
    void emit_multiplies(const Product &product, int width, int64_t k) {
        const auto source = [&](int row) {
            const int64_t stride = spec_.row_strides.at(product.source.buffer);
            return code_
                .ptr[code_.source + (row * stride + product.source.offset + k) * float_bytes];
        };
        const auto weights = [&](int column) {
            return code_.ptr[code_.columns + column * product.column_stride * float_bytes +
                             k * code_.unit.bytes()];
        };
        const auto sum = [&](int row, int column) { return code_.vector(row * width + column); };
        const auto held = [&](int index) { return code_.vector(rows_ * width + 1 + index); };
        const Xbyak::Xmm streamed = code_.vector(rows_ * width);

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
    int rows_;
    int vectors_;
    RegisterFile registers_;
    std::vector<Instance> instances_; // [row][vector]
};

void emit_tiles_down_the_rows(Assembler &code, const KernelSpec &spec, int rows, int vectors) {
    Xbyak::Label loop;
    code.mov(code.rax, code.variable(first_row));
    code.L(loop);
    code.mov(code.variable(current_row), code.rax);
    TileEmitter(code, spec, rows, vectors).emit();
    code.mov(code.rax, code.variable(current_row));
    code.add(code.rax, rows);
    code.cmp(code.rax, code.variable(last_row));
    code.jl(loop);
}

} // namespace

void emit_tile_walk(Assembler &code, const KernelSpec &spec, int rows, int vectors) {
    const std::array saved{code.rbx, code.r12, code.r13, code.r14, code.r15};
    code.push(code.rbp);
    code.mov(code.rbp, code.rsp);
    for (const Xbyak::Reg64 &general : saved) code.push(general);
    code.and_(code.rsp, -64);
    code.sub(code.rsp, code.frame_bytes());
    const std::array arguments{code.rsi, code.rdx, code.rcx, code.r8, code.r9};
    for (int index = first_row; index <= end_vector; ++index)
        code.mov(code.variable(index), arguments.at(index));
    code.load_constant_pool();

    // The last tile of a row is narrower, unless the vectors come out even.
    const auto narrow = static_cast<int>(spec.vector_count % vectors);
    const auto first_narrow = static_cast<int>(spec.vector_count - narrow);
    Xbyak::Label loop;
    Xbyak::Label narrow_tiles;
    Xbyak::Label next;
    code.L(loop);
    if (first_narrow != 0) {
        code.cmp(code.variable(current_vector), first_narrow);
        if (narrow != 0) code.je(narrow_tiles);
        emit_tiles_down_the_rows(code, spec, rows, vectors);
        if (narrow != 0) code.jmp(next);
    }
    code.L(narrow_tiles);
    if (narrow != 0) emit_tiles_down_the_rows(code, spec, rows, narrow);
    code.L(next);
    code.mov(code.rax, code.variable(current_vector));
    code.add(code.rax, code.variable(vector_step));
    code.mov(code.variable(current_vector), code.rax);
    code.cmp(code.rax, code.variable(end_vector));
    code.jne(loop);

    code.vzeroupper();
    code.lea(code.rsp, code.ptr[code.rbp - saved.size() * sizeof(int64_t)]);
    std::for_each(saved.rbegin(), saved.rend(),
                  [&](const Xbyak::Reg64 &general) { code.pop(general); });
    code.pop(code.rbp);
    code.ret();
}

} // namespace rnnc::cpu::x64
