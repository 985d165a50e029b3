#include "expr/derivative.hpp"

#include "base/error.hpp"
#include "base/small_vector.hpp"
#include "expr/activation.hpp"

#include <algorithm>
#include <numbers>

namespace rnnc {
namespace {

// The gradient of x, where y is the curve at x.
Expr through_curve(Curve curve, Expr x, Expr y, Expr dy) {
    switch (curve) {
    case Curve::rectified: return if_at_most(y, 0, 0, dy);
    case Curve::magnitude: return if_at_most(x, 0, if_at_most(0, x, 0, 0 - dy), dy);
    case Curve::sigmoid: return dy * minus_product(y, y, y);
    case Curve::tanh: return dy * minus_product(1, y, y);
    case Curve::softplus: return dy * Activation(ActivationKind::sigmoid)(x);
    case Curve::exponential: return dy * y;
    case Curve::exponential_minus_one: return dy * (y + 1);
    default: return dy * (2 * std::numbers::inv_sqrtpi_v<float>)*exponential_of(0 - x * x);
    }
}

// The same for one operand of a node whose value is y.
Expr through_operation(Operation operation, int operand, std::span<const Expr> x, Expr y, Expr dy) {
    const auto where = [&](Expr left, Expr right, bool is_at_most) {
        return is_at_most ? if_at_most(left, right, dy, 0) : if_at_most(left, right, 0, dy);
    };
    switch (operation) {
    case Operation::add: return dy;
    case Operation::subtract: return operand == 0 ? dy : 0 - dy;
    case Operation::multiply:
    case Operation::multiply_add: return operand == 2 ? dy : dy * x[1 - operand];
    case Operation::multiply_subtract:
        return operand == 2 ? dy : minus_product(0, dy, x[1 - operand]);
    case Operation::divide: return operand == 0 ? dy / x[1] : minus_product(0, dy / x[1], y);
    case Operation::minimum: return where(x[1], x[0], operand == 1);
    case Operation::maximum: return where(x[0], x[1], operand == 1);
    case Operation::if_at_most: return where(x[0], x[1], operand == 2);
    case Operation::square_root: return dy / (y + y);
    default: fail(RNN_INTERNAL_ERROR, "a power of two lies outside every curve");
    }
}

// The nodes from which a change reaches this one.
SmallVector<int, 4> causes_of(const Node &node) {
    if (node.curve == Curve::flat) return {};
    if (node.curve != Curve::none) return {node.input};
    SmallVector<int, 4> operands(node.operands.begin(), node.operands.begin() + node.operand_count);
    if (node.operation == Operation::if_at_most) operands[0] = operands[1] = -1;
    return operands;
}

void add_to(std::optional<Expr> &total, Expr part) { total = total ? *total + part : part; }

} // namespace

std::optional<Graph> derivative_of(const Graph &forward, int input, bool may_read_output) {
    const std::vector<Node> &nodes = forward.nodes();
    const int output = forward.outputs().front();
    Graph graph;
    std::vector<Expr> inputs;
    std::vector<bool> depends(nodes.size());
    const auto leads_there = [&](int node) { return node >= 0 && depends[node]; };
    for (size_t at = 0; at < nodes.size(); ++at) {
        if (nodes[at].operation == Operation::input) inputs.push_back(graph.add_input());
        depends[at] = nodes[at].operation == Operation::input
                          ? nodes[at].input == input
                          : std::ranges::any_of(causes_of(nodes[at]), leads_there);
    }
    if (!depends[output]) return std::nullopt;

    const Expr y = graph.add_input();
    std::vector<std::optional<Expr>> gradients(nodes.size());
    gradients[output] = graph.add_input();
    std::vector<Expr> values = graph.add_graph(forward, inputs);
    if (may_read_output) values[output] = y;
    for (int at = output; at >= 0; --at) {
        const Node &node = nodes[at];
        const std::optional<Expr> own = gradients[at];
        if (!own) continue;
        if (node.operation == Operation::input) graph.add_output(*own);
        SmallVector<Expr, 4> operands;
        for (int index = 0; index < node.operand_count; ++index)
            operands.push_back(values[node.operands[index]]);
        const SmallVector<int, 4> causes = causes_of(node);
        for (int index = 0; index < std::ssize(causes); ++index) {
            if (!leads_there(causes[index])) continue;
            const Expr part =
                node.curve != Curve::none
                    ? through_curve(node.curve, values[node.input], values[at], *own)
                    : through_operation(node.operation, index, operands, values[at], *own);
            add_to(gradients[causes[index]], part);
        }
    }
    return graph;
}

} // namespace rnnc
