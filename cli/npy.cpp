#include "npy.hpp"

#include "failure.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <map>

namespace {

constexpr std::string_view signature = "\x93NUMPY";

template <class Stored>
Stored stored_at(const char *bytes, bool big_endian) {
    std::array<char, sizeof(Stored)> element{};
    std::copy_n(bytes, element.size(), element.begin());
    if (big_endian) std::ranges::reverse(element);
    return std::bit_cast<Stored>(element);
}

template <class Stored>
double decode(const char *bytes, bool big_endian) {
    return static_cast<double>(stored_at<Stored>(bytes, big_endian));
}

double decode_half(const char *bytes, bool big_endian) {
    const auto bits = static_cast<int>(decode<uint16_t>(bytes, big_endian));
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    double size =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
    return bits >> 15 != 0 ? -size : size;
}

using Decoder = double (*)(const char *, bool);

Decoder decoder_for(std::string_view type) {
    static const std::map<std::string_view, Decoder> decoders{
        {"f2", decode_half},      {"f4", decode<float>},    {"f8", decode<double>},
        {"i1", decode<int8_t>},   {"i2", decode<int16_t>},  {"i4", decode<int32_t>},
        {"i8", decode<int64_t>},  {"u1", decode<uint8_t>},  {"u2", decode<uint16_t>},
        {"u4", decode<uint32_t>}, {"u8", decode<uint64_t>}, {"b1", decode<uint8_t>}};
    const auto found = decoders.find(type.substr(type.empty() ? 0 : 1));
    if (found == decoders.end())
        fail("its dtype is not a plain float or integer; save array.astype(numpy.float32)");
    return found->second;
}

// The header is a Python dict. Returns what follows the key, between two marks.
std::string_view field(std::string_view header, std::string_view key, char opening, char closing) {
    const size_t first = header.find(opening, header.find(':', header.find(key)));
    const size_t last = header.find(closing, first + 1);
    if (first == std::string_view::npos || last == std::string_view::npos)
        fail("its .npy header is damaged: it has no ", key);
    return header.substr(first + 1, last - first - 1);
}

std::vector<int64_t> parse_shape(std::string_view text) {
    std::vector<int64_t> shape;
    for (size_t at = 0; (at = text.find_first_not_of(", L", at)) != std::string_view::npos;) {
        const auto [end, error] = std::from_chars(&text[at], text.end(), shape.emplace_back());
        if (error != std::errc() || shape.back() < 0 || shape.size() > 32)
            fail("its .npy header has an impossible shape");
        at = end - text.begin();
    }
    return shape;
}

// Where the element with this index in C order lies in Fortran's.
size_t fortran_index(size_t index, const std::vector<int64_t> &shape) {
    size_t stored = 0;
    for (auto size = shape.rbegin(); size != shape.rend(); index /= *size++)
        stored = stored * *size + index % *size;
    return stored;
}

} // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(signature); }

std::optional<int64_t> as_whole(double number) {
    if (number != std::trunc(number) || std::abs(number) >= 0x1p63) return std::nullopt;
    return static_cast<int64_t>(number);
}

NpyView::NpyView(std::string_view bytes) {
    if (bytes.starts_with("RIFF"))
        fail("it is audio, which only `rnn run` reads, as its one input");
    if (bytes.starts_with("PK\3\4"))
        fail("it is a zip archive; .npz is read only for ports, and not from a pipe");
    if (!is_npy(bytes)) fail("it is not an .npy file; write one with numpy.save");
    const auto take = [&](size_t count) {
        if (count > bytes.size()) fail("the .npy file is cut off");
        const std::string_view taken = bytes.substr(0, count);
        bytes.remove_prefix(count);
        return taken;
    };
    const bool first_version = take(signature.size() + 2)[signature.size()] == 1;
    const std::string_view header =
        take(static_cast<size_t>(first_version ? decode<uint16_t>(&take(2)[0], false)
                                               : decode<uint32_t>(&take(4)[0], false)));
    const std::string_view type = field(header, "descr", '\'', '\'');
    decode_ = decoder_for(type);
    element_bytes_ = type.back() - '0';
    big_endian_ = type[0] == '>';
    fortran_order_ = header.find("True") != std::string_view::npos;
    shape = parse_shape(field(header, "shape", '(', ')'));

    size_t size = element_bytes_;
    for (const int64_t dimension : shape)
        if (__builtin_mul_overflow(size, dimension, &size))
            fail("its .npy header has an impossible shape");
    data_ = take(size);
    if (!bytes.empty()) fail("the .npy file has ", bytes.size(), " bytes after its array");
}

const char *NpyView::element(int64_t index) const {
    return &data_[(fortran_order_ ? fortran_index(index, shape) : index) * element_bytes_];
}

double NpyView::operator[](int64_t index) const { return decode_(element(index), big_endian_); }

std::optional<int64_t> NpyView::whole_at(int64_t index) const {
    const bool is_signed = decode_ == decode<int64_t>;
    if (!is_signed && decode_ != decode<uint64_t>) return as_whole((*this)[index]);
    const auto number = stored_at<int64_t>(element(index), big_endian_);
    return is_signed || number >= 0 ? std::optional(number) : std::nullopt;
}

std::string npy_header(std::string_view type, std::span<const int64_t> shape) {
    std::string header = rnnc::concat("{'descr': '", type, "', 'fortran_order': False, 'shape': (");
    for (const int64_t size : shape) header += std::to_string(size) + ",";
    header += ")}";
    // With the signature, the version, the length and a line end, it fills a multiple of 64 bytes.
    header.resize((header.size() + 11 + 63) / 64 * 64 - 11, ' ');
    header += '\n';
    const std::string version_and_length{1, 0, static_cast<char>(header.size() % 256),
                                         static_cast<char>(header.size() / 256)};
    return rnnc::concat(signature, version_and_length, header);
}
