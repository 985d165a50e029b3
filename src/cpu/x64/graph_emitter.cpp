#include "cpu/x64/graph_emitter.hpp"

#include <map>

namespace rnnc::cpu::x64 {
namespace {

using Xbyak::Operand;
using Xbyak::Xmm;

struct Instruction {
    enum class Kind { compute, broadcast, store };

    Kind kind;
    Operation operation{};
    int result = 0;
    int operand_count = 0;
    std::array<int, 4> operands{};
    Xbyak::RegExp address{};

    std::span<const int> used() const { return std::span(operands).first(operand_count); }
};

class GraphEmitter {
public:
    GraphEmitter(Assembler &code, RegisterFile &registers, const KernelSpec &spec)
        : code_(code), registers_(registers), spec_(spec) {}

    // A graph is mostly one long chain, so several instances are interleaved to hide its latency.
    void add_interleaved(std::span<const Instance> instances) {
        const std::vector<Node> &nodes = spec_.graph.nodes();
        std::vector<std::vector<int>> values(instances.size());
        for (int node = 0; node < std::ssize(nodes); ++node) {
            for (size_t at = 0; at < instances.size(); ++at) {
                values[at].push_back(add_node(nodes[node], instances[at], values[at]));
                for (const GraphStore &store : spec_.stores)
                    if (store.node == node)
                        program_.push_back({.kind = Instruction::Kind::store,
                                            .operand_count = 1,
                                            .operands = {values[at].back()},
                                            .address = address(store.place, instances[at])});
            }
        }
    }

    void emit() {
        for (int time = 0; time < std::ssize(program_); ++time)
            for (const int operand : program_[time].used()) registers_.announce_use(operand, time);
        for (const Instruction &instruction : program_) {
            const std::optional<Xmm> result = emit(instruction);
            registers_.finish_instruction(instruction.used());
            if (result) registers_.define(instruction.result, *result);
        }
    }

private:
    Xbyak::RegExp address(Place place, const Instance &instance) const {
        return address_of(code_, spec_, place, instance.row, instance.vector);
    }

    int add_node(const Node &node, const Instance &instance, const std::vector<int> &values) {
        if (node.operation == Operation::constant) {
            const auto [entry, is_new] = constants_.try_emplace(node.constant);
            if (is_new) entry->second = registers_.add_value(code_.constant(node.constant));
            return entry->second;
        }
        Instruction instruction{Instruction::Kind::compute, node.operation};
        if (node.operation == Operation::input) {
            const GraphInput &input = spec_.inputs[node.input];
            if (input.kind == GraphInput::Kind::sum) return instance.sums[input.sum];
            if (input.kind == GraphInput::Kind::per_unit)
                return registers_.add_value(address(input.place, instance));
            instruction.kind = Instruction::Kind::broadcast;
            instruction.address = address_of(code_, spec_, input.place, instance.row, 0);
        }
        instruction.result = registers_.add_value();
        instruction.operand_count = node.operand_count;
        for (int at = 0; at < node.operand_count; ++at)
            instruction.operands.at(at) = values[node.operands.at(at)];
        program_.push_back(instruction);
        return instruction.result;
    }

    std::optional<Xmm> emit(const Instruction &instruction) {
        const auto [a, b, c, d] = instruction.operands;
        if (instruction.kind == Instruction::Kind::store) {
            code_.vmovups(code_.ptr[instruction.address], registers_.in_register(a));
            return std::nullopt;
        }
        if (instruction.kind == Instruction::Kind::broadcast) {
            const Xmm result = registers_.scratch();
            code_.vbroadcastss(result, code_.ptr[instruction.address]);
            return result;
        }
        switch (instruction.operation) {
        case Operation::add: return commutative(&Assembler::vaddps, a, b);
        case Operation::multiply: return commutative(&Assembler::vmulps, a, b);
        case Operation::subtract: return binary(&Assembler::vsubps, a, b);
        case Operation::divide: return binary(&Assembler::vdivps, a, b);
        case Operation::minimum: return binary(&Assembler::vminps, a, b);
        case Operation::maximum: return binary(&Assembler::vmaxps, a, b);
        case Operation::multiply_add: return multiply_add(a, b, c);
        case Operation::if_at_most: return if_at_most(a, b, c, d);
        case Operation::power_of_two: return power_of_two(a);
        case Operation::input:
        case Operation::constant: break;
        }
        fail(RNN_INTERNAL_ERROR, "a graph has an operation without an instruction");
    }

    using Binary = void (Xbyak::CodeGenerator::*)(const Xmm &, const Operand &, const Operand &);

    Xmm binary(Binary instruction, int a, int b) {
        const Xmm left = registers_.in_register(a);
        const Xmm result = registers_.result_register({a, b});
        registers_.with_operand(
            b, [&](const Operand &right) { (code_.*instruction)(result, left, right); });
        return result;
    }

    // Only the last operand may be in memory.
    Xmm commutative(Binary instruction, int a, int b) {
        return registers_.is_in_register(a) ? binary(instruction, a, b) : binary(instruction, b, a);
    }

    // The instruction overwrites one of its operands, and its three forms differ in which.
    Xmm multiply_add(int a, int b, int c) {
        const auto is_spare = [&](int value) {
            return registers_.is_in_register(value) && registers_.has_one_use_left(value);
        };
        if (is_spare(b) || !registers_.is_in_register(a)) std::swap(a, b);
        const Xmm factor = registers_.in_register(a);
        if (is_spare(a) && !is_spare(c)) {
            if (registers_.is_in_register(b)) {
                const Xmm other = registers_.in_register(b);
                registers_.with_operand(
                    c, [&](const Operand &addend) { code_.vfmadd213ps(factor, other, addend); });
            } else {
                const Xmm addend = registers_.in_register(c);
                registers_.with_operand(
                    b, [&](const Operand &other) { code_.vfmadd132ps(factor, addend, other); });
            }
            return factor;
        }
        const Xmm sum = is_spare(c) ? registers_.in_register(c) : registers_.copy_of(c);
        registers_.with_operand(
            b, [&](const Operand &other) { code_.vfmadd231ps(sum, factor, other); });
        return sum;
    }

    Xmm if_at_most(int x, int bound, int then, int otherwise) {
        const Xmm left = registers_.in_register(x);
        const Xmm kept = registers_.in_register(otherwise);
        const Xmm result = registers_.scratch();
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

    Xmm power_of_two(int a) {
        const Xmm rounded = registers_.in_register(a);
        const Xmm result = registers_.result_register({a});
        code_.vpslld(result, rounded, 23);
        return result;
    }

    Assembler &code_;
    RegisterFile &registers_;
    const KernelSpec &spec_;
    std::vector<Instruction> program_;
    std::map<float, int> constants_;
};

} // namespace

Xbyak::RegExp address_of(const Assembler &code, const KernelSpec &spec, Place place, int row,
                         int vector) {
    const int64_t floats = row * spec.row_strides.at(place.buffer) + place.offset;
    return code.buffers.at(place.buffer) + floats * sizeof(float) +
           size_t{1} * vector * code.unit.bytes();
}

void emit_graph(Assembler &code, RegisterFile &registers, const KernelSpec &spec,
                std::span<const Instance> instances) {
    // Each instance keeps about four values alive.
    const int64_t groups = divide_up(std::ssize(instances), code.unit.registers / 4);
    GraphEmitter emitter(code, registers, spec);
    for (int64_t group = 0; group < groups; ++group) {
        const Range share = share_of(std::ssize(instances), group, groups);
        emitter.add_interleaved(instances.subspan(share.first, share.size()));
    }
    emitter.emit();
}

} // namespace rnnc::cpu::x64
