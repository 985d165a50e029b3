// The numbers of the fields are those of onnx.proto.
#include "formats/onnx/wire.hpp"

#include "formats/onnx/limits.hpp"
#include "formats/onnx/outline.hpp"

#include <protozero/pbf_reader.hpp>

#include <algorithm>
#include <bit>

namespace rnnc::onnx {
namespace {

using Reader = protozero::pbf_reader;
using protozero::pbf_wire_type;

constexpr uint32_t varint(uint32_t field) { return tag_and_type(field, pbf_wire_type::varint); }
constexpr uint32_t fixed32(uint32_t field) { return tag_and_type(field, pbf_wire_type::fixed32); }
constexpr uint32_t fixed64(uint32_t field) { return tag_and_type(field, pbf_wire_type::fixed64); }
constexpr uint32_t sized(uint32_t field) {
    return tag_and_type(field, pbf_wire_type::length_delimited);
}

Reader reader_of(std::string_view bytes) { return {bytes.data(), bytes.size()}; }

std::string_view take_text(Reader &reader) {
    const protozero::data_view view = reader.get_view();
    return {view.data(), view.size()};
}

// A list of numbers may come packed, or one by one.
void take_integers(Reader &reader, std::vector<int64_t> &list) {
    if (reader.wire_type() == pbf_wire_type::varint) return list.push_back(reader.get_int64());
    for (const int64_t value : reader.get_packed_int64()) list.push_back(value);
}

void take_numbers(Reader &reader, std::vector<float> &list) {
    if (reader.wire_type() == pbf_wire_type::fixed32) return list.push_back(reader.get_float());
    for (const float value : reader.get_packed_float()) list.push_back(value);
}

std::string_view take_fixed(Reader &reader) {
    const protozero::data_view rest = reader.data();
    reader.skip();
    return {rest.data(), rest.size() - reader.length()};
}

std::string_view text_field(std::string_view message, uint32_t field) {
    std::string_view text;
    for (Reader reader = reader_of(message); reader.next(field, pbf_wire_type::length_delimited);)
        text = take_text(reader);
    return text;
}

int64_t integer_field(std::string_view message, uint32_t field) {
    int64_t value = 0;
    for (Reader reader = reader_of(message); reader.next(field, pbf_wire_type::varint);)
        value = reader.get_int64();
    return value;
}

TextPair text_pair(std::string_view message) {
    return {text_field(message, 1), text_field(message, 2)};
}

std::string_view without_default(std::string_view domain) {
    return domain == "ai.onnx" ? "" : domain;
}

Port parse_port(std::string_view message) {
    const std::string_view tensor_type = text_field(text_field(message, 2), 1);
    Port port{std::string(text_field(message, 1)),
              static_cast<DataType>(integer_field(tensor_type, 1)),
              {}};
    const std::string_view shape = text_field(tensor_type, 2);
    if (shape.data() == nullptr) return port;
    graph::Shape &sizes = port.shape.emplace();
    for (Reader reader = reader_of(shape); reader.next(1, pbf_wire_type::length_delimited);) {
        sizes.push_back(std::max<int64_t>(integer_field(take_text(reader), 1), 0));
        check_size("a tensor's rank", std::ssize(sizes), 0, max_rank);
    }
    return port;
}

Range parse_extent(std::string_view message) {
    const auto number = [&](uint32_t field) {
        return std::clamp<int64_t>(integer_field(message, field), 0, max_file_bytes);
    };
    return {number(extent_offset_field), number(extent_offset_field) + number(extent_size_field)};
}

class Parser {
public:
    void read(Reader reader, File &file) {
        while (reader.next()) {
            switch (reader.tag_and_type()) {
            case sized(2): file.producer = take_text(reader); break;
            case sized(7):
                read(reader.get_message(), file.graph ? *file.graph : file.graph.emplace());
                break;
            case sized(8):
                if (const std::string_view opset = take_text(reader);
                    without_default(text_field(opset, 1)).empty())
                    file.opset = integer_field(opset, 2);
                break;
            case sized(14): add_to(file.metadata) = text_pair(take_text(reader)); break;
            case sized(25): {
                const std::string_view function = take_text(reader);
                count_entry();
                file.functions.emplace(text_field(function, 10), text_field(function, 1));
                break;
            }
            default: reader.skip();
            }
        }
    }

private:
    void count_entry() {
        check_size("the number of nodes, attributes and names", ++entries_, 0, max_entries);
    }

    template <class Entry>
    Entry &add_to(std::vector<Entry> &list) {
        count_entry();
        return list.emplace_back();
    }

    void read(Reader reader, Graph &graph) {
        check_size("the depth of nested graphs", ++depth_, 0, max_nesting);
        while (reader.next()) {
            switch (reader.tag_and_type()) {
            case sized(1): read(reader.get_message(), add_to(graph.nodes)); break;
            case sized(5): {
                const std::string_view tensor = take_text(reader);
                add_to(graph.initializers) = {std::string(text_field(tensor, 8)),
                                              {.message = std::string(tensor)}};
                break;
            }
            case sized(11): add_to(graph.inputs) = parse_port(take_text(reader)); break;
            case sized(12): add_to(graph.outputs) = parse_port(take_text(reader)); break;
            case sized(15): fail(RNN_UNSUPPORTED, "the file has sparse weights; export them dense");
            default: reader.skip();
            }
        }
        --depth_;
    }

    void read(Reader reader, Node &node) {
        while (reader.next()) {
            switch (reader.tag_and_type()) {
            case sized(1): add_to(node.inputs) = take_text(reader); break;
            case sized(2): add_to(node.outputs) = take_text(reader); break;
            case sized(3): node.name = take_text(reader); break;
            case sized(4): node.operator_name = take_text(reader); break;
            case sized(5): read(reader.get_message(), add_to(node.attributes)); break;
            case sized(7): node.domain = without_default(take_text(reader)); break;
            default: reader.skip();
            }
        }
    }

    void read(Reader reader, Attribute &attribute) {
        while (reader.next()) {
            switch (reader.tag_and_type()) {
            case sized(1): attribute.name = take_text(reader); break;
            case fixed32(2):
            case fixed32(7):
            case sized(7): take_numbers(reader, attribute.numbers); break;
            case varint(3):
            case varint(8):
            case sized(8): take_integers(reader, attribute.integers); break;
            case sized(4):
            case sized(9): add_to(attribute.texts) = take_text(reader); break;
            case sized(5): attribute.tensor.message = take_text(reader); break;
            case sized(6):
            case sized(11): read(reader.get_message(), add_to(attribute.graphs)); break;
            case varint(20): attribute.type = Attribute::Type{reader.get_enum()}; break;
            default: reader.skip();
            }
        }
    }

    int64_t entries_ = 0;
    int64_t depth_ = 0;
};

void read(Reader reader, StoredTensor &tensor) {
    while (reader.next()) {
        switch (reader.tag_and_type()) {
        case varint(1):
        case sized(1): take_integers(reader, tensor.shape); break;
        case varint(2): tensor.type = DataType{reader.get_enum()}; break;
        case fixed32(4):
        case fixed64(10): tensor.pieces.emplace_back(take_fixed(reader)); break;
        case sized(4):
        case sized(9):
        case sized(10): tensor.pieces.emplace_back(take_text(reader)); break;
        case sized(extent_field):
            tensor.pieces.emplace_back(parse_extent(take_text(reader)));
            break;
        case varint(5):
        case sized(5):
        case varint(7):
        case sized(7): take_integers(reader, tensor.integers); break;
        case sized(13): tensor.external.push_back(text_pair(take_text(reader))); break;
        case varint(14): tensor.is_external = reader.get_enum() == 1; break;
        default: reader.skip();
        }
    }
}

} // namespace

File parse_file(std::string_view bytes) {
    File file;
    try {
        Parser().read(reader_of(bytes), file);
    } catch (const protozero::exception &error) {
        fail_damaged(error.what());
    }
    return file;
}

StoredTensor parse_tensor(std::string_view bytes) {
    static_assert(std::endian::native == std::endian::little, "numbers are copied as they lie");
    StoredTensor tensor;
    try {
        read(reader_of(bytes), tensor);
    } catch (const protozero::exception &error) {
        fail_damaged(error.what());
    }
    return tensor;
}

} // namespace rnnc::onnx
