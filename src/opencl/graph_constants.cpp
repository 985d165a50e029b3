#include "opencl/graph_constants.hpp"

#include "base/number_formats.hpp"
#include "graph/value.hpp"

namespace rnnc::opencl {
namespace {

Buffer encoded(const Device &device, std::span<const float> values, ElementType type) {
    std::vector<float> words(divide_up(std::ssize(values) * size_of(type), float_bytes));
    Coding{type}.encode(values, words.data());
    return {device, std::ssize(words), words.data()};
}

// Scales each unit's weights to fill the type. Returns what a code of 1 then stands for.
std::vector<float> scale_to_codes(std::span<float> matrices, int64_t depth, int64_t units,
                                  ElementType type) {
    std::vector<float> code_values;
    for (size_t start = 0; start < matrices.size(); start += depth * units) {
        const std::span matrix = matrices.subspan(start, depth * units);
        std::vector<float> scales(units);
        for (int64_t at = 0; at < depth * units; ++at)
            scales[at % units] = std::max(scales[at % units], std::abs(matrix[at]));
        for (float &scale : scales) {
            scale = scale_to_fill(type, {&scale, 1});
            code_values.push_back(1 / scale);
        }
        for (int64_t at = 0; at < depth * units; ++at) matrix[at] *= scales[at % units];
    }
    return code_values;
}

} // namespace

std::shared_ptr<const Constant> GraphConstants::plain(const graph::View &view,
                                                      const graph::Shape &shape) {
    return find_or_send(view, shape, ElementType::f32, 0, [&](const graph::Block &dense) {
        return Constant{view.block, {device_, dense.bytes() / float_bytes, dense.address}};
    });
}

std::shared_ptr<const Constant> GraphConstants::weights(const graph::View &view,
                                                        const graph::Shape &shape, int64_t depth,
                                                        Precision precision) {
    if (precision == Precision::f32 || view.block->stays_f32) return plain(view, shape);
    const ElementType type = weight_type(precision);
    return find_or_send(view, shape, type, depth, [&](const graph::Block &dense) -> Constant {
        const std::span values = dense.elements<float>();
        if (!(largest_magnitude(values) <= largest_weight(precision)))
            return {view.block, encoded(device_, values, ElementType::f32)};
        if (!is_integer(type)) return {view.block, encoded(device_, values, type), precision};
        const std::vector<float> code_values = scale_to_codes(values, depth, shape.back(), type);
        return {view.block, encoded(device_, values, type), precision,
                encoded(device_, code_values, ElementType::f32)};
    });
}

std::shared_ptr<const Constant> GraphConstants::codes(const graph::View &view,
                                                      const graph::Shape &shape) {
    return find_or_send(view, shape, ElementType::s16, 0, [&](const graph::Block &dense) {
        return Constant{view.block, encoded(device_, dense.elements<float>(), ElementType::s16)};
    });
}

int64_t GraphConstants::bytes() const {
    const std::lock_guard lock(mutex_);
    int64_t total = 0;
    for (const auto &[key, held] : constants_)
        if (const auto constant = held.lock())
            total += constant->elements.bytes() + constant->code_values.bytes();
    return total;
}

std::shared_ptr<const Constant> GraphConstants::find_or_send(const graph::View &view,
                                                             const graph::Shape &shape,
                                                             ElementType type, int64_t depth,
                                                             const Sender &send) {
    graph::Shape key{reinterpret_cast<intptr_t>(view.block.get()), static_cast<int64_t>(type),
                     depth, view.offset};
    key.insert(key.end(), view.strides.begin(), view.strides.end());
    key.insert(key.end(), shape.begin(), shape.end());
    const std::lock_guard lock(mutex_);
    if (constants_.size() >= sweep_size_) {
        std::erase_if(constants_, [](const auto &entry) { return entry.second.expired(); });
        sweep_size_ = 2 * constants_.size() + 64;
    }
    std::shared_ptr<const Constant> held = constants_[key].lock();
    if (!held) {
        const graph::View dense{
            graph::Block::constant(view.block->holds_integers ? graph::DataType::s64
                                                              : graph::DataType::f32,
                                   graph::count_of(shape, graph::max_stored_elements)),
            0, graph::dense_strides(shape, graph::in_order(shape.size()))};
        graph::evaluate({graph::Map{graph::Map::Function::copy, view, view, dense}, shape});
        constants_[key] = held = std::make_shared<Constant>(send(*dense.block));
    }
    return held;
}

} // namespace rnnc::opencl
