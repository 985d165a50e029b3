#include "exporter/helpers.hpp"

#include <map>

namespace rnnc::exporter {
namespace {

// Each paragraph is a helper. Its name stands before the first parenthesis of its definition.
constexpr std::string_view plain_helpers = R"c(
static inline float times_plus(float a, float b, float c) {
#if defined FP_FAST_FMAF || defined __FP_FAST_FMAF
    return fmaf(a, b, c);
#else
    return a * b + c;
#endif
}

static inline float quotient(float a, float b) { return a / b; }

static inline float at_most(float bound, float x) { return bound < x ? bound : x; }

static inline float at_least(float bound, float x) { return bound > x ? bound : x; }

static inline float as_float(uint32_t bits) {
    const union { uint32_t bits; float number; } both = {bits};
    return both.number;
}

static inline uint32_t as_uint(float number) {
    const union { float number; uint32_t bits; } both = {number};
    return both.bits;
}

static inline float smaller(float a, float b) { return a < b || isnan(a) ? a : b; }

static inline float larger(float a, float b) { return a > b || isnan(a) ? a : b; }

static inline int64_t smaller_integer(int64_t a, int64_t b) { return a < b ? a : b; }

static inline int64_t larger_integer(int64_t a, int64_t b) { return a > b ? a : b; }

static inline int64_t wrapping_sum(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t wrapping_product(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static int64_t floored_remainder(int64_t a, int64_t b) {
    const int64_t rest = b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t integer_power(int64_t base, int64_t exponent) {
    int64_t result = 1;
    if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 != 0 ? base : 1) : 0;
    for (; exponent != 0; exponent /= 2, base = wrapping_product(base, base))
        if (exponent % 2 != 0) result = wrapping_product(result, base);
    return result;
}

/* From the bits, since a 32-bit processor's own conversion goes through doubles. */
static int64_t truncated(float x) {
    int64_t magnitude;
    if (fabsf(x) < 0x1p31f) return (int32_t)x;
    if (!(fabsf(x) < 0x1p63f)) return x > 0 ? INT64_MAX : INT64_MIN;
    magnitude = (int64_t)((as_uint(x) & 0x7FFFFF) | 0x800000) << ((as_uint(x) >> 23 & 255) - 150);
    return x < 0 ? -magnitude : magnitude;
}

static float round_to_bf16(float x) {
    const uint32_t bits = as_uint(x);
    return isnan(x) ? x : as_float((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000);
}

static float round_to_f16(float x) {
    const uint32_t bits = as_uint(x);
    const float raised = fabsf(x) + 0.5f; /* the last bit of 0.5 is worth the least f16 */
    if (isnan(x)) return x;
    if (fabsf(x) >= 65520) return copysignf(INFINITY, x);
    if (fabsf(x) < 0x1p-14f) return copysignf(raised - 0.5f, x);
    return as_float((bits + 0xFFF + (bits >> 13 & 1)) & 0xFFFFE000);
}

static void fill_numbers(float *numbers, int32_t count, float value) {
    for (int32_t at = 0; at < count; ++at) numbers[at] = value;
}

static void fill_integers(int64_t *integers, int32_t count, int64_t value) {
    for (int32_t at = 0; at < count; ++at) integers[at] = value;
}

static void widen_codes(float *numbers, const int8_t *codes, float scale, int32_t count) {
    for (int32_t at = 0; at < count; ++at) numbers[at] = (float)codes[at] * scale;
}

/* A total is two floats, of which the second keeps what the first has lost to rounding. */
static inline void add_to_total(float total[2], float x) {
    const float sum = total[0] + x;
    const float taken = sum - total[0];
    const float lost = (total[0] - (sum - taken)) + (x - taken) + total[1];
    const int is_finite = isfinite(lost);
    total[0] = is_finite ? sum + lost : sum;
    total[1] = is_finite ? lost - (total[0] - sum) : 0;
}

static float largest_in(const float *row, int32_t count) {
    float largest = row[0];
    for (int32_t at = 1; at < count; ++at) largest = larger(largest, row[at]);
    return largest;
}

static void take_softmax(float *row, int32_t count) {
    const float largest = largest_in(row, count);
    float total[2] = {0, 0};
    for (int32_t at = 0; at < count; ++at) add_to_total(total, row[at] = expf(row[at] - largest));
    for (int32_t at = 0; at < count; ++at) row[at] /= total[0];
}

static void take_log_softmax(float *row, int32_t count) {
    const float largest = largest_in(row, count);
    float total[2] = {0, 0};
    float logarithm;
    for (int32_t at = 0; at < count; ++at) add_to_total(total, expf(row[at] - largest));
    logarithm = logf(total[0]);
    for (int32_t at = 0; at < count; ++at) row[at] = row[at] - largest - logarithm;
}

/* The mean is taken off twice, and the rest is shrunk, so that no large number spoils a row. */
static void standardize(float *to, const float *from, int32_t count, float epsilon) {
    float largest = 1;
    float squares[2] = {0, 0};
    float shrink, scale;
    for (int turn = 0; turn < 2; ++turn, from = to) {
        float mean[2] = {0, 0};
        for (int32_t at = 0; at < count; ++at) add_to_total(mean, from[at] / (float)count);
        for (int32_t at = 0; at < count; ++at) to[at] = from[at] - mean[0];
    }
    for (int32_t at = 0; at < count; ++at) largest = at_least(largest, fabsf(to[at]));
    shrink = 1 / largest;
    for (int32_t at = 0; at < count; ++at) add_to_total(squares, to[at] * shrink * (to[at] * shrink));
    scale = shrink / sqrtf(squares[0] / (float)count + epsilon * shrink * shrink);
    for (int32_t at = 0; at < count; ++at) to[at] *= scale;
}

/* A ring holds a tensor's last steps, with the oldest at *position. This puts `gap` of them in
   `tensor` for each earlier tap of a window. The `count` steps after those then join the ring. */
static void exchange_past(void *tensor, void *ring, int32_t *position, size_t step_bytes,
                          int32_t taps, int32_t dilation, int32_t gap, int32_t count) {
    const int32_t past = (taps - 1) * dilation;
    const int32_t kept = count < past ? count : past;
    char *steps = tensor;
    char *const held = ring;
    int32_t straight;
    for (int32_t tap = 0; tap < taps - 1; ++tap, steps += gap * step_bytes) {
        const int32_t place = (*position + tap * dilation) % past;
        straight = gap < past - place ? gap : past - place;
        memcpy(steps, held + place * step_bytes, straight * step_bytes);
        memcpy(steps + straight * step_bytes, held, (gap - straight) * step_bytes);
    }
    steps += (count - kept) * step_bytes;
    straight = kept < past - *position ? kept : past - *position;
    memcpy(held + *position * step_bytes, steps, straight * step_bytes);
    memcpy(held, steps + straight * step_bytes, (kept - straight) * step_bytes);
    *position = (*position + kept) % past;
}

static int32_t taps_before(int64_t distance, int32_t taps, int32_t dilation) {
    if (distance > (taps - 1) * dilation) return taps;
    return distance <= 0 ? 0 : ((int32_t)distance + dilation - 1) / dilation;
}

/* For each row and window, how many taps fall within a stream that has had `begun` steps and has
   `left` to come. */
static void count_taps(float *gauge, int32_t rows, int32_t windows, int64_t begun, int64_t left,
                       int32_t taps, int32_t dilation, int32_t stride) {
    for (int32_t at = 0; at < rows * windows; ++at) {
        const int32_t step = at % windows * stride;
        const int32_t within =
            taps_before(left - step, taps, dilation) - taps_before(-begun - step, taps, dilation);
        gauge[at] = within > 0 ? (float)within : 0;
    }
}
)c";

constexpr std::string_view product_template =
    R"c(/* sums = start + source x weights, where no start stands for zeros. The weights of four units are
   interleaved, and those of the units that are left over follow one by one. */
NOT_INLINED static void $name(float *sums, const float *start, const float *source,
        const $weight *weights, $scales_parameterint32_t depth, int32_t units) {
    const int32_t in_fours = units - units % 4;
    for (int32_t unit = 0; unit < in_fours; unit += 4) {
        $sum a = 0, b = 0, c = 0, d = 0;
        for (int32_t k = 0; k < depth; ++k, weights += 4) {
            const $sum x = ($sum)source[k];
            a = $add(x, weights[0], a);
            b = $add(x, weights[1], b);
            c = $add(x, weights[2], c);
            d = $add(x, weights[3], d);
        }
        {
            const $sum four[4] = {a, b, c, d};
            for (int32_t at = unit; at < unit + 4; ++at)
                sums[at] = (start ? start[at] : 0) + (float)four[at - unit]$times_scale;
        }
    }
    for (int32_t at = in_fours; at < units; ++at) {
        $sum a = 0;
        for (int32_t k = 0; k < depth; ++k) a = $add(($sum)source[k], *weights++, a);
        sums[at] = (start ? start[at] : 0) + (float)a$times_scale;
    }
})c";

constexpr std::string_view integer_times_plus =
    "static inline int32_t exact_times_plus(int32_t a, int32_t b, int32_t c) { return a * b + c; }";

Helper product_helper(const std::string &name, const char *weight, bool is_exact, bool has_scales) {
    const std::map<std::string_view, std::string> replacements{
        {"$name", name},
        {"$weight", weight},
        {"$sum", is_exact ? "int32_t" : "float"},
        {"$add", is_exact ? "exact_times_plus" : "times_plus"},
        {"$scales_parameter", has_scales ? "const float *scales, " : ""},
        {"$times_scale", has_scales ? " * scales[at]" : ""}};
    std::string text(product_template);
    for (const auto &[mark, replacement] : replacements)
        for (size_t at = text.find(mark); at != std::string::npos; at = text.find(mark, at))
            text.replace(at, mark.size(), replacement);
    return {name, text};
}

Helper named_helper(std::string_view text) {
    const size_t end = text.find('(', text.find("static "));
    const size_t start = text.rfind(' ', end) + 1;
    return {std::string(text.substr(start, end - start)), std::string(text)};
}

} // namespace

std::vector<Helper> all_helpers() {
    std::vector<Helper> helpers;
    for (size_t start = 1; start < plain_helpers.size();) {
        const size_t end = std::min(plain_helpers.find("\n\n", start), plain_helpers.size() - 1);
        helpers.push_back(named_helper(plain_helpers.substr(start, end - start)));
        start = end + 2;
    }
    helpers.push_back(named_helper(integer_times_plus));
    helpers.push_back(product_helper("multiply_floats", "float", false, false));
    helpers.push_back(product_helper("multiply_scaled", "int8_t", false, true));
    helpers.push_back(product_helper("multiply_codes", "int8_t", true, false));
    helpers.push_back(product_helper("multiply_wide_codes", "int16_t", true, false));
    return helpers;
}

} // namespace rnnc::exporter
