#include "model/network.hpp"

#include <algorithm>
#include <bit>

namespace rnnc::graph {
namespace {

size_t port_named(std::span<const Port> ports, std::string_view name, const char *side) {
    const auto found = std::ranges::find(ports, name, &Port::name);
    if (found != ports.end()) return found - ports.begin();
    std::vector<std::string> names;
    for (const Port &port : ports.first(std::min<size_t>(ports.size(), 16)))
        names.push_back(in_quotes(port.name));
    fail(RNN_INVALID_ARGUMENT, "the model has no ", side, " named ", in_quotes(name), "; it has ",
         names.empty() ? "none" : join(names, ", "), names.size() < ports.size() ? ", ..." : "");
}

void set_axis(PortModel &model, std::string_view input, std::optional<size_t> Port::*which,
              int64_t axis) {
    const size_t index = model.input_named(input);
    Port &port = model.network.inputs[index];
    const int64_t rank = port.shape ? std::ssize(*port.shape) : 0;
    const std::optional<size_t> earlier = port.*which;
    port.*which = static_cast<size_t>(axis < 0 && axis >= -rank ? axis + rank : axis);
    try {
        model.check_axes(index);
    } catch (const Error &) {
        port.*which = earlier;
        throw;
    }
}

} // namespace

int64_t count_of(std::span<const int64_t> shape, int64_t most) {
    // An empty tensor's other sizes are bounded too, since its strides come from them.
    int64_t count = 1;
    bool is_empty = false;
    for (const int64_t size : shape) {
        if (size < 0)
            fail(RNN_INVALID_ARGUMENT, "a tensor would have the shape ", shape_text(shape));
        is_empty |= size == 0;
        if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > most)
            fail(RNN_LIMIT_EXCEEDED, "a tensor of the shape ", shape_text(shape),
                 " is past the limit of 2^", std::countr_zero<uint64_t>(most), " elements");
    }
    return is_empty ? 0 : count;
}

const char *name_of(DataType type) {
    constexpr std::array<const char *, 17> names{nullptr, "f32",   "u8",    "s8",    "u16", "s16",
                                                 "s32",   "s64",   nullptr, "bool",  "f16", "f64",
                                                 nullptr, nullptr, nullptr, nullptr, "bf16"};
    const auto code = static_cast<size_t>(type);
    return code < names.size() ? names.at(code) : nullptr;
}

DataType checked_type(int64_t code) {
    if (code < 0 || code > INT32_MAX || name_of(static_cast<DataType>(code)) == nullptr)
        fail(RNN_UNSUPPORTED, "it has ONNX's data type ", code,
             "; expected float, float16, bfloat16, double, bool, int8, uint8, int16, uint16, int32 "
             "or int64");
    return static_cast<DataType>(code);
}

void check_port_type(DataType type) {
    if (checked_type(static_cast<int64_t>(type)) == DataType::u16)
        fail(RNN_UNSUPPORTED, "it is uint16, which only tensors within a graph may be");
}

std::shared_ptr<Block> Block::constant(DataType type, int64_t count) {
    auto block = std::make_shared<Block>(type, count);
    block->own_.resize((block->bytes() + slack_bytes) / sizeof(float));
    block->address = reinterpret_cast<std::byte *>(block->own_.data());
    return block;
}

std::vector<float> Block::take_numbers() && {
    own_.resize(count);
    return std::move(own_);
}

const Attribute *Node::attribute(std::string_view wanted) const {
    const auto found = std::ranges::find(attributes, wanted, &Attribute::name);
    return found != attributes.end() ? &*found : nullptr;
}

bool Node::has_graphs() const {
    return std::ranges::any_of(attributes,
                               [](const Attribute &each) { return !each.graphs.empty(); });
}

std::string Node::mention() const {
    const std::string kind =
        in_quotes(domain.empty() ? operator_name : concat(domain, ".", operator_name));
    if (!name.empty()) return concat(kind, " node ", in_quotes(name));
    return concat(kind, " node", outputs.empty() ? "" : " that gives " + in_quotes(outputs.back()));
}

void for_each_constant(Network &network,
                       const std::function<void(Constant &, const std::string &)> &visit) {
    for (Initializer &each : network.initializers)
        visit(each.tensor, concat("tensor ", in_quotes(each.name)));
    for (Node &node : network.nodes) {
        for (Attribute &attribute : node.attributes) {
            if (attribute.type == Attribute::Type::tensor)
                visit(attribute.tensor, concat("the ", node.mention()));
            for (Network &inner : attribute.graphs) for_each_constant(inner, visit);
        }
    }
}

void Constant::replace(std::span<const float> numbers) {
    block = Block::constant(DataType::f32, std::ssize(numbers));
    type = DataType::f32;
    std::ranges::copy(numbers, block->elements<float>().begin());
}

void for_each_weights(Network &network, const std::function<void(Initializer &)> &visit) {
    for (Initializer &each : network.initializers)
        if (is_floating(each.tensor.type) && each.tensor.block && each.tensor.block->count != 0)
            visit(each);
    for (Node &node : network.nodes)
        for (Attribute &attribute : node.attributes)
            for (Network &inner : attribute.graphs) for_each_weights(inner, visit);
}

int64_t count_of_weights(const Network &network) {
    const auto weights_in = [](const Constant &constant) {
        return constant.block && !constant.block->holds_integers ? constant.block->count : 0;
    };
    int64_t count = 0;
    for (const Initializer &each : network.initializers) count += weights_in(each.tensor);
    for (const Node &node : network.nodes) {
        for (const Attribute &attribute : node.attributes) {
            count += weights_in(attribute.tensor);
            for (const Network &inner : attribute.graphs) count += count_of_weights(inner);
        }
    }
    return count;
}

size_t PortModel::input_named(std::string_view name) const {
    return port_named(network.inputs, name, "input");
}
size_t PortModel::output_named(std::string_view name) const {
    return port_named(network.outputs, name, "output");
}

size_t PortModel::main_output() const {
    size_t index = 0;
    while (std::ranges::count(carried, index, &Carry::output) != 0) ++index;
    return index;
}

const Node *PortModel::last_arithmetic() const {
    if (main_output() == network.outputs.size()) return nullptr;
    return arithmetic_behind(network.outputs[main_output()].name);
}

const Node *PortModel::arithmetic_behind(std::string_view name) const {
    for (size_t left = network.nodes.size(); left > 0; --left) {
        const auto maker = std::ranges::find_if(network.nodes, [&](const Node &node) {
            return std::ranges::count(node.outputs, name) != 0;
        });
        if (maker == network.nodes.end()) break;
        constexpr std::array moving{"Identity",  "Reshape", "Flatten", "Squeeze", "Unsqueeze",
                                    "Transpose", "Slice",   "Gather",  "Cast",    "Dropout"};
        if (std::ranges::count(moving, maker->operator_name) == 0) return &*maker;
        name = maker->input(0);
    }
    return nullptr;
}

void PortModel::carry(std::string_view output, std::string_view input) {
    const Carry pair{output_named(output), input_named(input)};
    for (const Carry &other : carried) {
        if (other.input == pair.input && other.output == pair.output) return;
        if (other.input == pair.input || other.output == pair.output)
            fail(RNN_INVALID_STATE, "the output ", in_quotes(network.outputs[other.output].name),
                 " is already carried to the input ", in_quotes(network.inputs[other.input].name));
    }
    const Port &from = network.outputs[pair.output];
    const Port &to = network.inputs[pair.input];
    if (!are_interchangeable(from.type, to.type))
        fail(RNN_INVALID_ARGUMENT, "the output ", in_quotes(output), " is ", name_of(from.type),
             ", but the input ", in_quotes(input), " is ", name_of(to.type));
    if (to.step_axis)
        fail(RNN_INVALID_STATE, "the input ", in_quotes(input),
             " has a step axis, and so is no state");
    carried.push_back(pair);
}

int64_t Port::open_named_axes() const {
    return std::ranges::count_if(std::array{step_axis, row_axis}, [&](std::optional<size_t> axis) {
        return axis && (!shape || (*shape)[*axis] == 0);
    });
}

void PortModel::check_axes(size_t input) const {
    const Port &port = network.inputs[input];
    const size_t rank = port.shape ? port.shape->size() : max_rank;
    if (const std::optional<size_t> last = std::max(port.step_axis, port.row_axis); last >= rank)
        fail(RNN_INVALID_ARGUMENT, "the input ", in_quotes(port.name), " has no axis ",
             static_cast<int64_t>(last.value_or(0)),
             port.shape ? concat(", since its rank is ", rank) : "");
    if (port.step_axis && port.step_axis == port.row_axis)
        fail(RNN_INVALID_ARGUMENT, "the axis ", *port.step_axis, " of ", in_quotes(port.name),
             " cannot have both the steps and the rows");
    if (port.step_axis && std::ranges::count(carried, input, &Carry::input) != 0)
        fail(RNN_INVALID_ARGUMENT, "the input ", in_quotes(port.name),
             " is carried, and so has no steps");
}

void PortModel::set_step_axis(std::string_view input, int64_t axis) {
    set_axis(*this, input, &Port::step_axis, axis);
}
void PortModel::set_row_axis(std::string_view input, int64_t axis) {
    set_axis(*this, input, &Port::row_axis, axis);
}

} // namespace rnnc::graph
