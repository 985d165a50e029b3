
#include "cpu/x64/emitters.hpp"

namespace rnnc::cpu::x64 {
namespace {

// With more, the multiplies of a line take longer than fetching the next.
constexpr int most_fetched_rows = 4;

struct TileShape {
    int rows;
    int vectors;
    bool is_last;
};

void point_at_tile(Assembler &code, const KernelSpec &spec) {
    std::array<bool, buffer_count> used{};
    for (const Place start : spec.sum_starts) used.at(start.buffer) = true;
    for (const Place start : spec.hoisted_sums) used.at(start.buffer) = true;
    for (const GraphStore &store : spec.stores) used.at(store.place.buffer) = true;
    std::array<bool, buffer_count> is_per_row{};
    for (const GraphInput &input : spec.inputs) {
        if (input.kind != GraphInput::Kind::sum) used.at(input.place.buffer) = true;
        if (input.kind == GraphInput::Kind::per_row) is_per_row.at(input.place.buffer) = true;
    }

    code.imul(code.rax, code.walk_field(offsetof(Walk, current_vector)), code.unit.bytes());
    for (int buffer = 0; buffer < buffer_count; ++buffer) {
        if (!used.at(buffer)) continue;
        code.point_at_row(code.buffers.at(buffer), spec, static_cast<Buffer>(buffer));
        if (!is_per_row.at(buffer)) code.add(code.buffers.at(buffer), code.rax);
    }
}

// What the graph will load or store in cold buffers. The products fetch it while they run.
std::vector<Location> cold_lines_of(const Assembler &code, const KernelSpec &spec,
                                    std::span<const Instance> instances) {
    std::vector<Place> places;
    const auto add = [&](Place place) {
        if (spec.cold_buffers[place.buffer] && std::ranges::count(places, place) == 0)
            places.push_back(place);
    };
    for (const GraphInput &input : spec.inputs)
        if (input.kind == GraphInput::Kind::per_unit) add(input.place);
    for (const GraphStore &store : spec.stores) add(store.place);
    std::vector<Location> lines;
    for (const Place place : places)
        for (const Instance &instance : instances)
            if (int64_t{instance.vector} * code.unit.bytes() % cache_line_bytes == 0)
                lines.push_back(location_of(code, spec, place, instance.row, instance.vector));
    return lines;
}

// Either takes the first product, or loads its sums into the same places.
void emit_hoistable_product(Assembler &code, RegisterFile &registers, const KernelSpec &spec,
                            int rows, std::span<const Instance> instances) {
    const Product &product = spec.products.front();
    Xbyak::Label hoisted;
    Xbyak::Label done;
    code.cmp(code.byte[code.sweep + offsetof(Sweep, hoisted)], 0);
    code.jne(hoisted);
    emit_product(code, registers, spec, product, rows, instances, {});
    code.jmp(done);
    code.L(hoisted);
    for (const Instance &instance : instances)
        for (size_t gate = 0; gate < product.sums.size(); ++gate)
            if (!instance.is_last || !spec.rides(product.sums[gate]))
                registers.overwrite(instance.sums[product.sums[gate]],
                                    location_of(code, spec, spec.hoisted_sums[gate], instance.row,
                                                instance.vector));
    code.L(done);
}

void emit_tile(Assembler &code, const KernelSpec &spec, TileShape shape) {
    RegisterFile registers(code);
    std::vector<Instance> instances;
    for (int row = 0; row < shape.rows; ++row) {
        for (int vector = 0; vector < shape.vectors; ++vector) {
            Instance &instance = instances.emplace_back(
                Instance{row, vector, shape.is_last && vector == shape.vectors - 1, {}});
            for (const Place start : spec.sum_starts)
                instance.sums.push_back(
                    registers.add_value(location_of(code, spec, start, row, vector)));
        }
    }
    point_at_tile(code, spec);
    const bool can_hoist = !spec.hoisted_sums.empty();
    if (can_hoist) emit_hoistable_product(code, registers, spec, shape.rows, instances);
    const std::vector<Location> cold_lines = cold_lines_of(code, spec, instances);
    const std::span products = std::span(spec.products).subspan(can_hoist ? 1 : 0);
    for (int64_t index = 0; index < std::ssize(products); ++index)
        emit_product(code, registers, spec, products[index], shape.rows, instances,
                     share_of(std::span(cold_lines), index, std::ssize(products)));
    emit_graph(code, registers, spec, instances);
}

void emit_tiles_down_the_rows(Assembler &code, const KernelSpec &spec, TileShape shape) {
    Xbyak::Label loop;
    code.mov(code.rax, code.walk_field(offsetof(Walk, first_row)));
    code.L(loop);
    code.mov(code.walk_field(offsetof(Walk, current_row)), code.rax);
    emit_tile(code, spec, shape);
    code.mov(code.rax, code.walk_field(offsetof(Walk, current_row)));
    code.add(code.rax, shape.rows);
    code.cmp(code.rax, code.walk_field(offsetof(Walk, last_row)));
    code.jl(loop);
}

void emit_tiles_across_the_units(Assembler &code, const KernelSpec &spec, int rows, int vectors) {
    // The last tile has code of its own if it is narrower, has sums that ride, or stores less.
    auto last_vectors = static_cast<int>(spec.vector_count % vectors);
    if (last_vectors == 0 && (spec.riding_sums != 0 || spec.last_lanes != 0))
        last_vectors = vectors;
    const auto last_start = static_cast<int>(spec.vector_count - last_vectors);
    Xbyak::Label loop;
    Xbyak::Label last_tiles;
    Xbyak::Label next;
    code.mov(code.rax, code.walk_field(offsetof(Walk, first_vector)));
    code.L(loop);
    code.mov(code.walk_field(offsetof(Walk, current_vector)), code.rax);
    if (last_start != 0) {
        code.cmp(code.rax, last_start);
        if (last_vectors != 0) code.je(last_tiles);
        emit_tiles_down_the_rows(code, spec, {rows, vectors, false});
        if (last_vectors != 0) code.jmp(next);
    }
    code.L(last_tiles);
    if (last_vectors != 0) emit_tiles_down_the_rows(code, spec, {rows, last_vectors, true});
    code.L(next);
    code.mov(code.rax, code.walk_field(offsetof(Walk, current_vector)));
    code.add(code.rax, code.walk_field(offsetof(Walk, vector_step)));
    code.cmp(code.rax, code.walk_field(offsetof(Walk, end_vector)));
    code.jne(loop);
}

// Where threads share a product, other cores have just written most of its source. The loop over k
// would ask them for one line after another, and wait for each.
void emit_fetch_of_sources(Assembler &code, const KernelSpec &spec, int rows) {
    constexpr int64_t least_shared_floats = 1 << 13;
    constexpr int64_t most_floats = 1 << 10;
    if (spec.weight_floats() < least_shared_floats) return;
    for (const Product &product : spec.products) {
        if (product.source_step != 1 || product.format.encodes_source() ||
            rows * product.depth > most_floats / std::ssize(spec.products) * 2)
            continue;
        Xbyak::Label done;
        if (!spec.hoisted_sums.empty() && &product == spec.products.data()) {
            code.cmp(code.byte[code.sweep + offsetof(Sweep, hoisted)], 0);
            code.jne(done);
        }
        const auto [buffer, offset] = product.source;
        code.mov(code.rax, code.buffer_start(buffer));
        for (int row = 0; row < rows; ++row)
            for (int64_t k = 0; k < product.depth; k += cache_line_floats)
                code.prefetcht0(
                    code.ptr[code.rax +
                             (row * spec.row_strides.at(buffer) + offset + k) * float_bytes]);
        code.L(done);
    }
}

void emit_move_to_next_step(Assembler &code, const KernelSpec &spec) {
    for (int buffer = 0; buffer < weight_buffer; ++buffer) {
        if (spec.step_strides.at(buffer) == 0) continue;
        code.imul(code.rax, code.walk_field(offsetof(Walk, steps.rows_apart)),
                  static_cast<int>(spec.step_strides.at(buffer) * float_bytes));
        code.add(code.buffer_start(static_cast<Buffer>(buffer)), code.rax);
    }
    Xbyak::Label done;
    code.cmp(code.byte[code.walk + offsetof(Walk, steps.swaps_states)], 0);
    code.je(done);
    code.mov(code.rax, code.buffer_start(last_state_buffer));
    code.mov(code.rcx, code.buffer_start(next_state_buffer));
    code.mov(code.buffer_start(last_state_buffer), code.rcx);
    code.mov(code.buffer_start(next_state_buffer), code.rax);
    code.L(done);
}

} // namespace

void emit_tile_walk(Assembler &code, const KernelSpec &spec, int rows, int vectors) {
    const std::array saved{code.rbx, code.rbp, code.r12, code.r13, code.r14, code.r15};
    const Xbyak::Address callers_stack = code.address(code.spill_slot(Assembler::spill_slots));
    for (const Xbyak::Reg64 &general : saved) code.push(general);
    code.mov(code.walk, code.rsi);
    code.mov(code.rax, code.rsp);
    code.and_(code.rsp, -64);
    const int frame_bytes = code.spill_slot(Assembler::spill_slots + 1).offset;
#ifdef _WIN32
    // A stack grows only where the page just below it is touched, so none may be skipped.
    constexpr int page_bytes = 4096;
    for (int depth = 0; depth < frame_bytes + page_bytes; depth += page_bytes)
        code.test(code.ptr[code.rsp - std::min(depth, frame_bytes)], code.eax);
#endif
    code.sub(code.rsp, frame_bytes);
    code.mov(callers_stack, code.rax);
    code.load_constant_pool();
    if (spec.last_lanes != 0 && code.unit.has_masks) {
        code.mov(code.eax, (1 << spec.last_lanes) - 1);
        code.kmovw(code.k2, code.eax);
    }

    if (rows <= most_fetched_rows) emit_fetch_of_sources(code, spec, rows);
    Xbyak::Label step;
    Xbyak::Label done;
    code.L(step);
    emit_tiles_across_the_units(code, spec, rows, vectors);
    code.dec(code.walk_field(offsetof(Walk, steps.count)));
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
