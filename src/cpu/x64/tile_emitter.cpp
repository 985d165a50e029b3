#include "cpu/x64/tile_emitter.hpp"

#include "cpu/x64/graph_emitter.hpp"

namespace rnnc::cpu::x64 {
namespace {

constexpr int unrolled_depth = 4;
constexpr int line_bytes = 64;
constexpr int64_t float_bytes = sizeof(float);

// Weights this large may come from memory, faster than the hardware alone fetches them.
constexpr int64_t least_prefetched_bytes = 4 << 20;

// A field of the Walk that the generated code was given.
#define WALK(code, field) (code).qword[(code).walk + offsetof(Walk, field)]

Xbyak::Address buffer_start(const Assembler &code, Buffer buffer) {
    return code.qword[code.sweep + offsetof(Sweep, buffers) + buffer * sizeof(float *)];
}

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
                        registers_.add_value(location_of(code_, spec_, start, row, vector)));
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
    void point_at_row(const Xbyak::Reg64 &pointer, Buffer buffer) {
        const auto row_bytes = static_cast<int>(spec_.row_strides.at(buffer) * float_bytes);
        if (row_bytes == 0) return code_.mov(pointer, buffer_start(code_, buffer));
        code_.imul(pointer, WALK(code_, current_row), row_bytes);
        code_.add(pointer, buffer_start(code_, buffer));
    }

    void point_at_tile() {
        std::array<bool, buffer_count> used{};
        for (const Place start : spec_.sum_starts) used.at(start.buffer) = true;
        for (const GraphStore &store : spec_.stores) used.at(store.place.buffer) = true;
        for (const GraphInput &input : spec_.inputs)
            if (input.kind != GraphInput::Kind::sum) used.at(input.place.buffer) = true;

        code_.imul(code_.rax, WALK(code_, current_vector), code_.unit.bytes());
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
        code_.add(code_.columns, buffer_start(code_, weight_buffer));
        code_.imul(code_.rax, WALK(code_, current_vector), static_cast<int>(gates * column_bytes));
        code_.add(code_.columns, code_.rax);
        const auto width = static_cast<int>(columns.size());
        const bool prefetches = rows_ > 2 && product.depth >= 2 * unrolled_depth &&
                                spec_.vector_count * gates * column_bytes >= least_prefetched_bytes;
        if (prefetches) aim_prefetch(product, width);
        point_at_row(code_.source, product.source.buffer);

        int64_t left = product.depth;
        if (left >= 2 * unrolled_depth) {
            Xbyak::Label loop;
            code_.mov(code_.countdown, left / unrolled_depth);
            code_.L(loop);
            for (int k = 0; k < unrolled_depth; ++k) emit_multiplies(product, width, k);
            if (prefetches) {
                code_.prefetcht1(code_.ptr[code_.prefetched]);
                code_.add(code_.prefetched, line_bytes);
            }
            code_.add(code_.source, unrolled_depth * float_bytes);
            code_.add(code_.columns, unrolled_depth * code_.unit.bytes());
            code_.dec(code_.countdown);
            code_.jnz(loop);
            left %= unrolled_depth;
        }
        for (int k = 0; k < left; ++k) emit_multiplies(product, width, k);
    }

    // While the rows pass one block of weights, their first tiles each fetch a part of the next.
    void aim_prefetch(const Product &product, int width) {
        const int64_t column_bytes = product.column_stride * float_bytes;
        const int64_t part_bytes = product.depth / unrolled_depth * line_bytes;
        const Xbyak::Reg64 &part = code_.prefetched;
        code_.imul(part, WALK(code_, current_row), divide_up(256, tallest_tile));
        code_.shr(part, 8);
        code_.mov(code_.rax, width * column_bytes / part_bytes - 1);
        code_.cmp(part, code_.rax);
        code_.cmova(part, code_.rax);
        code_.imul(part, part, static_cast<int>(part_bytes));
        code_.imul(code_.rax, WALK(code_, vector_step),
                   static_cast<int>(std::ssize(product.sums) * column_bytes));
        code_.add(part, code_.rax);
        code_.add(part, code_.columns);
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
    code.mov(code.rax, WALK(code, first_row));
    code.L(loop);
    code.mov(WALK(code, current_row), code.rax);
    TileEmitter(code, spec, rows, vectors).emit();
    code.mov(code.rax, WALK(code, current_row));
    code.add(code.rax, rows);
    code.cmp(code.rax, WALK(code, last_row));
    code.jl(loop);
}

void emit_tiles_across_the_units(Assembler &code, const KernelSpec &spec, int rows, int vectors) {
    // The last tile is narrower, unless the vectors come out even.
    const auto narrow = static_cast<int>(spec.vector_count % vectors);
    const auto first_narrow = static_cast<int>(spec.vector_count - narrow);
    Xbyak::Label loop;
    Xbyak::Label narrow_tiles;
    Xbyak::Label next;
    code.mov(code.rax, WALK(code, first_vector));
    code.L(loop);
    code.mov(WALK(code, current_vector), code.rax);
    if (first_narrow != 0) {
        code.cmp(code.rax, first_narrow);
        if (narrow != 0) code.je(narrow_tiles);
        emit_tiles_down_the_rows(code, spec, rows, vectors);
        if (narrow != 0) code.jmp(next);
    }
    code.L(narrow_tiles);
    if (narrow != 0) emit_tiles_down_the_rows(code, spec, rows, narrow);
    code.L(next);
    code.mov(code.rax, WALK(code, current_vector));
    code.add(code.rax, WALK(code, vector_step));
    code.cmp(code.rax, WALK(code, end_vector));
    code.jne(loop);
}

void emit_move_to_next_step(Assembler &code, const KernelSpec &spec) {
    for (const Buffer buffer : stepping_buffers) {
        code.imul(code.rax, WALK(code, steps.rows_apart),
                  static_cast<int>(spec.row_strides.at(buffer) * float_bytes));
        code.add(buffer_start(code, buffer), code.rax);
    }
    code.mov(code.rax, buffer_start(code, last_state_buffer));
    code.mov(code.rcx, buffer_start(code, next_state_buffer));
    code.mov(buffer_start(code, last_state_buffer), code.rcx);
    code.mov(buffer_start(code, next_state_buffer), code.rax);
}

} // namespace

void emit_tile_walk(Assembler &code, const KernelSpec &spec, int rows, int vectors) {
    const std::array saved{code.rbx, code.rbp, code.r12, code.r13, code.r14, code.r15};
    const Xbyak::Address callers_stack = code.address(code.spill_slot(Assembler::spill_slots));
    for (const Xbyak::Reg64 &general : saved) code.push(general);
    code.mov(code.walk, code.rsi);
    code.mov(code.rax, code.rsp);
    code.and_(code.rsp, -64);
    code.sub(code.rsp, code.spill_slot(Assembler::spill_slots + 1).offset);
    code.mov(callers_stack, code.rax);
    code.load_constant_pool();

    Xbyak::Label step;
    Xbyak::Label done;
    code.L(step);
    emit_tiles_across_the_units(code, spec, rows, vectors);
    code.dec(WALK(code, steps.count));
    code.jz(done);
    emit_move_to_next_step(code, spec);
    code.jmp(step);

    code.L(done);
    code.vzeroupper();
    code.mov(code.rsp, callers_stack);
    std::for_each(saved.rbegin(), saved.rend(),
                  [&](const Xbyak::Reg64 &general) { code.pop(general); });
    code.ret();
}

} // namespace rnnc::cpu::x64
