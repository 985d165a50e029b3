// What plans and profiles say about a FixedProgram.
#include "graph/program.hpp"

#include <algorithm>

namespace rnnc::graph {
namespace {

// Windows overlap, so a view may have more indices than elements.
int64_t bytes_reached(const View &view, const Shape &shape, const Shape &depth = {},
                      const Shape &depth_steps = {}) {
    double indices = 1;
    int64_t span = 1;
    const auto add = [&](const Shape &sizes, const Shape &strides) {
        for (size_t axis = 0; axis < sizes.size(); ++axis) {
            if (strides[axis] != 0) indices *= static_cast<double>(sizes[axis]);
            span += std::abs(strides[axis]) * (sizes[axis] - 1);
        }
    };
    add(shape, view.strides);
    add(depth, depth_steps);
    return static_cast<int64_t>(std::min(indices, static_cast<double>(span))) *
           (view.block->holds_integers ? 8 : 4);
}

std::string name_of(const Node &node) {
    const std::string &name =
        node.name.empty() && !node.outputs.empty() ? node.outputs.back() : node.name;
    return concat(escaped(node.operator_name), " ", in_quotes(name));
}

int64_t total_of(const Loop &loop, int64_t (Instruction::*measure)() const) {
    int64_t total = 0;
    for (const Instruction &each : loop.body) total += (each.*measure)();
    return total;
}

} // namespace

int64_t Instruction::multiply_adds() const {
    if (const auto *loop = std::get_if<Loop>(&work))
        return shape.front() * total_of(*loop, &Instruction::multiply_adds);
    const auto *stage = std::get_if<Stage>(&work);
    if (stage == nullptr || !stage->product) return 0;
    return count_of(shape) * stage->product->sum_count * count_of(stage->product->depth);
}

int64_t Instruction::touched_bytes() const {
    if (const auto *loop = std::get_if<Loop>(&work))
        return shape.front() * total_of(*loop, &Instruction::touched_bytes);
    if (const auto *delay = std::get_if<Delay>(&work))
        return 2 * delay->ring->step_bytes * ((delay->taps - 1) * delay->gap + delay->count);
    if (const auto *reduce = std::get_if<Reduce>(&work))
        return bytes_reached(reduce->input, shape, {reduce->length}, {reduce->step}) +
               bytes_reached(reduce->output, shape);
    if (const auto *map = std::get_if<Map>(&work))
        return bytes_reached(map->first, shape) + bytes_reached(map->output, shape) +
               (map->second == map->first ? 0 : bytes_reached(map->second, shape));
    if (const auto *moved = std::get_if<Indexed>(&work))
        return 2 * bytes_reached(moved->near, shape) + bytes_reached(moved->offsets, shape);
    const auto *stage = std::get_if<Stage>(&work);
    if (stage == nullptr) return 0;
    int64_t bytes = bytes_reached(stage->output, shape);
    for (const View &output : stage->more_outputs) bytes += bytes_reached(output, shape);
    for (const View &input : stage->inputs)
        bytes += input.exists() ? bytes_reached(input, shape) : 0;
    if (const std::optional<Product> &product = stage->product)
        bytes += bytes_reached(product->source, shape, product->depth, product->source_steps) +
                 product->sum_count *
                     bytes_reached(product->weights, shape, product->depth, product->weight_steps);
    return bytes;
}

std::string Instruction::describe() const {
    constexpr std::array kinds{"stage", "map", "reduce", "index", "layers", "delay", "loop"};
    const auto *stage = std::get_if<Stage>(&work);
    const auto *map = std::get_if<Map>(&work);
    const auto *layers = std::get_if<Layers>(&work);
    std::string text = concat(
        map != nullptr && map->function == Map::Function::copy ? "copy" : kinds.at(work.index()),
        " ",
        shape_text(layers != nullptr ? Shape{layers->steps, layers->batch, layers->output_size}
                                     : shape));
    if (const auto *reduce = std::get_if<Reduce>(&work)) text += concat(" of ", reduce->length);
    if (stage == nullptr) return node != nullptr ? concat(text, " for ", name_of(*node)) : text;
    if (const std::optional<Product> &product = stage->product)
        text += concat(product->sum_count > 1 ? concat(" x ", product->sum_count) : "",
                       " of depth ", shape_text(product->depth));
    for (const Node *fused : stage->nodes)
        text += concat(fused == stage->nodes.front() ? ": " : ", ", name_of(*fused));
    return text;
}

std::string FixedProgram::describe() const {
    std::string text;
    for (const Instruction &instruction : instructions) {
        text += concat("  ", instruction.describe(), "\n");
        if (const auto *loop = std::get_if<Loop>(&instruction.work))
            for (const Instruction &each : loop->body)
                text += concat("    ", each.describe(), "\n");
    }
    return text;
}

} // namespace rnnc::graph
