// The instructions of program.hpp in plain code.
#include "base/number_formats.hpp"
#include "base/transpose.hpp"
#include "graph/program.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

namespace rnnc::graph {
namespace {

using Function = Map::Function;

int64_t wrapping(uint64_t bits) { return static_cast<int64_t>(bits); }
int64_t sum_of(int64_t a, int64_t b) { return wrapping(uint64_t(a) + uint64_t(b)); }
int64_t product_of(int64_t a, int64_t b) { return wrapping(uint64_t(a) * uint64_t(b)); }
double sum_of(double a, double b) { return a + b; }
double product_of(double a, double b) { return a * b; }
// These two pass on a NaN.
template <class Number>
Number smaller(Number a, Number b) {
    return a < b || a != a ? a : b; // NOLINT(misc-redundant-expression)
}
template <class Number>
Number larger(Number a, Number b) {
    return a > b || a != a ? a : b; // NOLINT(misc-redundant-expression)
}

int64_t truncated(float value) {
    return std::abs(value) < 0x1p63F ? static_cast<int64_t>(value)
           : value > 0               ? INT64_MAX
                                     : INT64_MIN;
}

int64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 != 0 ? base : 1) : 0;
    int64_t result = 1;
    for (; exponent != 0; exponent /= 2, base = product_of(base, base))
        if (exponent % 2 != 0) result = product_of(result, base);
    return result;
}

int64_t apply(Function function, int64_t a, int64_t b) {
    const bool divides = function >= Function::divide && function <= Function::truncated_remainder;
    if (divides && b == 0) fail(RNN_INVALID_ARGUMENT, "it divides the integer ", a, " by 0");
    const int64_t remainder = divides && b != -1 ? a % b : 0;
    switch (function) {
    case Function::add: return sum_of(a, b);
    case Function::subtract: return sum_of(a, product_of(b, -1));
    case Function::multiply: return product_of(a, b);
    case Function::divide: return b == -1 ? product_of(a, b) : a / b;
    case Function::floored_remainder:
        return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
    case Function::truncated_remainder: return remainder;
    case Function::power: return integer_power(a, b);
    case Function::minimum: return std::min(a, b);
    case Function::maximum: return std::max(a, b);
    case Function::less: return a < b ? 1 : 0;
    case Function::equal: return a == b ? 1 : 0;
    case Function::checked_index:
        if (a < -b || a >= b)
            fail(RNN_INVALID_ARGUMENT, "the index ", a, " is outside an axis of size ", b);
        return a < 0 ? a + b : a;
    case Function::checked_length:
        if (a < 0 || a > b)
            fail(RNN_INVALID_ARGUMENT, "a row's length is ", a, "; expected 0 to ", b);
        return a;
    case Function::wrap_unsigned: return a & ((int64_t{1} << b) - 1);
    case Function::wrap_signed: return wrapping(uint64_t(a) << (64 - b)) >> (64 - b);
    default: return a;
    }
}

float apply(Function function, float a, float b) {
    switch (function) {
    case Function::truncated_remainder: return std::fmod(a, b);
    case Function::power: return std::pow(a, b);
    case Function::logarithm: return std::log(a);
    case Function::sine: return std::sin(a);
    case Function::cosine: return std::cos(a);
    case Function::round_to_f16: return widen_f16(narrow_to_f16(a));
    case Function::round_to_bf16: return widen_bf16(narrow_to_bf16(a));
    default: return a;
    }
}

template <class From, class To, class Compute>
void map_each(const Map &map, const Shape &shape, Compute compute) {
    const int64_t count = shape.back();
    const std::array steps{map.first.strides.back(), map.second.strides.back(),
                           map.output.strides.back()};
    for_each_index<3>(
        shape, shape.size() - 1,
        {map.first.strides.data(), map.second.strides.data(), map.output.strides.data()},
        [&](const auto &offsets) {
            const From *first = map.first.start<From>() + offsets[0];
            const From *second = map.second.start<From>() + offsets[1];
            To *output = map.output.start<To>() + offsets[2];
            for (int64_t at = 0; at < count; ++at)
                output[at * steps[2]] = compute(first[at * steps[0]], second[at * steps[1]]);
        });
}

// Two axes at a time, where the second last is the one along which the source is dense.
void copy_numbers(const Map &map, const Shape &shape) {
    const size_t rank = shape.size();
    const Shape &from = map.first.strides;
    const Shape &to = map.output.strides;
    const int64_t rows = rank > 1 ? shape[rank - 2] : 1;
    const int64_t columns = shape.back();
    const int64_t from_row = rank > 1 ? from[rank - 2] : 0;
    const int64_t to_row = rank > 1 ? to[rank - 2] : 0;
    const bool turns = from_row == 1 && from.back() != 1;
    if (to.back() != 1 || (!turns && from.back() != 1 && from.back() != 0))
        return map_each<float, float>(map, shape, [](float value, float) { return value; });
    for_each_index<2>(
        shape, std::max<size_t>(rank, 2) - 2, {from.data(), to.data()}, [&](const auto &offsets) {
            const float *source = map.first.start<float>() + offsets[0];
            float *target = map.output.start<float>() + offsets[1];
            if (turns) return transpose(source, from.back(), columns, rows, target, to_row);
            if (from.back() == 1 && columns <= longest_short_row)
                return copy_rows(source, from_row, rows, columns, target, to_row);
            for (int64_t row = 0; row < rows; ++row, source += from_row, target += to_row)
                from.back() == 1 ? std::copy_n(source, columns, target)
                                 : std::fill_n(target, columns, *source);
        });
}

void run(const Map &map, const Shape &shape) {
    const bool reads_integers = map.first.block->holds_integers;
    const auto by_function = [function = map.function](auto a, auto b) {
        return apply(function, a, b);
    };
    if (map.output.block->holds_integers)
        return reads_integers ? map_each<int64_t, int64_t>(map, shape, by_function)
                              : map_each<float, int64_t>(
                                    map, shape, [](float a, float) { return truncated(a); });
    if (reads_integers)
        return map_each<int64_t, float>(map, shape,
                                        [](int64_t a, int64_t) { return static_cast<float>(a); });
    map.function == Function::copy ? copy_numbers(map, shape)
                                   : map_each<float, float>(map, shape, by_function);
}

constexpr int64_t fold_lanes = 8;

template <class Element, class Total, class Join>
Total fold_row(const Element *row, int64_t length, int64_t step, Total total, Join join) {
    int64_t at = 0;
    if (step == 1 && length >= 2 * fold_lanes) {
        std::array<Total, fold_lanes> totals{};
        totals.fill(total);
        for (; at + fold_lanes <= length; at += fold_lanes)
            for (int64_t lane = 0; lane < fold_lanes; ++lane)
                totals[lane] = join(totals[lane], Total(row[at + lane]));
        total = std::accumulate(totals.begin(), totals.end(), total, join);
    }
    for (; at < length; ++at) total = join(total, Total(row[at * step]));
    return total;
}

// Several totals at once, so that the compiler may use vectors: those of neighbouring outputs if
// the input is dense across them, and otherwise parts of one.
template <class Element, class Total, class Join>
void fold(const Reduce &reduce, const Shape &shape, Total start, Join join) {
    constexpr int64_t lanes = fold_lanes;
    const int64_t across = reduce.input.strides.back();
    const int64_t length = reduce.length;
    const int64_t step = reduce.step;
    for_each_index<2>(
        shape, shape.size() - 1, {reduce.input.strides.data(), reduce.output.strides.data()},
        [&](const auto &offsets) {
            const Element *input = reduce.input.start<Element>() + offsets[0];
            const auto put = [&](int64_t at, Total total) {
                reduce.output.start<Element>()[offsets[1] + at * reduce.output.strides.back()] =
                    static_cast<Element>(total);
            };
            std::array<Total, lanes> totals{};
            int64_t done = 0;
            for (; across == 1 && done + lanes <= shape.back(); done += lanes) {
                totals.fill(start);
                for (int64_t at = 0; at < length; ++at)
                    for (int64_t lane = 0; lane < lanes; ++lane)
                        totals[lane] = join(totals[lane], Total(input[at * step + done + lane]));
                for (int64_t lane = 0; lane < lanes; ++lane) put(done + lane, totals[lane]);
            }
            for (; done < shape.back(); ++done)
                put(done, fold_row(input + done * across, length, step, start, join));
        });
}

// A NaN comes before any number, whichever way they are ordered.
template <class Element>
void order(const Reduce &reduce, const Element *row, int64_t *indices) {
    const auto precedes = [&](int64_t left, int64_t right) {
        const Element a = row[left * reduce.step];
        const Element b = row[right * reduce.step];
        if (a < b || b < a) return (a < b) == (reduce.kind == Reduce::Kind::smallest_first);
        return std::isnan(a) != std::isnan(b) ? std::isnan(a) : left < right;
    };
    if (reduce.kept == 1) {
        *indices = 0;
        for (int64_t at = 1; at < reduce.length; ++at)
            if (precedes(at, *indices)) *indices = at;
        return;
    }
    std::iota(indices, indices + reduce.length, 0);
    std::partial_sort(indices, indices + reduce.kept, indices + reduce.length, precedes);
}

template <class Element, class Total>
void run_as(const Reduce &reduce, const Shape &shape) {
    using Limits = std::numeric_limits<Element>;
    const Element most = Limits::has_infinity ? Limits::infinity() : Limits::max();
    const Element least = Limits::has_infinity ? -most : Limits::min();
    switch (reduce.kind) {
    case Reduce::Kind::sum:
        return fold<Element>(reduce, shape, Total{0},
                             [](Total a, Total b) { return sum_of(a, b); });
    case Reduce::Kind::product:
        return fold<Element>(reduce, shape, Total{1},
                             [](Total a, Total b) { return product_of(a, b); });
    case Reduce::Kind::minimum:
        return fold<Element>(reduce, shape, most,
                             [](Element a, Element b) { return smaller(a, b); });
    case Reduce::Kind::maximum:
        return fold<Element>(reduce, shape, least,
                             [](Element a, Element b) { return larger(a, b); });
    default: break;
    }
    // The totals are dense, in the order of the loops.
    int64_t turn = 0;
    for_each_index<2>(
        shape, shape.size(), {reduce.input.strides.data(), reduce.output.strides.data()},
        [&](const auto &offsets) {
            const Element *row = reduce.input.start<Element>() + offsets[0];
            if (reduce.kind != Reduce::Kind::running_sum)
                return order(reduce, row, reduce.output.start<int64_t>() + offsets[1]);
            const bool continues = reduce.first_totals.exists();
            Total total =
                continues ? std::bit_cast<Total>(reduce.first_totals.start<int64_t>()[turn]) : 0;
            for (int64_t at = 0; at < reduce.length; ++at)
                reduce.output.start<Element>()[offsets[1] + at] =
                    static_cast<Element>(total = sum_of(total, Total(row[at * reduce.step])));
            if (continues)
                reduce.last_totals.start<int64_t>()[turn++] = std::bit_cast<int64_t>(total);
        });
}

void run(const Delay &delay) {
    const auto &[steps, ring, taps, dilation, gap, count] = delay;
    const int64_t past = (taps - 1) * dilation;
    // Calls visit(in the ring, in the block, bytes) for those steps, which may wrap around its end.
    const auto each_part = [&](int64_t place, int64_t first, int64_t length, auto visit) {
        const Ring &own = *delay.ring;
        if (place < 0) place += own.capacity;
        const int64_t straight = std::min(length, own.capacity - place);
        auto *here = delay.steps.start<std::byte>() + first * own.step_bytes;
        visit(own.start + place * own.step_bytes, here, straight * own.step_bytes);
        // A long ring is out of cache, and a graph has more of them than the processor follows.
        if (straight < own.capacity - place)
            __builtin_prefetch(own.start + (place + straight) * own.step_bytes);
        if (straight < length)
            visit(own.start, here + straight * own.step_bytes,
                  (length - straight) * own.step_bytes);
    };
    const auto read = [](const std::byte *kept, std::byte *here, int64_t bytes) {
        std::memcpy(here, kept, bytes);
    };
    const auto write = [](std::byte *kept, const std::byte *here, int64_t bytes) {
        std::memcpy(kept, here, bytes);
    };
    if (gap == dilation) each_part(ring->position - past, 0, past, read);
    for (int64_t tap = 0; tap + 1 < taps && gap != dilation; ++tap)
        each_part(ring->position - past + tap * dilation, tap * gap, gap, read);
    const int64_t kept = std::min(count, past);
    each_part(ring->position, (taps - 1) * gap + count - kept, kept, write);
}

template <class Element, class Total>
void run_as(const Indexed &indexed, const Shape &shape) {
    const auto &[kind, near, far, offsets] = indexed;
    const std::array steps{near.strides.back(), far.strides.back(), offsets.strides.back()};
    const auto each = [&, count = shape.back()](auto move) {
        for_each_index<3>(shape, shape.size() - 1,
                          {indexed.near.strides.data(), indexed.far.strides.data(),
                           indexed.offsets.strides.data()},
                          [&](const auto &starts) {
                              auto *here = indexed.near.start<Element>() + starts[0];
                              auto *there = indexed.far.start<Element>() + starts[1];
                              const int64_t *further = indexed.offsets.start<int64_t>() + starts[2];
                              if (steps == std::array<int64_t, 3>{1, 1, 0}) {
                                  there += *further;
                                  for (int64_t at = 0; at < count; ++at) move(here[at], there[at]);
                                  return;
                              }
                              for (int64_t at = 0; at < count; ++at)
                                  move(here[at * steps[0]],
                                       there[at * steps[1] + further[at * steps[2]]]);
                          });
    };
    using Kind = Indexed::Kind;
    if (kind == Kind::gather) return each([](Element &here, Element there) { here = there; });
    if (kind == Kind::scatter) return each([](Element here, Element &there) { there = here; });
    each([how = kind](Element here, Element &there) {
        there = how == Kind::scatter_add ? static_cast<Element>(sum_of(Total(here), Total(there)))
                : how == Kind::scatter_multiply
                    ? static_cast<Element>(product_of(Total(here), Total(there)))
                : how == Kind::scatter_minimum ? smaller(here, there)
                                               : larger(here, there);
    });
}

float compute(Operation operation, float a, float b, float c, float d) {
    switch (operation) {
    case Operation::add: return a + b;
    case Operation::subtract: return a - b;
    case Operation::multiply: return a * b;
    case Operation::divide: return a / b;
    case Operation::multiply_add: return std::fma(a, b, c);
    case Operation::multiply_subtract: return std::fma(-a, b, c);
    case Operation::minimum: return a < b ? a : b;
    case Operation::maximum: return a > b ? a : b;
    case Operation::if_at_most: return a <= b ? c : d;
    case Operation::power_of_two: return std::bit_cast<float>(std::bit_cast<uint32_t>(a) << 23);
    case Operation::square_root: return std::sqrt(a);
    case Operation::input:
    case Operation::constant: break;
    }
    return 0;
}

float sum_at(const Product &product, const float *source, const float *weights) {
    double total = 0;
    for_each_index<2>(
        product.depth, product.depth.size(),
        {product.source_steps.data(), product.weight_steps.data()},
        [&](const auto &offsets) { total += double{source[offsets[0]]} * weights[offsets[1]]; });
    return static_cast<float>(total);
}

void run(const Stage &stage, const Shape &shape) {
    const std::vector<rnnc::Node> &nodes = stage.graph.nodes();
    std::vector<float> values(nodes.size());
    Shape index(shape.size());
    const auto element = [&](const View &view) {
        return view.start<float>() +
               std::inner_product(index.begin(), index.end(), view.strides.begin(), int64_t{0});
    };
    for (int64_t left = count_of(shape); left > 0; --left) {
        for (size_t at = 0; at < nodes.size(); ++at) {
            const auto &[operation, curve, operand_count, operands, input, constant] = nodes[at];
            if (operation == Operation::constant)
                values[at] = constant;
            else if (operation != Operation::input)
                values[at] = compute(operation, values[operands[0]], values[operands[1]],
                                     values[operands[2]], values[operands[3]]);
            else if (stage.inputs[input].exists())
                values[at] = *element(stage.inputs[input]);
            else if (stage.product)
                values[at] = sum_at(*stage.product, element(stage.product->source),
                                    element(stage.product->weights) +
                                        stage.inputs[input].offset * shape.back() *
                                            stage.product->weights.strides.back());
        }
        *element(stage.output) = values[stage.graph.outputs().front()];
        for (size_t at = 0; at < stage.more_outputs.size(); ++at)
            *element(stage.more_outputs[at]) = values[stage.graph.outputs()[at + 1]];
        for (size_t axis = shape.size(); axis-- > 0; index[axis] = 0)
            if (++index[axis] != shape[axis]) break;
    }
}

} // namespace

void evaluate(const Instruction &instruction) {
    const auto &[work, shape, node] = instruction;
    if (const auto *map = std::get_if<Map>(&work)) return run(*map, shape);
    if (const auto *stage = std::get_if<Stage>(&work)) return run(*stage, shape);
    if (const auto *delay = std::get_if<Delay>(&work)) return run(*delay);
    if (const auto *reduce = std::get_if<Reduce>(&work))
        return reduce->input.block->holds_integers ? run_as<int64_t, int64_t>(*reduce, shape)
                                                   : run_as<float, double>(*reduce, shape);
    const auto &indexed = std::get<Indexed>(work);
    indexed.near.block->holds_integers ? run_as<int64_t, int64_t>(indexed, shape)
                                       : run_as<float, double>(indexed, shape);
}

} // namespace rnnc::graph
