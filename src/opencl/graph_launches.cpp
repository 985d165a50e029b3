// Turns the instructions of a graph into launches.
#include "expr/printer.hpp"
#include "graph/value.hpp"
#include "opencl/graph_kernels.hpp"
#include "opencl/sources.hpp"

#include <bit>

namespace rnnc::opencl {
namespace {

using graph::Shape;

// A long row is folded in pieces, and then their results are. That keeps a sum accurate, and gives
// the device enough items.
constexpr int64_t piece_length = 64;

std::string element(size_t operand) { return concat("a", operand, "[at[", operand, "]]"); }

const char *expression_of(graph::Map::Function function) {
    switch (function) {
        using enum graph::Map::Function;
    case copy: return "a";
    case truncated_remainder: return "fmod(a, b)";
    case power: return "pow(a, b)";
    case logarithm: return "log(a)";
    case sine: return "sin(a)";
    case cosine: return "cos(a)";
    case round_to_f16: return "rounded_to_f16(a)";
    case round_to_bf16: return "rounded_to_bf16(a)";
    default: fail(RNN_INTERNAL_ERROR, "a function of integers was given numbers");
    }
}

} // namespace

Address LaunchWriter::address_of(const graph::View &view) {
    if (!view.block->is_constant()) return locate_(view);
    return hold(kernels_.constants.plain({view.block, 0, {1}}, {view.block->count}))
               .elements.address() +
           view.offset;
}

Launch LaunchWriter::write_nest(const Shape &shape, std::span<const Operand> operands,
                                std::span<const int64_t> own) {
    Launch result{std::ssize(table), graph::count_of(shape), {}};
    const auto add = [&](int64_t value) { table.push_back(static_cast<int32_t>(value)); };
    add(std::ssize(shape));
    for (const Operand &each : operands) {
        result.arrays.push_back(each.start.memory);
        add(each.start.offset);
    }
    for (size_t axis = shape.size(); axis-- > 0;) {
        add(shape[axis]);
        for (const Operand &each : operands) add(each.strides[axis]);
    }
    std::ranges::for_each(own, add);
    return result;
}

Launch LaunchWriter::launch(const Shape &shape, std::span<const Operand> operands,
                            const std::string &body, std::span<const int64_t> own, int64_t turns) {
    const Device &device = kernels_.device;
    const int64_t views = std::ssize(operands);
    device.check_turns(turns + loop_turns(std::ssize(shape) + 1, loop_turns(views)),
                       "a product's depth");
    std::vector<std::string> arrays;
    while (std::ssize(arrays) < views) arrays.push_back(concat("global float *a", arrays.size()));
    std::string line = body;
    std::ranges::replace(line, '\n', ' ');
    Launch result = write_nest(shape, operands, own);
    result.kernel =
        &device.kernel(concat(define("VIEWS", views), define("ARRAYS", join(arrays, ", ")),
                              define("BODY", line), sources::loop_nest, sources::each_turn),
                       "each_turn");
    result.groups = {divide_up(result.turns, result.kernel->tuning.items()), 1, 1};
    result.cost = device.tuning.finish_cost + device.tuning.load_cost * static_cast<double>(turns);
    return result;
}

// A tiled product goes into the output, where the rest of the stage reads it. So all such products
// share one program, which is slow to compile.
std::vector<Launch> LaunchWriter::launches_of(graph::Stage stage, const Shape &shape) {
    if (!stage.product || !is_tiled(*stage.product, shape.back())) return {launch_of(stage, shape)};
    std::vector<Launch> launches{tiled_product(*stage.product, shape, stage.output)};
    if (stage.graph.nodes().size() == 1) return launches;
    stage.product.reset();
    std::ranges::replace(stage.inputs, graph::View{}, stage.output);
    launches.push_back(launch_of(stage, shape));
    return launches;
}

Launch LaunchWriter::launch_of(const graph::Stage &stage, const Shape &shape) {
    std::vector<Operand> operands{operand(stage.output)};
    std::vector<int64_t> own;
    if (stage.product) own = add_product(*stage.product, shape, operands);
    const int64_t turns = own.empty() ? 0 : loop_turns(own[0], loop_turns(own[1]));
    std::vector<std::string> inputs;
    for (const graph::View &input : stage.inputs) {
        inputs.push_back(input.exists() ? element(operands.size())
                                        : "product(a1 + at[1], a2 + at[2], own)");
        if (input.exists()) operands.push_back(operand(input));
    }
    const size_t first_constant = own.size();
    const std::string statements = print_graph(stage.graph, inputs, [&](float constant) {
        own.push_back(std::bit_cast<int32_t>(constant));
        return concat("as_float(constants[", own.size() - 1 - first_constant, "])");
    });
    return launch(shape, operands,
                  concat("global const int *constants = own",
                         stage.product ? " + 4 + 2 * *own;" : ";", statements, element(0), " = ",
                         name_of_node(stage.graph.outputs().front()), ";"),
                  own, turns);
}

Launch LaunchWriter::launch_of(const graph::Map &map, const Shape &shape) {
    return launch(shape, std::array{operand(map.output), operand(map.first), operand(map.second)},
                  concat("const float a = ", element(1), ", b = ", element(2), "; ", element(0),
                         " = ", expression_of(map.function), ";"));
}

std::vector<Launch> LaunchWriter::launches_of(const graph::Reduce &reduce, const Shape &shape) {
    std::vector<Launch> launches;
    Operand from = operand(reduce.input);
    for (int64_t length = reduce.length, step = reduce.step;;) {
        const int64_t pieces = divide_up(length, piece_length);
        Shape turns = shape;
        turns.insert(turns.begin(), pieces);
        from.strides.insert(from.strides.begin(), pieces > 1 ? step * piece_length : 0);
        Operand to = operand(reduce.output);
        to.strides.insert(to.strides.begin(), 0);
        if (pieces > 1)
            to = {hold(std::make_shared<Buffer>(kernels_.device, graph::count_of(turns))).address(),
                  graph::dense_strides(turns, graph::in_order(turns.size()))};
        // The third operand is never read. Its offset is the index of the piece.
        Operand counter{{to.start.memory}, Shape(turns.size())};
        counter.strides.front() = 1;
        launches.push_back(launch(
            turns, std::array{to, from, counter}, element(0) + " = fold(a1 + at[1], at[2], own);",
            std::array{static_cast<int64_t>(reduce.kind), piece_length, length, step},
            loop_turns(piece_length)));
        if (pieces == 1) return launches;
        length = pieces;
        step = to.strides.front();
        from = {to.start, {to.strides.begin() + 1, to.strides.end()}};
    }
}

std::vector<Launch> LaunchWriter::launches_of(const graph::Instruction &instruction) {
    const auto &[work, shape, node] = instruction;
    if (const auto *stage = std::get_if<graph::Stage>(&work)) return launches_of(*stage, shape);
    if (const auto *map = std::get_if<graph::Map>(&work);
        map != nullptr && !map->first.block->holds_integers && !map->output.block->holds_integers)
        return {launch_of(*map, shape)};
    if (const auto *reduce = std::get_if<graph::Reduce>(&work);
        reduce != nullptr && !reduce->input.block->holds_integers && reduce->length != 0 &&
        reduce->kind < graph::Reduce::Kind::running_sum)
        return launches_of(*reduce, shape);
    if (const auto *moved = std::get_if<graph::Indexed>(&work);
        moved != nullptr && moved->kind == graph::Indexed::Kind::gather &&
        !moved->far.block->holds_integers)
        return {launch(
            shape, std::array{operand(moved->near), operand(moved->far), operand(moved->offsets)},
            element(0) + " = a1[at[1] + ((global const long *)a2)[at[2]]];")};
    return {};
}

} // namespace rnnc::opencl
