#include "model/stored_constants.hpp"

#include "base/number_formats.hpp"
#include "model/constants.hpp"

#include <cmath>
#include <cstring>

namespace rnnc::graph {
namespace {

// Calls convert(the block's elements, from one of those to a stored one, and back).
template <class Convert>
void with_conversions(const Block &block, DataType type, Convert convert) {
    const auto by_cast = [&]<class Held, class Stored>(Held /*unused*/, Stored /*unused*/) {
        convert(
            block.elements<Held>(), [](Held value) { return static_cast<Stored>(value); },
            [](Stored value) { return static_cast<Held>(value); });
    };
    switch (type) {
    case DataType::u8: return by_cast(float{}, uint8_t{});
    case DataType::s8: return by_cast(float{}, int8_t{});
    case DataType::u16: return by_cast(float{}, uint16_t{});
    case DataType::s16: return by_cast(float{}, int16_t{});
    case DataType::s32: return by_cast(int64_t{}, int32_t{});
    case DataType::s64: return by_cast(int64_t{}, int64_t{});
    case DataType::f16: return convert(block.elements<float>(), narrow_to_f16, widen_f16);
    case DataType::bf16: return convert(block.elements<float>(), narrow_to_bf16, widen_bf16);
    case DataType::boolean:
        return convert(
            block.elements<float>(), [](float value) { return static_cast<uint8_t>(value != 0); },
            [](uint8_t byte) { return static_cast<float>(byte != 0); });
    default: return by_cast(float{}, float{});
    }
}

ElementType code_type(const Storage &storage) {
    return storage.type == DataType::s8 ? ElementType::s8 : ElementType::s16;
}

int64_t start_of_channel(const Storage &storage, int64_t channel) {
    return channel / storage.stride * storage.stride * storage.depth + channel % storage.stride;
}

template <class AnyNetwork, class Visit>
void for_each_network(AnyNetwork &network, const Visit &visit) {
    visit(network);
    for (auto &node : network.nodes)
        for (auto &attribute : node.attributes)
            for (auto &inner : attribute.graphs) for_each_network(inner, visit);
}

// Calls visit(the name by which nodes read it, or an empty one, a constant that has elements).
template <class AnyNetwork, class Visit>
void for_each_named_constant(AnyNetwork &outermost, const Visit &visit) {
    for_each_network(outermost, [&](AnyNetwork &network) {
        for (auto &each : network.initializers)
            if (each.tensor.block) visit(each.name, each.tensor);
        for (auto &node : network.nodes) {
            const bool is_named = node.is("Constant") && !node.outputs.empty();
            for (auto &attribute : node.attributes)
                if (attribute.tensor.block)
                    visit(is_named ? std::string_view(node.outputs.front()) : "", attribute.tensor);
        }
    });
}

// The axes of its weights over which a product sums.
enum class Depth { none, first, second_last, last, all_but_first };

Depth depth_of(const Node &node, size_t input) {
    if (node.is_recurrent()) return input == 1 || input == 2 ? Depth::last : Depth::none;
    if (input != 1) return Depth::none;
    if (node.is("Conv")) return Depth::all_but_first;
    if (node.is("ConvTranspose")) return Depth::first;
    if (node.is("MatMul")) return Depth::second_last;
    if (!node.is("Gemm")) return Depth::none;
    const Attribute *flag = node.attribute("transB");
    return flag != nullptr && !flag->integers.empty() && flag->integers.back() != 0
               ? Depth::last
               : Depth::second_last;
}

// It is none for a name that is read in two ways, in whichever of the graphs.
std::map<std::string_view, Depth> depths_by_name(const Network &outermost) {
    std::map<std::string_view, Depth> depths{{"", Depth::none}};
    const auto note = [&](std::string_view name, Depth depth) {
        Depth &noted = depths.try_emplace(name, depth).first->second;
        if (noted != depth) noted = Depth::none;
    };
    for_each_network(outermost, [&](const Network &network) {
        for (const Port &port : network.outputs) note(port.name, Depth::none);
        for (const Node &node : network.nodes)
            for (size_t input = 0; input < node.inputs.size(); ++input)
                note(node.inputs[input], depth_of(node, input));
    });
    return depths;
}

Storage with_scales(DataType type, std::span<const int64_t> shape, Depth depth) {
    const size_t first = depth == Depth::first           ? 0
                         : depth == Depth::all_but_first ? 1
                         : depth == Depth::last          ? shape.size() - 1
                                                         : shape.size() - 2;
    const size_t count = depth == Depth::all_but_first ? shape.size() - 1 : 1;
    return {type, count_of(shape.subspan(first, count)), count_of(shape.subspan(first + count))};
}

int64_t bytes_taken(const Storage &storage, int64_t count) {
    return count * stored_size(storage.type) +
           storage.scale_count(count) * stored_size(DataType::f32);
}

} // namespace

int64_t stored_size(DataType type) {
    using enum DataType;
    if (type == s64) return 8;
    if (type == f32 || type == s32) return 4;
    return type == u8 || type == s8 || type == boolean ? 1 : 2;
}

DataType stored_type(Precision precision) {
    switch (weight_type(precision)) {
    case ElementType::bf16: return DataType::bf16;
    case ElementType::f16: return DataType::f16;
    case ElementType::s16: return DataType::s16;
    case ElementType::s8: return DataType::s8;
    default: return DataType::f32;
    }
}

StoredElements encoded(const Block &block, const Storage &storage) {
    const int64_t size = stored_size(storage.type);
    StoredElements stored{std::vector<std::byte>(block.count * size), {}};
    if (storage.depth == 0)
        with_conversions(block, storage.type, [&](auto held, auto narrow, auto /*widen*/) {
            for (size_t at = 0; at < held.size(); ++at) {
                const auto element = narrow(held[at]);
                std::memcpy(&stored.elements[at * sizeof element], &element, sizeof element);
            }
        });
    std::vector<float> weights(storage.depth);
    for (int64_t channel = 0; channel < storage.scale_count(block.count); ++channel) {
        const int64_t start = start_of_channel(storage, channel);
        for (int64_t at = 0; at < storage.depth; ++at)
            weights[at] = block.elements<float>()[start + at * storage.stride];
        const Coding coding{code_type(storage), scale_to_fill(code_type(storage), weights)};
        coding.encode(weights, &stored.elements[start * size], storage.stride);
        stored.scales.push_back(coding.scale);
    }
    return stored;
}

void decode(const StoredElements &stored, const Storage &storage, const Block &block) {
    if (storage.depth == 0)
        with_conversions(block, storage.type, [&](auto held, auto narrow, auto widen) {
            for (size_t at = 0; at < held.size(); ++at) {
                decltype(narrow(0)) element{};
                std::memcpy(&element, &stored.elements[at * sizeof element], sizeof element);
                held[at] = widen(element);
            }
        });
    std::vector<float> weights(storage.depth);
    for (int64_t channel = 0; channel < std::ssize(stored.scales); ++channel) {
        const int64_t start = start_of_channel(storage, channel);
        const Coding coding{code_type(storage), stored.scales[channel]};
        coding.decode(&stored.elements[start * stored_size(storage.type)], weights, storage.stride);
        for (int64_t at = 0; at < storage.depth; ++at)
            block.elements<float>()[start + at * storage.stride] = weights[at];
    }
}

StoredConstants::StoredConstants(const Network &network, Precision precision)
    : network_(network), precision_(precision) {
    if (precision == Precision::f32) return;
    std::map<std::string_view, Depth> depths = depths_by_name(network);
    const DataType type = stored_type(precision);
    for_each_named_constant(network, [&](std::string_view name, const Constant &constant) {
        const Depth depth = depths[name];
        if (depth == Depth::none || constant.type != DataType::f32 || constant.shape.size() < 2)
            return;
        const Storage storage =
            is_floating(type) ? Storage{type} : with_scales(type, constant.shape, depth);
        // The scales of very short channels would take more than their codes save.
        const int64_t count = constant.block->count;
        if (bytes_taken(storage, count) < bytes_taken({DataType::f32}, count))
            narrow_[constant.block.get()] = storage;
    });
}

Storage StoredConstants::storage_of(const Constant &constant) const {
    const auto found = narrow_.find(constant.block.get());
    return found != narrow_.end() ? found->second : own_storage(constant.type);
}

int64_t StoredConstants::weight_bytes() const {
    int64_t bytes = 0;
    for_each_named_constant(network_, [&](std::string_view /*name*/, const Constant &constant) {
        if (!constant.block->holds_integers)
            bytes += bytes_taken(storage_of(constant), constant.block->count);
    });
    return bytes;
}

void StoredConstants::check_fit() const {
    for_each_named_constant(network_, [&](std::string_view name, const Constant &constant) {
        if (!narrow_.contains(constant.block.get())) return;
        const float largest = largest_magnitude(constant.block->elements<const float>());
        if (std::isnan(largest) || largest > largest_weight(precision_))
            fail(RNN_NOT_FINITE, "the weights ", in_quotes(name), " reach ", largest,
                 ", but those of a model in ", rnnc::name_of(precision_), " must be within ",
                 largest_weight(precision_));
    });
}

Network StoredConstants::rounded() const {
    Network result = network_;
    for_each_named_constant(result, [&](std::string_view /*name*/, Constant &constant) {
        const Block &given = *constant.block;
        if (!narrow_.contains(&given)) return;
        const Storage storage = storage_of(constant);
        std::shared_ptr<Block> block = Block::constant(constant.type, given.count);
        decode(encoded(given, storage), storage, *block);
        // Those of a loaded model are rounded already, and need not be held twice.
        if (std::memcmp(block->address, given.address, given.bytes()) != 0)
            constant.block = std::move(block);
    });
    return result;
}

} // namespace rnnc::graph
