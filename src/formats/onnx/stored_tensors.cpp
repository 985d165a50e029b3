#include "formats/onnx/stored_tensors.hpp"

#include "base/number_formats.hpp"
#include "formats/onnx/outline.hpp"
#include "os/external_file.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

namespace rnnc::onnx {
namespace {

int64_t bytes_of(DataType type) {
    using enum DataType;
    graph::checked_type(static_cast<int64_t>(type));
    return type == f64 || type == s64                    ? 8
           : type == f32 || type == s32                  ? 4
           : type == boolean || type == u8 || type == s8 ? 1
                                                         : 2;
}

// A few at a time, so that the tensor is never held in both types.
template <class Stored, class Item, class Convert>
void convert_all(const Source &bytes, std::span<Item> items, Convert convert) {
    constexpr size_t at_a_time = 16384;
    std::vector<Stored> stored;
    for (size_t at = 0; at < items.size(); at += stored.size()) {
        stored.resize(std::min(at_a_time, items.size() - at));
        bytes.read(static_cast<int64_t>(at * sizeof(Stored)),
                   {reinterpret_cast<char *>(stored.data()), stored.size() * sizeof(Stored)});
        std::ranges::transform(stored, items.data() + at, convert);
    }
}

float narrowed(double value) {
    if (std::isfinite(value) && std::abs(value) > FLT_MAX)
        fail(RNN_BAD_FILE, "it holds ", value, ", too large for f32");
    return static_cast<float>(value);
}

template <class Item, class Convert>
void decode_integers(DataType type, const Source &bytes, std::span<Item> items, Convert convert) {
    switch (type) {
    case DataType::s64: return convert_all<int64_t>(bytes, items, convert);
    case DataType::s32: return convert_all<int32_t>(bytes, items, convert);
    case DataType::s16: return convert_all<int16_t>(bytes, items, convert);
    case DataType::u16: return convert_all<uint16_t>(bytes, items, convert);
    case DataType::s8: return convert_all<int8_t>(bytes, items, convert);
    case DataType::u8: return convert_all<uint8_t>(bytes, items, convert);
    default:
        return convert_all<uint8_t>(bytes, items,
                                    [&](uint8_t byte) { return convert(byte != 0 ? 1 : 0); });
    }
}

void decode_numbers(DataType type, const Source &bytes, std::span<float> numbers) {
    switch (type) {
    case DataType::f32:
        return bytes.read(0, {reinterpret_cast<char *>(numbers.data()), numbers.size_bytes()});
    case DataType::f16: return convert_all<uint16_t>(bytes, numbers, widen_f16);
    case DataType::bf16: return convert_all<uint16_t>(bytes, numbers, widen_bf16);
    case DataType::f64: return convert_all<double>(bytes, numbers, narrowed);
    default:
        return decode_integers(type, bytes, numbers,
                               [](int64_t code) { return static_cast<float>(code); });
    }
}

// Each element's bits are the low ones of an integer in a list.
std::string low_bytes(std::span<const int64_t> integers, int64_t size) {
    std::string bytes;
    for (const int64_t &integer : integers)
        bytes.append(reinterpret_cast<const char *>(&integer), size);
    return bytes;
}

Source part_of(Source whole, Range part) {
    return {part.size(), [whole = std::move(whole), part](int64_t offset, std::span<char> into) {
                whole.read(part.first + offset, into);
            }};
}

int64_t byte_number(const TextPair &entry) {
    const std::optional<int64_t> number = parse_number<int64_t>(entry.second);
    if (!number || *number < 0)
        fail(RNN_BAD_FILE, "its ", entry.first, " is ", in_quotes(entry.second),
             "; expected a number of bytes");
    return *number;
}

} // namespace

Source StoredTensors::checked_bytes(const StoredTensor &stored) {
    check_size("its rank", std::ssize(stored.shape), 0, max_rank);
    int64_t count = 1;
    for (const int64_t size : stored.shape) {
        check_size("the size of an axis", size, 0, max_elements);
        count = checked_product(count, size);
    }
    const int64_t byte_count = count * bytes_of(stored.type);
    Source bytes = stored.is_external ? external_bytes(stored, byte_count) : bytes_within(stored);
    if (bytes.size != byte_count)
        fail(RNN_BAD_FILE, "it has ", bytes.size, " bytes, but its shape ",
             shape_text(stored.shape), " takes ", byte_count);
    return bytes;
}

void StoredTensors::spend(int64_t bytes) {
    left_ -= bytes;
    if (left_ < 0)
        fail(RNN_LIMIT_EXCEEDED,
             "reading the file's constants takes more than the limit: ", bytes_at_first >> 20,
             " MiB, and ", per_file_byte, " times its size");
}

void StoredTensors::load(Graph &graph) {
    for_each_constant(graph, [&](graph::Constant &constant, const std::string &mention) {
        blame_file(mention, [&] { load(constant); });
    });
}

void StoredTensors::load(graph::Constant &constant) {
    const std::string message = std::exchange(constant.message, {});
    const StoredTensor stored = parse_tensor(message);
    constant.type = stored.type;
    constant.shape = stored.shape;
    const Source bytes = checked_bytes(stored);
    spend(bytes.size);
    constant.block = graph::Block::constant(
        stored.type, graph::count_of(stored.shape, graph::max_stored_elements));
    if (constant.block->holds_integers)
        return decode_integers(stored.type, bytes, constant.block->elements<int64_t>(),
                               [](int64_t value) { return value; });
    decode_numbers(stored.type, bytes, constant.block->elements<float>());
}

Source StoredTensors::bytes_within(const StoredTensor &stored) {
    const auto source_of = [&](const std::variant<std::string_view, Range> &piece) {
        const Range *extent = std::get_if<Range>(&piece);
        if (extent == nullptr) return memory_source(std::get<std::string_view>(piece));
        if (extent->last > model_.size) fail_damaged("a tensor lies past its end");
        spend(extent->size());
        return part_of(model_, *extent);
    };
    if (stored.pieces.size() == 1) return source_of(stored.pieces.front());
    std::string bytes = is_floating(stored.type) && bytes_of(stored.type) > 2
                            ? ""
                            : low_bytes(stored.integers, bytes_of(stored.type));
    for (const auto &piece : stored.pieces) {
        const Source source = source_of(piece);
        bytes += source.text(0, source.size);
    }
    const int64_t size = std::ssize(bytes);
    return {size, [bytes = std::move(bytes)](int64_t offset, std::span<char> into) {
                memory_source(bytes).read(offset, into);
            }};
}

Source StoredTensors::external_bytes(const StoredTensor &stored, int64_t byte_count) {
    std::string_view location;
    int64_t offset = 0;
    for (const TextPair &entry : stored.external) {
        if (entry.first == "location") location = entry.second;
        if (entry.first == "offset") offset = byte_number(entry);
        if (entry.first == "length" && byte_number(entry) != byte_count)
            fail(RNN_BAD_FILE, "its length is ", byte_number(entry), " bytes, but its shape ",
                 shape_text(stored.shape), " takes ", byte_count);
    }
    const Source file = open(location);
    if (byte_count > file.size - offset)
        fail(RNN_BAD_FILE, "it takes ", byte_count, " bytes from byte ", offset, " of ",
             in_quotes(location), ", which has only ", file.size, "; copy or download it again");
    return part_of(file, {offset, offset + byte_count});
}

Source StoredTensors::open(std::string_view location) {
    if (model_path_ == nullptr)
        refuse("its numbers are in the file ", in_quotes(location),
               ", which a model in memory cannot reach; load the model by its path");
    const std::string path = find_external_file(model_path_, location);
    Source file = file_source(path.c_str());
    if (external_files_.insert(path).second) allow_for_file(file.size);
    return file;
}

} // namespace rnnc::onnx
