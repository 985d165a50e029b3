// Runs when the library is built, on the building machine. It records the element-wise graphs that
// models mostly have, and prints each twice for the static kernels (cpu/portable): as C++, and as a
// pattern by which a kernel finds it in a stage's graph.
//
// usage: print_formulas FOLDER
#include "base/sort_few.hpp"
#include "base/text.hpp"
#include "cells/cell.hpp"
#include "expr/printer.hpp"

#include <algorithm>
#include <bit>
#include <fstream>

using namespace rnnc;

namespace {

using Inputs = std::span<const Expr>;

// Each has one output, or two of which the first reads the second. A cell's has the first again.
class Formulas {
public:
    void add(int input_count, const std::function<Expr(Inputs)> &compute) {
        Graph graph;
        std::vector<Expr> inputs;
        inputs.reserve(input_count);
        for (int index = 0; index < input_count; ++index) inputs.push_back(graph.add_input());
        graph.add_output(compute(inputs));
        add(graph);
    }

    // The last output makes a formula with the one before, if it reads that anyway.
    void add_stage(Graph graph) {
        while (!graph.outputs().empty()) {
            const std::vector<int> &outputs = graph.outputs();
            const auto last = static_cast<int>(outputs.size()) - 1;
            Graph part = only_for(graph, {outputs[last]});
            if (last > 0) {
                const Graph both = only_for(graph, {outputs[last], outputs[last - 1]});
                if (both.nodes().size() == part.nodes().size()) {
                    part = both;
                    graph.remove_output(last - 1);
                }
            }
            graph.remove_output(static_cast<int>(outputs.size()) - 1);
            part.add_output({part, part.outputs().front()});
            add(part);
        }
    }

    std::vector<Graph> largest_first() && {
        sort_few(graphs_, [](const Graph &graph) {
            return -std::ranges::count_if(graph.nodes(),
                                          [](const Node &node) { return node.operand_count != 0; });
        });
        return std::move(graphs_);
    }

private:
    static Graph only_for(Graph graph, std::initializer_list<int> nodes) {
        while (!graph.outputs().empty()) graph.remove_output(0);
        for (const int node : nodes) graph.add_output({graph, node});
        graph.prune();
        return graph;
    }

    void add(Graph graph) {
        graph.prune();
        if (graph.nodes().back().operand_count != 0 &&
            std::ranges::count(graphs_, graph.nodes(), &Graph::nodes) == 0)
            graphs_.push_back(std::move(graph));
    }

    std::vector<Graph> graphs_;
};

void add_primitives(Formulas &formulas) {
    using enum Operation;
    for (const Operation operation : {square_root, power_of_two})
        formulas.add(1, [&](Inputs x) { return Expr::apply(operation, {x[0]}); });
    for (const Operation operation : {add, subtract, multiply, divide, minimum, maximum})
        formulas.add(2, [&](Inputs x) { return Expr::apply(operation, {x[0], x[1]}); });
    for (const Operation operation : {multiply_add, multiply_subtract})
        formulas.add(3, [&](Inputs x) { return Expr::apply(operation, {x[0], x[1], x[2]}); });
    formulas.add(4, [](Inputs x) { return Expr::apply(if_at_most, {x[0], x[1], x[2], x[3]}); });
}

void add_common_arithmetic(Formulas &formulas) {
    formulas.add(1, [](Inputs x) { return exponential_of(x[0]); });
    formulas.add(1, [](Inputs x) { return at_least(0, x[0]); });
    formulas.add(2, [](Inputs x) { return at_least(0, x[0] + x[1]); });
    formulas.add(2, [](Inputs x) { return if_at_most(x[0], 0, x[1] * x[0], x[0]); });
    // Three taps of a depthwise convolution.
    formulas.add(7, [](Inputs x) { return x[0] + x[1] * x[2] + x[3] * x[4] + x[5] * x[6]; });
}

// With their default options, as they infer.
void add_cells_and_their_activations(Formulas &formulas, bool is_fast) {
    CellSetup setup{{1, 1, 0}, {}, {}};
    for (Activation *activation :
         {&setup.options.gate, &setup.options.candidate, &setup.options.output}) {
        activation->is_fast = is_fast;
        formulas.add(1, [&](Inputs x) { return (*activation)(x[0]); });
    }
    for (const Cell *cell : all_cells()) {
        if (cell->forward == nullptr) continue;
        Step step;
        cell->forward(step, setup);
        step.finish({});
        for (const StepStage &stage : step.stages) formulas.add_stage(stage.graph);
    }
}

void print_routines(std::ostream &out, std::span<const Graph> graphs) {
    std::string table;
    for (size_t index = 0; index < graphs.size(); ++index) {
        const Graph &graph = graphs[index];
        std::vector<std::string> inputs;
        for (const Node &node : graph.nodes())
            if (node.operation == Operation::input) inputs.push_back(concat("x[", node.input, "]"));
        out << "RNN_INLINE void formula_" << index << "(const Lanes *x, Lanes *y) {\n"
            << print_graph(graph, inputs, exact_literal, "auto");
        for (size_t output = 0; output < graph.outputs().size(); ++output)
            out << "    y[" << output << "] = " << name_of_node(graph.outputs()[output]) << ";\n";
        out << "}\n\n";
        table += concat("    over_block<", inputs.size(), ", ", graph.outputs().size(),
                        ", formula_", index, ">,\n");
    }
    out << "constexpr Formula *formula_routines[]{\n" << table << "};\n";
}

// A pattern numbers its nodes in a byte, so the compiler refuses one that is too large.
void print_patterns(std::ostream &out, std::span<const Graph> graphs) {
    std::string table;
    for (size_t index = 0; index < graphs.size(); ++index) {
        const std::vector<Node> &nodes = graphs[index].nodes();
        std::vector<int> readers(nodes.size());
        for (const Node &node : nodes)
            for (int at = 0; at < node.operand_count; ++at) ++readers[node.operands.at(at)];
        out << "constexpr Pattern::Node nodes_" << index << "[]{\n";
        for (size_t at = 0; at < nodes.size(); ++at) {
            const Node &node = nodes[at];
            out << "    {Operation{" << static_cast<int>(node.operation) << "}, " << readers[at]
                << ", {";
            for (int byte = 0; byte < 4; ++byte)
                out << (node.operation == Operation::constant
                            ? std::bit_cast<uint32_t>(node.constant) >> 8 * byte & 0xFF
                            : node.operands.at(byte))
                    << (byte < 3 ? ", " : "}},\n");
        }
        out << "};\n\n";
        const std::vector<int> &outputs = graphs[index].outputs();
        const bool repeats = outputs.size() > 1 && outputs.back() == outputs.front();
        const int second = outputs.size() > 1 && outputs[1] != outputs[0] ? outputs[1] : -1;
        table +=
            concat("    {nodes_", index, ", ", second, ", ", repeats ? "true" : "false", "},\n");
    }
    out << "constexpr Pattern patterns[]{\n" << table << "};\n";
}

} // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): it then fails the build
int main(int argc, char **argv) {
    if (argc != 2) return 2;
    Formulas formulas;
    add_primitives(formulas);
    add_common_arithmetic(formulas);
    for (const bool is_fast : {false, true}) add_cells_and_their_activations(formulas, is_fast);
    const std::vector<Graph> graphs = std::move(formulas).largest_first();

    std::ofstream routines(concat(argv[1], "/formula_routines.inc"));
    std::ofstream patterns(concat(argv[1], "/formula_patterns.inc"));
    print_routines(routines, graphs);
    print_patterns(patterns, graphs);
    return routines.flush() && patterns.flush() ? 0 : 1;
}
