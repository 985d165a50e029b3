#include "graph/fourier.hpp"

#include "base/sort_few.hpp"
#include "graph/lowering.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>

namespace rnnc::graph {
namespace {

using Complex = std::complex<double>;

// A pass of a larger radix multiplies more than two smaller ones with the rotation between them.
constexpr int64_t largest_radix = 32;
// Up to here a prime's own matrix is cheaper than Bluestein's two transforms of twice the length.
constexpr int64_t largest_prime_radix = 127;

// exp(2 pi i turns / whole). It is exact on the axes, so a real signal's first bin is real.
Complex root_of_unity(int64_t turns, int64_t whole) {
    turns = (turns % whole + whole) % whole;
    const double angle =
        std::numbers::pi / 2 * static_cast<double>(4 * turns % whole) / static_cast<double>(whole);
    Complex root(std::cos(angle), std::sin(angle));
    for (int64_t quarter = 0; quarter < 4 * turns / whole; ++quarter)
        root = {-root.imag(), root.real()};
    return root;
}

// As few as there can be of nearly equal ones, the largest first. Empty if a prime is too large.
Shape radices_of(int64_t length) {
    Shape primes;
    for (int64_t prime = 2; prime <= largest_prime_radix; ++prime)
        for (; length % prime == 0; length /= prime) primes.insert(primes.begin(), prime);
    if (length != 1) return {};
    for (size_t count = 1;; ++count) {
        Shape radices(count, 1);
        bool fits = true;
        for (const int64_t prime : primes) {
            int64_t &least = *std::ranges::min_element(radices);
            fits = fits && (least == 1 || least * prime <= largest_radix);
            least *= prime;
        }
        sort_few(radices, std::negate());
        if (fits) return radices;
    }
}

// The last `count` axes give way to these.
Shape with_last_axes(Shape shape, size_t count, const Shape &others) {
    shape.resize(shape.size() - count);
    shape.insert(shape.end(), others.begin(), others.end());
    return shape;
}

// In double, for a table. The length is a power of two.
void transform_in_place(std::vector<Complex> &values) {
    const int64_t length = std::ssize(values);
    std::vector<Complex> roots(length / 2);
    for (int64_t at = 0; at < length / 2; ++at) roots[at] = root_of_unity(-at, length);
    for (int64_t half = length / 2; half >= 1; half /= 2) {
        const int64_t step = length / (2 * half);
        for (int64_t start = 0; start < length; start += 2 * half) {
            for (int64_t at = 0; at < half; ++at) {
                const Complex difference = values[start + at] - values[start + at + half];
                values[start + at] += values[start + at + half];
                values[start + at + half] = difference * roots[at * step];
            }
        }
    }
    for (int64_t at = 1, mirrored = 0; at < length; ++at) {
        for (int64_t bit = length / 2; ((mirrored ^= bit) & bit) == 0;) bit /= 2;
        if (at < mirrored) std::swap(values[at], values[mirrored]);
    }
}

class TransformWriter {
public:
    // The tables are those of an earlier transform of the same sizes, or are added to these.
    TransformWriter(Builder &builder, Values &tables, size_t first_table)
        : builder_(builder), tables_(tables), next_table_(first_table) {}

    // Each pass turns the slowest digit of a sample's index into the next digit of a result's. The
    // data are [..., parts, samples left, results so far], with the latest digit the fastest.
    Value by_passes(const Value &planes, const Transform &transform, const Shape &radices) {
        const size_t parts_axis = planes.rank() - 2;
        int64_t left = transform.length;
        Shape after(planes.rank());
        after.back() = round_up(planes.shape.back(), left / radices[0]) - planes.shape.back();
        Value data = builder_.padded(planes, Shape(planes.rank()), after, scalar(0),
                                     in_order(planes.rank()));
        data = data.with_new_axis(data.rank());
        for (size_t index = 0; index + 1 < radices.size(); ++index) {
            const int64_t radix = radices[index];
            const Value sums = pass(data, left / radix, {radix, radix, 2, false}, transform);
            const Value twiddles = rotations(left, [&](int64_t at) {
                return root_of_unity(sign_of(transform) * (at / radix) * (at % radix), left);
            });
            left /= radix;
            data = builder_.dense(
                rotated(sums.with_axis_last(parts_axis + 2).with_last_axis_at(parts_axis),
                        builder_.reshaped(twiddles, {3, left, 1, radix})));
            data = builder_.reshaped(
                data, with_last_axes(data.shape, 2, {sums.shape[parts_axis + 1] * radix}));
        }
        const int64_t done = transform.length / left;
        const int64_t kept = divide_up(transform.kept, done);
        data = pass(data, 1, {left, kept, transform.kept_parts, transform.is_inverse}, transform);

        // The first digit is the fastest in a result's index.
        Shape digits = radices;
        digits.back() = transform.kept_parts;
        digits.push_back(kept);
        data = builder_.reshaped(data, with_last_axes(data.shape, 4, digits));
        data = data.with_axis_last(data.rank() - 2);
        Axes axes = in_order(data.rank());
        std::reverse(axes.end() - std::ssize(digits), axes.end() - 1);
        const Shape shape = with_last_axes(planes.shape, 2, {kept * done, transform.kept_parts});
        return builder_.reshaped(data.transposed(axes), shape)
            .sliced(parts_axis, 0, transform.kept);
    }

    // Since 2 n k = n^2 + k^2 - (k - n)^2, the transform is a convolution with a chirp, between
    // two products with the opposite one.
    Value by_convolution(const Value &planes, const Transform &transform, int64_t length) {
        const int64_t samples = planes.shape.back();
        const auto chirp = [&](int64_t at) {
            return root_of_unity(sign_of(transform) * at * at, 2 * transform.length);
        };
        const Shape radices = radices_of(length);
        const size_t parts_axis = planes.rank() - 2;
        const Value chirps = rotations(std::max(samples, transform.kept), chirp);
        Value data = by_passes(rotated(planes, chirps.sliced(1, 0, samples)),
                               {length, length, 2, false}, radices);

        std::vector<Complex> filter;
        const double scale = transform.is_inverse ? 1 / static_cast<double>(transform.length) : 1;
        const Value response = rotations(length, [&](int64_t bin) {
            if (filter.empty()) {
                filter.resize(length);
                for (int64_t at = 1 - samples; at < transform.kept; ++at)
                    filter[(at + length) % length] = std::conj(chirp(at)) * scale;
                transform_in_place(filter);
            }
            return filter[bin];
        });
        data = by_passes(rotated(data.with_axis_last(parts_axis), response),
                         {length, transform.kept, 2, true}, radices);
        return rotated(data.with_axis_last(parts_axis), chirps.sliced(1, 0, transform.kept))
            .sliced(parts_axis, 0, transform.kept_parts)
            .with_axis_last(parts_axis);
    }

private:
    static int64_t sign_of(const Transform &transform) { return transform.is_inverse ? 1 : -1; }

    Value table(const Shape &shape, const std::function<void(float *)> &fill) {
        if (next_table_ == tables_.size()) {
            const Value made = builder_.allocate(DataType::f32, shape, {}, true);
            made.view().block->stays_f32 = true;
            fill(made.view().start<float>());
            tables_.push_back(made);
        }
        return tables_[next_table_++];
    }

    // [3, count]: the negated imaginary parts of some factors, those parts, and the real ones.
    Value rotations(int64_t count, const std::function<Complex(int64_t)> &factor) {
        return table({3, count}, [&](float *numbers) {
            for (int64_t at = 0; at < count; ++at) {
                const Complex value = factor(at);
                numbers[at] = static_cast<float>(-value.imag());
                numbers[count + at] = static_cast<float>(value.imag());
                numbers[2 * count + at] = static_cast<float>(value.real());
            }
        });
    }

    // The complex product with such factors, whose first axis meets the parts.
    Value rotated(const Value &planes, const Value &factors) {
        const size_t parts_axis = planes.rank() - factors.rank();
        const Value data = builder_.stored(planes);
        if (data.shape[parts_axis] == 1)
            return arithmetic(builder_, Map::Function::multiply, data, factors.sliced(0, 2, 2, -1));
        return builder_.combine(
            DataType::f32,
            {data, factors.picked(0, 2), data.reversed(parts_axis), factors.sliced(0, 0, 2)},
            [](std::span<const Expr> x) { return x[0] * x[1] + x[2] * x[3]; });
    }

    // From [..., parts, digit x rest, done] to [..., rest, done, own parts, own results].
    // `own` is the transform of one digit. It has the sign of the whole, and its divisor if
    // inverse.
    Value pass(const Value &data, int64_t rest, const Transform &own, const Transform &whole) {
        const int64_t radix = own.length;
        const size_t parts_axis = data.rank() - 3;
        const int64_t parts = data.shape[parts_axis];
        const int64_t digits = data.shape[parts_axis + 1] / rest;
        const double scale = own.is_inverse ? 1 / static_cast<double>(whole.length) : 1;
        const Value matrix = table({own.kept_parts, own.kept, parts * digits}, [&](float *numbers) {
            for (int64_t row = 0; row < own.kept_parts * own.kept; ++row) {
                for (int64_t column = 0; column < parts * digits; ++column) {
                    // An imaginary part is read a quarter of a turn on, and written one back.
                    const int64_t quarters = column / digits - row / own.kept;
                    const int64_t turns = sign_of(whole) * (row % own.kept) * (column % digits);
                    *numbers++ = static_cast<float>(
                        root_of_unity(4 * turns + quarters * radix, 4 * radix).real() * scale);
                }
            }
        });
        const Shape shape =
            with_last_axes(data.shape, 3, {parts * digits, rest, data.shape.back(), 1, 1});
        const Value source = builder_.reshaped(builder_.stored(data), shape);
        return builder_.dense(builder_.contract(source.with_axis_last(parts_axis), matrix, 1));
    }

    Builder &builder_;
    Values &tables_;
    size_t next_table_;
};

} // namespace

Value transformed(Call &call, const Value &planes, const Transform &transform) {
    const Shape shape = with_last_axes(planes.shape, 2, {transform.kept, transform.kept_parts});
    if (count_of(shape) == 0 || planes.count() == 0)
        return scalar(0, planes.type).broadcast_to(shape);
    const int64_t samples = planes.shape.back();
    const Shape radices = radices_of(transform.length);
    const int64_t length =
        radices.empty()
            ? static_cast<int64_t>(std::bit_ceil<uint64_t>(samples + transform.kept - 1))
            : transform.length;
    count_of(with_last_axes(planes.shape, 2, {2, length}));

    // The sizes may follow from an input's shape, so the first of what is kept says which they
    // were.
    const Shape sizes{transform.length, transform.kept, samples, planes.shape[planes.rank() - 2]};
    Values &kept = call.lowering.plan.prepared[&call.node];
    if (kept.size() == 0 || !std::ranges::equal(kept[0].view().block->elements<int64_t>(), sizes))
        kept = {integer_constant(sizes)};
    TransformWriter writer(call.builder, kept, 1);
    Value result = radices.empty() ? writer.by_convolution(planes, transform, length)
                                   : writer.by_passes(planes, transform, radices);
    result.type = planes.type;
    return result;
}

} // namespace rnnc::graph
