#include "formats/onnx/operation.hpp"

#include <algorithm>
#include <utility>

namespace rnnc::onnx {

Element size_of(const Axis &axis) {
    Element size{axis.size};
    for (const int symbol : axis.sized_by())
        size = product_of(size, {1, static_cast<uint8_t>(1 << symbol)});
    return size;
}

Element Context::as_exported(Element size) const {
    const bool is_last_index = std::exchange(size.is_last_index, false);
    for (int symbol = 0; symbol < symbol_count; ++symbol) {
        if ((size.symbol_bits >> symbol & 1) == 0 || symbol_sizes.at(symbol) == 0) continue;
        size.symbol_bits &= ~(1 << symbol);
        size = product_of(size, {symbol_sizes.at(symbol)});
    }
    if (size.symbol_bits != 0) return {size.value, size.symbol_bits, is_last_index};
    return {is_last_index && size.value > INT64_MIN ? size.value - 1 : size.value};
}

void Context::rely_on_size(const Axis &axis) {
    for (const int symbol : axis.sized_by())
        if (relies_on_size.at(symbol) == nullptr) relies_on_size.at(symbol) = running;
}

Axis Context::axis_of(Element size) const {
    size = as_exported(size);
    // Steps times rows, of which the file fixes one.
    if (const Axis both{1, {0, 1}};
        size.symbol_bits != 0 && size.value != 1 && size == exported_size(both))
        return both;
    if (size.symbol_bits != 0 && (size.value != 1 || size.is_last_index))
        refuse("it makes an axis whose size only follows from the steps or the rows");
    check_size("the size of an axis", size.value, 0, max_elements);
    std::vector<int> symbols;
    for (int symbol = 0; symbol < symbol_count; ++symbol)
        if ((size.symbol_bits >> symbol & 1) != 0) symbols.push_back(symbol);
    return {size.value, std::move(symbols)};
}

int64_t fixed_value(const Element &integer) {
    if (integer.symbol_bits != 0) refuse("it computes with the number of steps or of rows");
    return integer.value;
}

Operation::Operation(Context &context, const Node &node, std::vector<const Symbolic *> inputs)
    : Attributes(node), context(context), chain(context.chain), budget(context.budget),
      inputs_(std::move(inputs)) {
    context.running = &node;
    for (const Symbolic *input : inputs_)
        if (input != nullptr) budget.spend(input->count());
}

const Symbolic &Operation::input(size_t index) const {
    if (!has_input(index)) fail(RNN_BAD_FILE, "it lacks its input ", index);
    return *inputs_[index];
}

const Symbolic &Operation::weights(size_t index) const {
    if (input(index).kind() != Symbolic::Kind::numbers || has_free_axis(input(index).axes()))
        refuse("its input ", in_quotes(node.input(index)),
               " is not a floating-point constant, as weights must be");
    return input(index);
}

std::optional<std::vector<Element>> Operation::sizes(size_t index, std::string_view name) {
    if (has_input(index)) {
        if (input(index).kind() != Symbolic::Kind::integers || has_free_axis(input(index).axes()))
            refuse("its input ", in_quotes(node.input(index)), " is not a constant of integers");
        budget.spend(input(index).count(), sizeof(Element));
        return std::vector(input(index).elements().begin(), input(index).elements().end());
    }
    const std::optional<Integers> values = name.empty() ? std::nullopt : take_integers(name);
    if (!values) return std::nullopt;
    std::vector<Element> elements;
    for (const int64_t value : *values) elements.push_back({value});
    return elements;
}

std::optional<Integers> Operation::integers(size_t index, std::string_view name) {
    const std::optional<std::vector<Element>> elements = sizes(index, name);
    if (!elements) return std::nullopt;
    Integers values(elements->size());
    std::ranges::transform(*elements, values.begin(), fixed_value);
    return values;
}

} // namespace rnnc::onnx
