#include "formats/safetensors.hpp"

#include "base/heap_sort.hpp"
#include "base/number_formats.hpp"
#include "base/sizes.hpp"
#include "model/stored_constants.hpp"

#include <algorithm>
#include <cfloat>

namespace rnnc {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

constexpr int64_t length_bytes = sizeof(uint64_t);

const char *dtype_of(graph::DataType type) {
    using enum graph::DataType;
    switch (type) {
    case bf16: return "BF16";
    case f16: return "F16";
    case boolean: return "BOOL";
    case u8: return "U8";
    case s8: return "I8";
    case u16: return "U16";
    case s16: return "I16";
    case s32: return "I32";
    case s64: return "I64";
    default: return "F32";
    }
}

void check_tensors_fill(const SafetensorsHeader &header, int64_t data_size) {
    std::vector<std::tuple<int64_t, int64_t, std::string_view>> extents;
    for (const auto &[name, tensor] : header.tensors) {
        if (tensor.offsets.size() != 2 || tensor.offsets[0] > tensor.offsets[1])
            fail(RNN_BAD_FILE, "tensor ", in_quotes(name), " has the impossible data_offsets ",
                 shape_text(tensor.offsets));
        extents.emplace_back(tensor.offsets[0], tensor.offsets[1], name);
    }
    heap_sort(extents);
    int64_t filled = 0;
    for (const auto &[first, last, name] : extents) {
        if (last > data_size)
            fail(RNN_BAD_FILE, "the file is cut off: tensor ", in_quotes(name), " ends ",
                 counted(last - data_size, "byte"), " past its end; copy or download it again");
        if (first != filled)
            fail(RNN_BAD_FILE, "the header is damaged: tensor ", in_quotes(name),
                 first < filled ? " overlaps another" : " follows a gap");
        filled = last;
    }
    if (filled != data_size)
        fail(RNN_BAD_FILE, "the file has ", counted(data_size - filled, "byte"),
             " after its last tensor; was it copied as text?");
}

// A piece at a time, so that the tensor is never in memory in two types.
template <class Stored, class Convert>
std::vector<float> read_elements(const Source &source, int64_t data_start, const std::string &name,
                                 const TensorEntry &tensor, Convert convert) {
    int64_t count = 1;
    for (const int64_t dimension : tensor.shape) count = checked_product(count, dimension);
    constexpr int64_t size = sizeof(Stored);
    const int64_t bytes = tensor.offsets[1] - tensor.offsets[0];
    if (bytes != count * size)
        fail(RNN_BAD_FILE, "tensor ", in_quotes(name), " has ", bytes, " bytes, but ", tensor.type,
             " ", shape_text(tensor.shape), " takes ", count * size);
    std::vector<float> values(count);
    const auto read = [&](int64_t first, std::span<Stored> into) {
        source.read(data_start + tensor.offsets[0] + first * size,
                    {reinterpret_cast<char *>(into.data()), into.size_bytes()});
    };
    if constexpr (std::is_same_v<Stored, float>) {
        read(0, values);
    } else {
        constexpr int64_t piece_count = 1 << 15;
        std::vector<Stored> piece;
        for (int64_t first = 0; first < count; first += piece_count) {
            piece.resize(std::min(piece_count, count - first));
            read(first, piece);
            std::ranges::transform(piece, values.begin() + first, convert);
        }
    }
    return values;
}

} // namespace

bool SafetensorsFile::recognises(std::string_view first_bytes) {
    // No header reaches 4 GiB, so the upper half of its length is zero.
    return first_bytes.size() > length_bytes &&
           first_bytes.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

SafetensorsFile::SafetensorsFile(Source source) : source_(std::move(source)) {
    int64_t header_size = 0;
    source_.read(0, {reinterpret_cast<char *>(&header_size), sizeof header_size});
    if (header_size > source_.size - length_bytes)
        fail(RNN_BAD_FILE, "the file is cut off: it has ", source_.size,
             " bytes, but its header alone takes ", header_size, "; copy or download it again");
    check_size("the header's size", header_size, 0, max_header_bytes);
    data_start_ = length_bytes + header_size;
    header_ = parse_header(source_.text(length_bytes, header_size));
    check_tensors_fill(header_, source_.size - data_start_);
}

const TensorEntry &SafetensorsFile::entry(const std::string &name) const {
    const auto found = header_.tensors.find(name);
    if (found == header_.tensors.end())
        fail(RNN_BAD_FILE, "tensor ", in_quotes(name), " is missing");
    return found->second;
}

const std::vector<int64_t> &SafetensorsFile::matrix_shape(const std::string &name) const {
    const std::vector<int64_t> &shape = entry(name).shape;
    if (shape.size() != 2 || shape[0] == 0 || shape[1] == 0)
        fail(RNN_BAD_FILE, "tensor ", in_quotes(name), " is ", shape_text(shape),
             "; expected a matrix");
    return shape;
}

std::vector<float> SafetensorsFile::read_floats(const std::string &name) const {
    const TensorEntry &tensor = entry(name);
    if (tensor.type == "F32")
        return read_elements<float>(source_, data_start_, name, tensor, std::identity());
    if (tensor.type == "F16" || tensor.type == "BF16")
        return read_elements<uint16_t>(source_, data_start_, name, tensor,
                                       tensor.type == "F16" ? widen_f16 : widen_bf16);
    if (tensor.type != "F64")
        fail(RNN_UNSUPPORTED, "tensor ", in_quotes(name), " has dtype ", in_quotes(tensor.type),
             "; expected F32, F16, BF16 or F64");
    return read_elements<double>(source_, data_start_, name, tensor, [&](double value) {
        if (std::isfinite(value) && std::abs(value) > FLT_MAX)
            fail(RNN_BAD_FILE, "tensor ", in_quotes(name), " holds ", value, ", too large for f32");
        return static_cast<float>(value);
    });
}

void SafetensorsFile::claim(const std::string &name, const std::vector<int64_t> &shape,
                            const std::string &user) {
    if (entry(name).shape != shape)
        fail(RNN_BAD_FILE, "tensor ", in_quotes(name), " is ", shape_text(entry(name).shape),
             "; expected ", shape_text(shape), " for ", user);
    read_.insert(name);
}

void SafetensorsFile::read_into(Model &model, int layer, int direction_index, Role role,
                                const std::string &name) {
    const Structure &structure = model.structure();
    claim(name, structure.layer(layer).weight_shape(role).dimensions(), structure.mention(layer));
    model.take_weights(layer, direction_index, role, Convention::pytorch, read_floats(name));
}

void SafetensorsFile::read_narrow_matrix(Model &model, int layer, int direction_index, Role role,
                                         const std::string &name) {
    const ElementType type = weight_type(model.precision());
    const char *dtype = dtype_of(graph::stored_type(model.precision()));
    if (entry(name).type != dtype)
        fail(RNN_BAD_FILE, "tensor ", in_quotes(name), " has dtype ", in_quotes(entry(name).type),
             "; expected ", dtype, ", that of the model's precision");
    if (!is_integer(type)) return read_into(model, layer, direction_index, role, name);

    const WeightShape shape = model.structure().layer(layer).weight_shape(role);
    claim(name, shape.dimensions(), model.structure().mention(layer));
    claim(name_of_scales(name), {shape.all_rows()}, model.structure().mention(layer));
    const std::vector<float> scales = read_floats(name_of_scales(name));
    const auto as_number = [](auto code) { return static_cast<float>(code); };
    std::vector<float> weights =
        type == ElementType::s8
            ? read_elements<int8_t>(source_, data_start_, name, entry(name), as_number)
            : read_elements<int16_t>(source_, data_start_, name, entry(name), as_number);
    for (const float scale : scales) checked_scale("a scale", scale);
    for (int64_t at = 0; at < std::ssize(weights); ++at) weights[at] /= scales[at / shape.columns];
    model.take_weights(layer, direction_index, role, Convention::pytorch, std::move(weights));
    if (model.precision() == Precision::static_int8)
        model.set_scales(layer, direction_index, role, Convention::pytorch, scales);
}

Source SafetensorsFile::claim_vector(const std::string &name, graph::DataType type) {
    const TensorEntry &tensor = entry(name);
    const int64_t bytes = tensor.offsets[1] - tensor.offsets[0];
    if (tensor.type != dtype_of(type) || tensor.shape.size() != 1 ||
        tensor.shape[0] * graph::stored_size(type) != bytes)
        fail(RNN_BAD_FILE, "tensor ", in_quotes(name), " is ", in_quotes(tensor.type), " ",
             shape_text(tensor.shape), " in ", counted(bytes, "byte"), "; expected a vector of ",
             dtype_of(type), " that fills them");
    read_.insert(name);
    return {bytes,
            [this, start = data_start_ + tensor.offsets[0]](int64_t offset, std::span<char> into) {
                source_.read(start + offset, into);
            }};
}

void write_safetensors(const char *path, std::vector<NamedTensor> tensors, Metadata metadata) {
    SafetensorsHeader header{{}, std::move(metadata)};
    // The widest types go first, so that every tensor is aligned.
    heap_sort(tensors, {}, [](const NamedTensor &tensor) {
        return std::pair(-graph::stored_size(tensor.type), std::string_view(tensor.name));
    });
    int64_t offset = 0;
    for (const NamedTensor &tensor : tensors) {
        const int64_t end = offset + std::ssize(tensor.elements);
        header.tensors[tensor.name] = {dtype_of(tensor.type), tensor.shape, {offset, end}};
        offset = end;
    }
    std::string text = print_header(header);
    text.resize(round_up(std::ssize(text), length_bytes), ' '); // aligns the data for other readers
    const int64_t header_size = std::ssize(text);
    check_size("the header's size, with the metadata,", header_size, 0, max_header_bytes);

    std::vector<std::span<const std::byte>> pieces{std::as_bytes(std::span(&header_size, 1)),
                                                   std::as_bytes(std::span(text))};
    for (const NamedTensor &tensor : tensors) pieces.push_back(tensor.elements);
    replace_file(path, pieces);
}

} // namespace rnnc
