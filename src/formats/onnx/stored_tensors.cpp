#include "formats/onnx/stored_tensors.hpp"

#include "base/number_formats.hpp"

#include <cfloat>
#include <cmath>
#include <cstring>
#include <filesystem>

namespace rnnc::onnx {
namespace {

int64_t size_of(DataType type) {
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
               "; expected float, float16, bfloat16, double, int32, int64 or bool. Export the "
               "model before it is quantized");
    }
}

template <class Stored, class Convert>
auto converted(std::string_view bytes, Convert convert) {
    std::vector<decltype(convert(Stored{}))> items(bytes.size() / sizeof(Stored));
    for (size_t at = 0; at < items.size(); ++at) {
        Stored stored;
        std::memcpy(&stored, bytes.data() + at * sizeof stored, sizeof stored);
        items[at] = convert(stored);
    }
    return items;
}

float narrowed(double value) {
    if (std::isfinite(value) && std::abs(value) > FLT_MAX)
        fail(RNN_BAD_FILE, "it holds ", value, ", too large for f32");
    return static_cast<float>(value);
}

Tensor decode(DataType type, const Axes &axes, std::string_view bytes) {
    const auto integer = [](int64_t value) { return Element{value}; };
    constexpr Tensor::Kind integers = Tensor::Kind::integers;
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

int64_t byte_number(const TextPair &entry) {
    const std::optional<int64_t> number = parse_number<int64_t>(entry.second);
    if (!number || *number < 0)
        fail(RNN_BAD_FILE, "its ", entry.first, " is ", in_quotes(entry.second),
             "; expected a number of bytes");
    return *number;
}

} // namespace

Tensor StoredTensors::read(std::string_view message) {
    StoredTensor stored = parse_tensor(message);
    check_size("its rank", std::ssize(stored.shape), 0, max_rank);
    Axes axes;
    for (const int64_t size : stored.shape) {
        check_size("the size of an axis", size, 0, max_elements);
        axes.push_back({size});
    }
    const int64_t byte_count = count_of(axes) * size_of(stored.type);
    std::string own;
    if (stored.is_external)
        own = read_external(stored, byte_count);
    else if (stored.type != DataType::f32 && stored.type != DataType::f64)
        own = low_bytes(stored.integers, size_of(stored.type));
    else if (stored.pieces.size() == 1)
        stored.raw = stored.raw.value_or(stored.pieces.front());
    else
        own = join(stored.pieces, "");
    const std::string_view bytes = stored.is_external ? own : stored.raw.value_or(own);
    if (std::ssize(bytes) != byte_count)
        fail(RNN_BAD_FILE, "it has ", bytes.size(), " bytes, but its shape ",
             shape_text(stored.shape), " takes ", byte_count);
    spend_on(budget_, is_floating(stored.type) ? Tensor::Kind::numbers : Tensor::Kind::integers,
             axes);
    return decode(stored.type, axes, bytes);
}

std::string StoredTensors::read_external(const StoredTensor &stored, int64_t byte_count) {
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
    return file.text(offset, byte_count);
}

Source StoredTensors::open(std::string_view location) {
    namespace files = std::filesystem;
    if (model_path_ == nullptr)
        refuse("its numbers are in the file ", in_quotes(location),
               ", which a model in memory cannot reach; load the model by its path");
    const auto fail_outside = [&] {
        fail(RNN_BAD_FILE, "its numbers are in ", in_quotes(location),
             ", which is not a file within the model's folder; a link may not leave it either");
    };
    const files::path relative = files::path(location).lexically_normal();
    if (location.empty() || location.find('\0') != std::string_view::npos ||
        relative.is_absolute() || *relative.begin() == "..")
        fail_outside();

    std::error_code error;
    const files::path folder =
        files::canonical(files::absolute(model_path_, error).parent_path(), error);
    const files::path path = error ? files::path() : files::canonical(folder / relative, error);
    if (error)
        fail(RNN_IO_ERROR, "cannot open ", in_quotes(location),
             ", which holds its numbers and belongs beside the model: ", error.message());
    if (*path.lexically_relative(folder).begin() == "..") fail_outside();
    Source file = file_source(path.c_str());
    if (external_files_.insert(path).second) budget_.allow_for_file(file.size);
    return file;
}

} // namespace rnnc::onnx
