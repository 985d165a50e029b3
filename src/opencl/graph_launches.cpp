// Turns the instructions of a graph into launches of kernels/loop_nest.cl.
#include "graph/value.hpp"
#include "opencl/graph_kernels.hpp"
#include "opencl/graph_printer.hpp"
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

Shape dense_strides_of(const Shape &shape) {
    return graph::dense_strides(shape, graph::in_order(shape.size()));
}

} // namespace

Address LaunchWriter::address_of(const graph::View &view) {
    if (!view.block->is_constant()) return locate_(view);
    return buffers.emplace_back(kernels_.constant({view.block, 0, {1}}, {view.block->count}))
               ->address() +
           view.offset;
}

Launch LaunchWriter::launch(const Shape &shape, std::span<const Operand> operands,
                            const std::string &body, std::span<const int64_t> own, int64_t turns) {
    const Device &device = kernels_.device;
    const int64_t views = std::ssize(operands);
    device.check_turns(turns + loop_turns(std::ssize(shape) + 1, loop_turns(views)),
                       "a product's depth");
    Launch result{nullptr,
                  std::ssize(table),
                  graph::count_of(shape),
                  device.tuning.finish_cost + device.tuning.load_cost * static_cast<double>(turns),
                  {}};
    const auto add = [&](int64_t value) { table.push_back(static_cast<int32_t>(value)); };
    std::vector<std::string> arrays;
    add(std::ssize(shape));
    for (const Operand &each : operands) {
        arrays.push_back(concat("global float *a", arrays.size()));
        result.arrays.push_back(each.start.memory);
        add(each.start.offset);
    }
    for (size_t axis = shape.size(); axis-- > 0;) {
        add(shape[axis]);
        for (const Operand &each : operands) add(each.strides[axis]);
    }
    std::ranges::for_each(own, add);
    std::string line = body;
    std::ranges::replace(line, '\n', ' ');
    result.kernel =
        &device.kernel(concat(define("VIEWS", views), define("ARRAYS", join(arrays, ", ")),
                              define("BODY", line), sources::loop_nest),
                       "each_turn");
    return result;
}

// Adds its source and its weights, and returns its part of the table. Constant weights are sent
// with the units innermost, so that neighbouring items read neighbouring weights.
std::vector<int64_t> LaunchWriter::add_product(graph::Product product, const Shape &shape,
                                               std::vector<Operand> &operands) {
    operands.push_back(operand(product.source));
    if (product.weights.block->is_constant()) {
        graph::View whole = product.weights;
        Shape sizes = shape;
        for (size_t axis = 0; axis < shape.size(); ++axis)
            if (whole.strides[axis] == 0) sizes[axis] = 1;
        sizes.insert(sizes.end() - 1, product.depth.begin(), product.depth.end());
        whole.strides.insert(whole.strides.end() - 1, product.weight_steps.begin(),
                             product.weight_steps.end());
        Shape strides = dense_strides_of(sizes);
        const auto depth = strides.end() - 1 - std::ssize(product.depth);
        product.weight_steps.assign(depth, strides.end() - 1);
        strides.erase(depth, strides.end() - 1);
        for (size_t axis = 0; axis < shape.size(); ++axis)
            if (product.weights.strides[axis] == 0) strides[axis] = 0;
        operands.push_back(
            {buffers.emplace_back(kernels_.constant(whole, sizes))->address(), strides});
    } else {
        operands.push_back(operand(product.weights));
    }
    const std::vector<std::array<int64_t, 2>> runs = product.runs();
    std::vector<int64_t> own{std::ssize(runs), product.run_length(), product.source_steps.back(),
                             product.weight_steps.back()};
    for (const auto &starts : runs) own.insert(own.end(), starts.begin(), starts.end());
    return own;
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
            to = {
                buffers
                    .emplace_back(std::make_shared<Buffer>(kernels_.device, graph::count_of(turns)))
                    ->address(),
                dense_strides_of(turns)};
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
    if (const auto *stage = std::get_if<graph::Stage>(&work)) return {launch_of(*stage, shape)};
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
