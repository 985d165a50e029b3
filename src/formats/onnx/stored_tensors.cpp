#include "formats/onnx/stored_tensors.hpp"

#include "base/number_formats.hpp"
#include "formats/onnx/outline.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <filesystem>

namespace rnnc::onnx {
namespace {

int64_t bytes_of(DataType type) {
    switch (type) {
    case DataType::boolean: return 1;
    case DataType::f16:
    case DataType::bf16: return 2;
    case DataType::f32:
    case DataType::s32: return 4;
    case DataType::f64:
    case DataType::s64: return 8;
    default:
        refuse("it has ONNX's data type ", static_cast<int32_t>(type),
               "; expected float, float16, bfloat16, double, int32, int64 or bool. If the "
               "model is quantized, load the file that it was quantized from");
    }
}

// A few at a time, so that the tensor is never held in both types.
template <class Stored, class Convert>
auto converted(const Source &bytes, Convert convert) {
    constexpr size_t at_a_time = 16384;
    std::vector<decltype(convert(Stored{}))> items(bytes.size / sizeof(Stored));
    std::vector<Stored> stored;
    for (size_t at = 0; at < items.size(); at += stored.size()) {
        stored.resize(std::min(at_a_time, items.size() - at));
        bytes.read(static_cast<int64_t>(at * sizeof(Stored)),
                   {reinterpret_cast<char *>(stored.data()), stored.size() * sizeof(Stored)});
        std::ranges::transform(stored, items.data() + at, convert);
    }
    return items;
}

float narrowed(double value) {
    if (std::isfinite(value) && std::abs(value) > FLT_MAX)
        fail(RNN_BAD_FILE, "it holds ", value, ", too large for f32");
    return static_cast<float>(value);
}

Symbolic decode(DataType type, const Axes &axes, const Source &bytes) {
    const auto integer = [](int64_t value) { return Element{value}; };
    constexpr Symbolic::Kind integers = Symbolic::Kind::integers;
    switch (type) {
    case DataType::f32: return {axes, converted<float>(bytes, [](float value) { return value; })};
    case DataType::f16: return {axes, converted<uint16_t>(bytes, widen_f16)};
    case DataType::bf16: return {axes, converted<uint16_t>(bytes, widen_bf16)};
    case DataType::f64: return {axes, converted<double>(bytes, narrowed)};
    case DataType::s32: return {integers, axes, converted<int32_t>(bytes, integer)};
    case DataType::s64: return {integers, axes, converted<int64_t>(bytes, integer)};
    default: return {integers, axes, converted<uint8_t>(bytes, integer)};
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

bool is_within(const std::filesystem::path &path, const std::filesystem::path &folder) {
    return !folder.empty() &&
           std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
               folder.end();
}

int64_t byte_number(const TextPair &entry) {
    const std::optional<int64_t> number = parse_number<int64_t>(entry.second);
    if (!number || *number < 0)
        fail(RNN_BAD_FILE, "its ", entry.first, " is ", in_quotes(entry.second),
             "; expected a number of bytes");
    return *number;
}

} // namespace

Symbolic StoredTensors::read(std::string_view message) {
    const StoredTensor stored = parse_tensor(message);
    check_size("its rank", std::ssize(stored.shape), 0, max_rank);
    Axes axes;
    for (const int64_t size : stored.shape) {
        check_size("the size of an axis", size, 0, max_elements);
        axes.push_back({size});
    }
    const int64_t byte_count = count_of(axes) * bytes_of(stored.type);
    const Source bytes =
        stored.is_external ? external_bytes(stored, byte_count) : bytes_within(stored);
    if (bytes.size != byte_count)
        fail(RNN_BAD_FILE, "it has ", bytes.size, " bytes, but its shape ",
             shape_text(stored.shape), " takes ", byte_count);
    spend_on(budget_, is_floating(stored.type) ? Symbolic::Kind::numbers : Symbolic::Kind::integers,
             axes);
    return decode(stored.type, axes, bytes);
}

Source StoredTensors::bytes_within(const StoredTensor &stored) const {
    const auto source_of = [&](const std::variant<std::string_view, Range> &piece) {
        const Range *extent = std::get_if<Range>(&piece);
        if (extent == nullptr) return memory_source(std::get<std::string_view>(piece));
        if (extent->last > model_.size) fail_damaged("a tensor lies past its end");
        budget_.spend(extent->size());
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
    budget_.spend(byte_count);
    return part_of(file, {offset, offset + byte_count});
}

Source StoredTensors::open(std::string_view location) {
    namespace files = std::filesystem;
    if (model_path_ == nullptr)
        refuse("its numbers are in the file ", in_quotes(location),
               ", which a model in memory cannot reach; load the model by its path");
    const auto fail_outside = [&] {
        fail(RNN_BAD_FILE, "its numbers are in ", in_quotes(location),
             ", which is not a file within the model's folder, or within its target's if the model "
             "is a link; put the data itself beside the model");
    };
    const files::path relative = files::path(location).lexically_normal();
    if (location.empty() || location.find('\0') != std::string_view::npos ||
        relative.is_absolute() || *relative.begin() == "..")
        fail_outside();

    // In Hugging Face's cache, the model and its data are both links into a folder of blobs.
    std::error_code error;
    const files::path folder =
        files::canonical(files::absolute(model_path_, error).parent_path(), error);
    const files::path target_folder = files::canonical(model_path_, error).parent_path();
    const bool is_beside_link =
        files::is_symlink(folder / relative, error) || files::exists(folder / relative, error);
    const files::path path =
        files::canonical((is_beside_link ? folder : target_folder) / relative, error);
    if (error)
        fail(RNN_IO_ERROR, "cannot open ", in_quotes(location),
             ", which holds its numbers and belongs beside the model: ", error.message());
    if (!is_within(path, folder) && !is_within(path, target_folder)) fail_outside();
    Source file = file_source(path.c_str());
    if (external_files_.insert(path).second) budget_.allow_for_file(file.size);
    return file;
}

} // namespace rnnc::onnx
