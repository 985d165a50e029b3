#include "formats/saved_graph.hpp"

#include "model/stored_constants.hpp"

#include <cstring>

namespace rnnc {
namespace {

using graph::Attribute, graph::Constant, graph::DataType, graph::Storage;

std::string constants_tensor(DataType type) { return concat("constants.", name_of(type)); }

// ---- The order of the fields ---- A stream either writes each from the graph, or reads it into
// it.

void transfer_shape(auto &stream, auto &shape) {
    stream.list(shape, [&](auto &size) { stream.integer(size); });
    check_size("a tensor's rank", std::ssize(shape), 0, graph::max_rank);
}

// These are the lists that count towards max_entries, as they do in an ONNX file.
void transfer_entries(auto &stream, auto &list, const auto &transfer) {
    stream.list(list, [&](auto &entry) {
        check_size("the number of nodes, attributes and names", ++stream.entries, 0,
                   graph::max_entries);
        transfer(entry);
    });
}

void transfer_texts(auto &stream, auto &texts) {
    transfer_entries(stream, texts, [&](auto &text) { stream.text(text); });
}

void transfer_ports(auto &stream, auto &ports) {
    transfer_entries(stream, ports, [&](auto &port) {
        stream.text(port.name);
        stream.integer(port.type);
        stream.optional(port.shape, [&](auto &shape) { transfer_shape(stream, shape); });
    });
}

void transfer_constant(auto &stream, auto &constant) {
    stream.integer(constant.type);
    transfer_shape(stream, constant.shape);
    stream.elements(constant);
}

template <class Stream, class Network>
void transfer_network(Stream &stream, Network &network, int64_t depth) {
    check_size("the depth of nested graphs", depth, 0, graph::max_nesting);
    transfer_ports(stream, network.inputs);
    transfer_ports(stream, network.outputs);
    transfer_entries(stream, network.initializers, [&](auto &each) {
        stream.text(each.name);
        transfer_constant(stream, each.tensor);
    });
    const auto transfer_attribute = [&](auto &attribute) {
        stream.text(attribute.name);
        stream.integer(attribute.type);
        stream.list(attribute.numbers, [&](auto &number) { stream.number(number); });
        stream.list(attribute.integers, [&](auto &integer) { stream.integer(integer); });
        transfer_texts(stream, attribute.texts);
        if (attribute.type == Attribute::Type::tensor) transfer_constant(stream, attribute.tensor);
        transfer_entries(stream, attribute.graphs,
                         [&](auto &inner) { transfer_network(stream, inner, depth + 1); });
    };
    transfer_entries(stream, network.nodes, [&](auto &node) {
        stream.text(node.name);
        stream.text(node.operator_name);
        stream.text(node.domain);
        stream.integer(node.opset);
        if (node.opset != 0)
            check_size("a node's opset", node.opset, graph::least_opset, graph::most_opset);
        transfer_texts(stream, node.inputs);
        transfer_texts(stream, node.outputs);
        transfer_entries(stream, node.attributes, transfer_attribute);
    });
}

void transfer_ports_and_graph(auto &stream, auto &ports) {
    stream.integer(ports.opset);
    stream.optional(ports.chain, [&](auto &links) {
        stream.text(links.sequence);
        stream.text(links.result);
        stream.list(links.recurrent, [&](auto &name) { stream.text(name); });
        stream.integer(links.call_flags);
        stream.text(links.embedding);
        stream.integer(links.turns_tokens);
    });
    transfer_network(stream, ports.network, 1);
    for (auto &port : ports.network.inputs)
        for (auto *axis : {&port.step_axis, &port.row_axis})
            stream.optional(*axis, [&](auto &own) { stream.integer(own); });
    stream.list(ports.carried, [&](auto &pair) {
        stream.integer(pair.output);
        stream.integer(pair.input);
    });
}

// ---- The two streams ---- An integer takes 7 bits of each byte, and the eighth says that more
// come.

constexpr uint64_t more_follow = 0x80;

void append_bytes(std::vector<std::byte> &bytes, std::span<const std::byte> more) {
    bytes.insert(bytes.end(), more.begin(), more.end());
}

class GraphWriter {
public:
    GraphWriter(SavedGraph &saved, const graph::StoredConstants &constants)
        : saved_(saved), constants_(constants) {}

    void integer(auto value) { varint(static_cast<uint64_t>(value)); }
    void number(float value) {
        append_bytes(saved_.structure, std::as_bytes(std::span(&value, 1)));
    }
    void text(const std::string &text) {
        integer(text.size());
        append_bytes(saved_.structure, std::as_bytes(std::span(text)));
    }
    void list(const auto &items, const auto &transfer) {
        integer(items.size());
        for (const auto &item : items) transfer(item);
    }
    void optional(const auto &item, const auto &transfer) {
        integer(item.has_value());
        if (item) transfer(*item);
    }

    void elements(const Constant &constant) {
        const Storage storage = constant.block ? constants_.storage_of(constant) : Storage{};
        integer(storage.type);
        integer(storage.depth);
        integer(storage.stride);
        if (!constant.block) return;
        const graph::StoredElements stored = encoded(*constant.block, storage);
        append_bytes(saved_.elements[storage.type], stored.elements);
        if (storage.depth != 0)
            append_bytes(saved_.elements[DataType::f32], std::as_bytes(std::span(stored.scales)));
    }

    int64_t entries = 0;

private:
    void varint(uint64_t bits) {
        for (; bits >= more_follow; bits >>= 7)
            saved_.structure.push_back(static_cast<std::byte>(bits | more_follow));
        saved_.structure.push_back(static_cast<std::byte>(bits));
    }

    SavedGraph &saved_;
    const graph::StoredConstants &constants_;
};

// Nothing is allocated until its bytes are known to be in the file.
class GraphReader {
public:
    GraphReader(SafetensorsFile &file, Precision precision) : file_(file), precision_(precision) {
        const Source source = file.claim_vector(graph_tensor, DataType::u8);
        bytes_ = source.text(0, source.size);
    }

    template <class Integer>
    void integer(Integer &value) {
        const uint64_t bits = varint();
        value = static_cast<Integer>(bits);
        if (static_cast<uint64_t>(value) != bits) fail_damaged("a number is out of range");
    }
    void number(float &value) { std::memcpy(&value, take(sizeof value).data(), sizeof value); }
    void text(std::string &text) { text = take(varint()); }
    void list(auto &items, const auto &transfer) {
        const uint64_t count = varint();
        check_left(count);
        while (items.size() < count) transfer(items.emplace_back());
    }
    void optional(auto &item, const auto &transfer) {
        bool is_there = false;
        integer(is_there);
        if (is_there) transfer(item.emplace());
    }

    void elements(Constant &constant) {
        graph::checked_type(static_cast<int64_t>(constant.type));
        Storage storage;
        integer(storage.type);
        integer(storage.depth);
        integer(storage.stride);
        if (storage == Storage{} && is_floating(constant.type)) {
            lacks_weights_ = true;
            return;
        }
        const int64_t count = graph::count_of(constant.shape, graph::max_stored_elements);
        if (!suits(storage, constant.type, count))
            fail_damaged("a constant is stored in a way that does not suit its type and shape");
        graph::StoredElements stored;
        take_elements(storage.type, count, stored.elements);
        if (storage.depth != 0)
            take_elements(DataType::f32, storage.scale_count(count), stored.scales);
        for (const float scale : stored.scales) checked_scale("a scale", scale);
        constant.block = graph::Block::constant(constant.type, count);
        decode(stored, storage, *constant.block);
    }

    void check_all_taken(const graph::PortModel &ports) const {
        if (at_ != bytes_.size()) fail_damaged("more follows its end");
        if (lacks_weights_ && !ports.chain)
            fail(RNN_BAD_FILE, "a constant has no elements, and no layer holds them");
        for (const auto &[type, rest] : constants_)
            if (rest.taken != rest.source.size)
                fail(RNN_BAD_FILE, "tensor ", in_quotes(constants_tensor(type)),
                     " holds more than the constants take");
    }

    int64_t entries = 0;

private:
    struct Elements {
        Source source;
        int64_t taken = 0;
    };

    [[noreturn]] void fail_damaged(const char *cause) const {
        fail(RNN_BAD_FILE, "it is damaged before byte ", at_, ": ", cause);
    }
    void check_left(uint64_t count) const {
        if (count > bytes_.size() - at_) fail_damaged("what follows would reach past its end");
    }
    std::string_view take(uint64_t count) {
        check_left(count);
        at_ += count;
        return std::string_view(bytes_).substr(at_ - count, count);
    }
    uint64_t varint() {
        uint64_t bits = 0;
        for (int shift = 0; shift < 64; shift += 7) {
            const uint64_t byte = static_cast<uint8_t>(take(1).front());
            bits |= (byte & ~more_follow) << shift;
            if (byte < more_follow) return bits;
        }
        fail_damaged("a number is too long");
    }

    bool suits(const Storage &storage, DataType type, int64_t count) const {
        if (storage == graph::own_storage(type)) return true;
        if (type != DataType::f32 || storage.type != graph::stored_type(precision_)) return false;
        if (is_floating(storage.type)) return storage == Storage{storage.type};
        return storage.depth > 0 && storage.depth <= count && count % storage.depth == 0 &&
               storage.stride > 0 && storage.scale_count(count) % storage.stride == 0;
    }

    template <class Item>
    void take_elements(DataType type, int64_t count, std::vector<Item> &into) {
        if (!constants_.contains(type))
            constants_.emplace(type, Elements{file_.claim_vector(constants_tensor(type), type)});
        auto &[source, taken] = constants_.at(type);
        const int64_t size = count * graph::stored_size(type);
        if (size > source.size - taken)
            fail(RNN_BAD_FILE, "tensor ", in_quotes(constants_tensor(type)),
                 " holds less than the constants take");
        into.resize(size / sizeof(Item));
        if (size != 0)
            source.read(taken, {reinterpret_cast<char *>(into.data()), static_cast<size_t>(size)});
        taken += size;
    }

    SafetensorsFile &file_;
    Precision precision_;
    std::string bytes_;
    size_t at_ = 0;
    std::map<DataType, Elements> constants_;
    bool lacks_weights_ = false;
};

} // namespace

SavedGraph::SavedGraph(const Model &model) {
    const std::shared_ptr<const graph::PortModel> ports = model.ports();
    // The weights of a chain are in its layers.
    const graph::StoredConstants constants(ports->network,
                                           model.is_chain() ? Precision::f32 : model.precision());
    GraphWriter writer(*this, constants);
    transfer_ports_and_graph(writer, *ports);
}

std::vector<NamedTensor> SavedGraph::tensors() const {
    std::vector<NamedTensor> all{{graph_tensor, {std::ssize(structure)}, DataType::u8, structure}};
    for (const auto &[type, bytes] : elements)
        all.push_back(
            {constants_tensor(type), {std::ssize(bytes) / graph::stored_size(type)}, type, bytes});
    return all;
}

graph::PortModel read_saved_graph(SafetensorsFile &file, Precision precision) {
    graph::PortModel ports;
    GraphReader reader(file, precision);
    transfer_ports_and_graph(reader, ports);
    reader.check_all_taken(ports);
    return ports;
}

} // namespace rnnc
