#include "expr/printer.hpp"

#include "base/error.hpp"

#include <bit>

namespace rnnc {
namespace {

std::string expression_of(const Node &node) {
    const auto operand = [&](int at) { return name_of_node(node.operands.at(at)); };
    const std::string a = operand(0), b = operand(1), c = operand(2), d = operand(3);
    switch (node.operation) {
    case Operation::add: return concat(a, " + ", b);
    case Operation::subtract: return concat(a, " - ", b);
    case Operation::multiply: return concat(a, " * ", b);
    case Operation::divide: return concat("quotient(", a, ", ", b, ")");
    case Operation::multiply_add: return concat("times_plus(", a, ", ", b, ", ", c, ")");
    case Operation::multiply_subtract: return concat("times_plus(-(", a, "), ", b, ", ", c, ")");
    case Operation::minimum: return concat("at_most(", a, ", ", b, ")");
    case Operation::maximum: return concat("at_least(", a, ", ", b, ")");
    case Operation::if_at_most: return concat(a, " <= ", b, " ? ", c, " : ", d);
    case Operation::square_root: return concat("sqrt(", a, ")");
    case Operation::power_of_two: return concat("as_float(as_uint(", a, ") << 23)");
    case Operation::input:
    case Operation::constant: break;
    }
    fail(RNN_INTERNAL_ERROR, "a graph has an operation without an expression");
}

} // namespace

std::string exact_literal(float value) {
    return concat("as_float(", std::bit_cast<uint32_t>(value), "u)");
}

std::string name_of_node(int node) { return concat("v", node); }

std::string print_graph(const Graph &graph, std::span<const std::string> inputs,
                        const std::function<std::string(float)> &constant, std::string_view type) {
    std::string text;
    for (int index = 0; index < std::ssize(graph.nodes()); ++index) {
        const Node &node = graph.nodes()[index];
        text += concat("    const ", type, " ", name_of_node(index), " = ",
                       node.operation == Operation::input      ? inputs[node.input]
                       : node.operation == Operation::constant ? constant(node.constant)
                                                               : expression_of(node),
                       ";\n");
    }
    return text;
}

} // namespace rnnc
