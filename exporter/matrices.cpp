#include "exporter/matrices.hpp"

#include "base/number_formats.hpp"
#include "model/precision.hpp"

#include <cmath>

namespace rnnc::exporter {
namespace {

bool fits_int8(float code) { return code >= INT8_MIN && code <= INT8_MAX; }

// The weights of an int8 model are multiples of a scale already. A product may see only a part of
// a channel, which then lacks the largest code, and rounding that anew would change it.
std::optional<float> own_scale_of(std::span<const float> row) {
    const float largest = largest_magnitude(row);
    if (largest == 0) return 1.0F;
    const float tolerance = largest * 0x1p-22F;
    for (int most = -INT8_MIN; most > 0; --most) {
        const float scale = largest / static_cast<float>(most);
        if (std::ranges::all_of(row, [&](float weight) {
                const float code = std::round(weight / scale);
                return fits_int8(code) && std::abs(code * scale - weight) <= tolerance;
            }))
            return scale;
    }
    return std::nullopt;
}

template <class Packed, class Element>
std::string add_interleaved(SourceFile &file, std::span<const Element> rows, int64_t units,
                            int64_t depth, CType type) {
    constexpr int64_t panel = 4;
    std::vector<Packed> packed;
    packed.reserve(rows.size());
    for (int64_t row = 0; row * depth < std::ssize(rows);) {
        const int64_t count = units - row % units >= panel ? panel : 1;
        for (int64_t k = 0; k < depth; ++k)
            for (int64_t unit = row; unit < row + count; ++unit)
                packed.push_back(static_cast<Packed>(rows[unit * depth + k]));
        row += count;
    }
    return file.add_constant<Packed>(packed, type);
}

} // namespace

std::optional<ScaledRows> as_int8(std::span<const float> rows, int64_t depth) {
    // A shorter row saves little beside its scale, or too little to be worth an error.
    constexpr int64_t least_depth = 4;
    constexpr int64_t least_rounded_depth = 16;
    const float largest = largest_magnitude(rows);
    if (depth < least_depth || std::isnan(largest) || largest > largest_weight(Precision::int8))
        return std::nullopt;
    ScaledRows result;
    for (size_t start = 0; start < rows.size(); start += depth) {
        const std::span<const float> row = rows.subspan(start, depth);
        const std::optional<float> own = own_scale_of(row);
        if (!own && depth < least_rounded_depth) return std::nullopt;
        const float scale = own ? *own : 1 / scale_to_fill(ElementType::s8, row);
        result.scales.push_back(scale);
        for (const float weight : row)
            result.codes.push_back(
                static_cast<int8_t>(round_within(weight / scale, INT8_MIN, INT8_MAX)));
    }
    return result;
}

Matrices::Matrices(SourceFile &file, std::span<const float> rows, int64_t units, int64_t depth,
                   WeightFormat format)
    : units(units), depth(depth) {
    const std::optional<ScaledRows> scaled =
        format == WeightFormat::int8 ? as_int8(rows, depth) : std::nullopt;
    if (scaled) {
        helper = "multiply_scaled";
        weights =
            add_interleaved<int8_t, int8_t>(file, scaled->codes, units, depth, type = int8_type);
        scales = file.add_constant<float>(scaled->scales, float_type);
    } else if (format != WeightFormat::codes) {
        weights = add_interleaved<float>(file, rows, units, depth, type);
    } else if (std::ranges::all_of(rows, fits_int8)) {
        helper = "multiply_codes";
        weights = add_interleaved<int8_t>(file, rows, units, depth, type = int8_type);
    } else {
        helper = "multiply_wide_codes";
        weights = add_interleaved<int16_t>(file, rows, units, depth, type = int16_type);
    }
}

KernelCall Matrices::multiply(const Argument &sums, const Argument &start, const Argument &source,
                              const Argument &weights_at, const Argument &scales_at) const {
    KernelCall call{helper, {sums, start, source, weights_at}};
    if (!scales.empty()) call.arguments.push_back(scales_at);
    call.arguments.insert(call.arguments.end(), {concat(depth), concat(units)});
    return call;
}

} // namespace rnnc::exporter
