#include "cpu/x64/emitters.hpp"

namespace rnnc::cpu::x64 {
namespace {

using Xbyak::Operand;
using Xbyak::Xmm;

// Writes out the graph once for each instance.
class CodeWriter {
public:
    CodeWriter(Assembler &code, RegisterFile &registers, const KernelSpec &spec)
        : code_(code), registers_(registers), spec_(spec), shared_(spec.graph.nodes().size()) {
        for (size_t node = 0; node < shared_.size(); ++node)
            if (spec.graph.nodes()[node].operation == Operation::constant)
                shared_[node] =
                    registers.add_value(code.constant(spec.graph.nodes()[node].constant));
    }

    // A graph is a few long chains, so several instances go in step to hide their latency.
    void add_in_step(std::span<const Instance> instances) {
        const std::vector<Node> &nodes = spec_.graph.nodes();
        std::vector<std::vector<int>> values(instances.size(), shared_);
        program.reserve(program.size() + instances.size() * (nodes.size() + spec_.stores.size()));
        for (int node = 0; node < std::ssize(nodes); ++node) {
            for (size_t at = 0; at < instances.size(); ++at) {
                if (nodes[node].operation != Operation::constant)
                    values[at][node] = add_node(nodes[node], instances[at], values[at]);
                for (const GraphStore &store : spec_.stores)
                    if (store.node == node)
                        program.push_back({.kind = VectorOp::Kind::store,
                                           .operand_count = 1,
                                           .operands = {values[at][node]},
                                           .location = location(store.place, instances[at]),
                                           .lanes = instances[at].is_last ? spec_.last_lanes : 0});
            }
        }
    }

    std::vector<VectorOp> program;

private:
    Location location(Place place, const Instance &instance) const {
        return location_of(code_, spec_, place, instance.row, instance.vector);
    }

    int add_instruction(VectorOp instruction) {
        instruction.result = registers_.add_value();
        return program.emplace_back(instruction).result;
    }

    int add_input(const GraphInput &input, const Instance &instance) {
        if (input.kind == GraphInput::Kind::per_unit)
            return registers_.add_value(location(input.place, instance));
        if (input.kind == GraphInput::Kind::per_row)
            return add_instruction(
                {.kind = VectorOp::Kind::broadcast,
                 .location = location_of(code_, spec_, input.place, instance.row, 0)});
        if (!instance.is_last || !spec_.rides(input.sum)) return instance.sums[input.sum];
        return add_instruction({.kind = VectorOp::Kind::upper_half,
                                .operand_count = 1,
                                .operands = {instance.sums[input.sum - 1]}});
    }

    int add_node(const Node &node, const Instance &instance, const std::vector<int> &values) {
        if (node.operation == Operation::input)
            return add_input(spec_.inputs[node.input], instance);
        VectorOp instruction{VectorOp::Kind::compute, node.operation, node.operand_count};
        for (int at = 0; at < node.operand_count; ++at)
            instruction.operands.at(at) = values[node.operands.at(at)];
        return add_instruction(instruction);
    }

    Assembler &code_;
    RegisterFile &registers_;
    const KernelSpec &spec_;
    std::vector<int> shared_; // by node: the constants' values
};

class InstructionEmitter {
public:
    InstructionEmitter(Assembler &code, RegisterFile &registers)
        : code_(code), registers_(registers) {}

    void emit(std::span<const VectorOp> program) {
        std::vector<int> first_use(registers_.value_count(), never);
        std::vector<std::array<int, 4>> next_uses(program.size());
        for (int time = static_cast<int>(program.size()) - 1; time >= 0; --time) {
            const std::span<const int> operands = program[time].used();
            std::ranges::transform(operands, next_uses[time].begin(),
                                   [&](int value) { return first_use[value]; });
            for (const int value : operands) first_use[value] = time;
        }
        for (int value = 0; value < std::ssize(first_use); ++value)
            registers_.set_next_use(value, first_use[value]);

        for (size_t time = 0; time < program.size(); ++time) {
            const VectorOp &instruction = program[time];
            for (int at = 0; at < instruction.operand_count; ++at)
                registers_.set_next_use(instruction.operands[at], next_uses[time][at]);
            registers_.begin(instruction);
            registers_.finish(instruction, emit(instruction));
        }
    }

private:
    // Returns the register with the result.
    const Xmm &emit(const VectorOp &instruction) {
        const auto [a, b, c, d] = instruction.operands;
        if (instruction.kind == VectorOp::Kind::store) {
            const Xmm &stored = registers_.in_register(a);
            if (instruction.lanes == 0)
                code_.vmovups(code_.address(instruction.location), stored);
            else
                store_some(stored, instruction.location, instruction.lanes);
            return stored;
        }
        if (instruction.kind == VectorOp::Kind::broadcast) {
            const Xmm &result = registers_.scratch();
            code_.vbroadcastss(result, code_.address(instruction.location));
            return result;
        }
        if (instruction.kind == VectorOp::Kind::upper_half) return upper_half(a);
        switch (instruction.operation) {
        case Operation::add: return commutative(&Assembler::vaddps, a, b);
        case Operation::multiply: return commutative(&Assembler::vmulps, a, b);
        case Operation::subtract: return binary(&Assembler::vsubps, a, b);
        case Operation::divide: return binary(&Assembler::vdivps, a, b);
        case Operation::minimum: return binary(&Assembler::vminps, a, b);
        case Operation::maximum: return binary(&Assembler::vmaxps, a, b);
        case Operation::multiply_add: return fused(adding, a, b, c);
        case Operation::multiply_subtract: return fused(subtracting, a, b, c);
        case Operation::if_at_most: return if_at_most(a, b, c, d);
        case Operation::square_root: return square_root(a);
        case Operation::power_of_two: return power_of_two(a);
        case Operation::input:
        case Operation::constant: break;
        }
        fail(RNN_INTERNAL_ERROR, "a graph has an operation without an instruction");
    }

    using Binary = void (Xbyak::CodeGenerator::*)(const Xmm &, const Operand &, const Operand &);

    const Xmm &binary(Binary instruction, int a, int b) {
        const Xmm &left = registers_.in_register(a);
        const Xmm &result = registers_.result_register({a, b});
        registers_.with_operand(
            b, [&](const Operand &right) { (code_.*instruction)(result, left, right); });
        return result;
    }

    // Only the last operand may be in memory.
    const Xmm &commutative(Binary instruction, int a, int b) {
        return registers_.is_in_register(a) ? binary(instruction, a, b) : binary(instruction, b, a);
    }

    // The instruction overwrites one of its operands, and its three forms differ in which.
    struct FusedForms {
        using Form = void (Xbyak::CodeGenerator::*)(const Xmm &, const Xmm &, const Operand &);

        Form form132, form213, form231;
    };
    static constexpr FusedForms adding{&Assembler::vfmadd132ps, &Assembler::vfmadd213ps,
                                       &Assembler::vfmadd231ps};
    static constexpr FusedForms subtracting{&Assembler::vfnmadd132ps, &Assembler::vfnmadd213ps,
                                            &Assembler::vfnmadd231ps};

    const Xmm &fused(const FusedForms &forms, int a, int b, int c) {
        const auto emit_with = [&](FusedForms::Form form, const Xmm &result, const Xmm &second,
                                   int third) {
            registers_.with_operand(
                third, [&](const Operand &last) { (code_.*form)(result, second, last); });
            return &result;
        };
        if (registers_.is_spent(b) || !registers_.is_in_register(a)) std::swap(a, b);
        const Xmm &factor = registers_.in_register(a);
        if (registers_.is_spent(a) && !registers_.is_spent(c))
            return registers_.is_in_register(b)
                       ? *emit_with(forms.form213, factor, registers_.in_register(b), c)
                       : *emit_with(forms.form132, factor, registers_.in_register(c), b);
        return *emit_with(
            forms.form231,
            registers_.is_spent(c) ? registers_.in_register(c) : registers_.copy_of(c), factor, b);
    }

    const Xmm &if_at_most(int x, int bound, int then, int otherwise) {
        const Xmm &left = registers_.in_register(x);
        const Xmm &kept = registers_.in_register(otherwise);
        const Xmm &result = registers_.scratch();
        registers_.with_operand(bound, [&](const Operand &right) {
            if (code_.unit.has_masks) return code_.vcmple_oqps(code_.k1, left, right);
            code_.vcmple_oqps(result, left, right);
        });
        registers_.with_operand(then, [&](const Operand &chosen) {
            if (code_.unit.has_masks) return code_.vblendmps(result | code_.k1, kept, chosen);
            code_.vblendvps(result, kept, chosen, result);
        });
        return result;
    }

    const Xmm &upper_half(int a) {
        const int whole = registers_.in_register(a).getIdx();
        const Xmm &result = registers_.result_register({a});
        if (code_.unit.lanes == 16)
            code_.vextractf64x4(Xbyak::Ymm(result.getIdx()), Xbyak::Zmm(whole), 1);
        else
            code_.vextractf128(Xmm(result.getIdx()), Xbyak::Ymm(whole), 1);
        return result;
    }

    // AVX2's masked store is slow on AMD's cores, so there it goes in pieces.
    void store_some(const Xmm &stored, Location to, int lanes) {
        if (code_.unit.has_masks) return code_.vmovups(code_.address(to) | code_.k2, stored);
        Xmm half(stored.getIdx());
        if (lanes >= 4) {
            code_.vmovups(code_.address(to), half);
            to.offset += 4 * float_bytes;
            lanes -= 4;
            if (lanes != 0)
                code_.vextractf128(half = Xmm(registers_.scratch().getIdx()),
                                   Xbyak::Ymm(stored.getIdx()), 1);
        }
        if (lanes >= 2) code_.vmovlps(code_.address(to), half);
        to.offset += (lanes - 1) * static_cast<int>(float_bytes);
        if (lanes % 2 != 0) code_.vextractps(code_.address(to), half, lanes - 1);
    }

    const Xmm &square_root(int a) {
        const Xmm &square = registers_.in_register(a);
        const Xmm &result = registers_.result_register({a});
        code_.vsqrtps(result, square);
        return result;
    }

    const Xmm &power_of_two(int a) {
        const Xmm &rounded = registers_.in_register(a);
        const Xmm &result = registers_.result_register({a});
        code_.vpslld(result, rounded, 23);
        return result;
    }

    Assembler &code_;
    RegisterFile &registers_;
};

} // namespace

Location location_of(const Assembler &code, const KernelSpec &spec, Place place, int row,
                     int vector) {
    const int64_t floats =
        row * spec.row_strides.at(place.buffer) + place.offset + int64_t{vector} * code.unit.lanes;
    return {&code.buffers.at(place.buffer), static_cast<int32_t>(floats * sizeof(float))};
}

void emit_graph(Assembler &code, RegisterFile &registers, const KernelSpec &spec,
                std::span<const Instance> instances) {
    // Each instance keeps up to five values alive.
    const int64_t groups = divide_up(std::ssize(instances), code.unit.registers / 5);
    CodeWriter writer(code, registers, spec);
    for (int64_t group = 0; group < groups; ++group)
        writer.add_in_step(share_of(instances, group, groups));
    InstructionEmitter(code, registers).emit(writer.program);
}

} // namespace rnnc::cpu::x64
