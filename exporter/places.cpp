#include "exporter/places.hpp"

namespace rnnc::exporter {
namespace {

template <class Element>
std::vector<Element> elements_of(const graph::View &view, const graph::Shape &sizes) {
    std::vector<Element> elements;
    elements.reserve(graph::count_of(sizes));
    const auto visit_from = [&](const auto &self, const Element *start, size_t axis) -> void {
        if (axis == sizes.size()) return elements.push_back(*start);
        for (int64_t at = 0; at < sizes[axis]; ++at)
            self(self, start + at * view.strides[axis], axis + 1);
    };
    visit_from(visit_from, view.start<Element>(), 0);
    return elements;
}

} // namespace

graph::Shape without_repeats(graph::Shape sizes, const graph::Shape &strides) {
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        if (strides[axis] == 0) sizes[axis] = 1;
    return sizes;
}

graph::Shape packed_strides(const graph::Shape &sizes) {
    graph::Shape strides(sizes.size());
    int64_t stride = 1;
    for (size_t axis = sizes.size(); axis-- > 0; stride *= sizes[axis])
        strides[axis] = sizes[axis] == 1 ? 0 : stride;
    return strides;
}

Argument Places::of(const std::shared_ptr<graph::Block> &block) {
    if (const auto known = places_.find(block->address); known != places_.end())
        return known->second;
    if (!block->is_constant()) return Argument(block);
    if (block->count == 0) return {"NULL"};
    const Argument place = block->holds_integers
                               ? file.add_constant(block->elements<const int64_t>(), int64_type)
                               : file.add_constant(block->elements<const float>(), float_type);
    set(block->address, place);
    return place;
}

Operand Places::read(Kernel &kernel, const graph::View &view, const graph::Shape &sizes,
                     const std::string &name) {
    const graph::Block &block = *view.block;
    const graph::Shape own = without_repeats(sizes, view.strides);
    const int64_t count = graph::count_of(own, max_elements);
    if (block.is_constant() && count == 1)
        return {.number = block.holds_integers ? literal(*view.start<int64_t>())
                                               : literal(*view.start<float>())};
    // The rest of a much larger constant may well be unused, or packed for a product.
    constexpr int64_t most_waste = 32;
    if (!block.is_constant() || count == 0 || count * most_waste >= block.count)
        return {kernel.reads(of(view), type_of(block), name), view.strides};
    const std::string part =
        block.holds_integers
            ? file.add_constant<int64_t>(elements_of<int64_t>(view, own), int64_type)
            : file.add_constant<float>(elements_of<float>(view, own), float_type);
    return {kernel.reads(part, type_of(block), name), packed_strides(own)};
}

Operand Places::write(Kernel &kernel, const graph::View &view, const std::string &name) {
    return {kernel.writes(of(view), type_of(*view.block), name), view.strides};
}

const Matrices &Places::matrices(const graph::View &view, const graph::Shape &sizes, int64_t units,
                                 int64_t depth, WeightFormat format) {
    const std::pair key{view.block.get(),
                        concat(view.offset, shape_text(view.strides), shape_text(sizes), units, " ",
                               depth, " ", static_cast<int>(format))};
    if (const auto known = matrices_.find(key); known != matrices_.end()) return known->second;
    return matrices_.try_emplace(key, file, elements_of<float>(view, sizes), units, depth, format)
        .first->second;
}

} // namespace rnnc::exporter
