// The static kernels by themselves, for each instruction set that this processor has: every shape
// of pass in every format, and any graph, to the bit.
#include "cells/cell.hpp"
#include "cpu/packing.hpp"
#include "cpu/portable/cover.hpp"
#include "cpu/portable/kernels.hpp"
#include "os/float_mode.hpp"

#include "internal_support.hpp"

#include <bit>
#include <numeric>

using namespace rnnc;
using namespace rnnc::cpu;
using portable::Vectors;

namespace {

constexpr float untouched = -12345;
constexpr Buffer in_buffer{0};
constexpr Buffer out_buffer{1};

std::vector<float> whole_numbers(int64_t count) {
    std::vector<float> numbers(count);
    for (float &number : numbers) number = static_cast<float>(random_below(31) - 15);
    return numbers;
}

// Each gate's sum is stored, in rows without padding that have one more number between them. All
// the numbers are small and whole, so that every format is exact.
void check_product(const KernelFactory &kernels, ProductFormat format, int64_t rows, int64_t units,
                   int gates, int64_t depth) {
    const std::vector<float> source = whole_numbers(rows * depth), bias = whole_numbers(units);
    const std::vector<float> weights = whole_numbers(gates * units * depth), scales(units, 1);
    if (format.sums_integers()) format.data = Coding{ElementType::s8};

    WeightPacker packer(units, kernels);
    KernelSpec spec;
    spec.vector_count = packer.vector_count();
    spec.last_lanes = static_cast<int>(units % kernels.lanes());
    spec.row_strides[in_buffer] = depth;
    spec.row_strides[out_buffer] = gates * (units + 1);
    Product product{.source = {in_buffer}, .depth = depth, .sums = {}, .format = format};
    std::vector<WeightPacker::Gate> matrices;
    for (int gate = 0; gate < gates; ++gate) {
        product.sums.push_back(gate);
        matrices.push_back(
            {std::span(weights).subspan(gate * units * depth, units * depth), scales});
        spec.sum_starts.push_back(packer.add_vector({bias}));
        spec.add_store({out_buffer, gate * (units + 1)},
                       spec.add_input({GraphInput::Kind::sum, gate}));
    }
    packer.add_columns(product, matrices, WeightPacker::Order::unit_by_depth);
    spec.products.push_back(product);
    std::vector<float> packed(packer.size());
    packer.pack(packed.data(), {0, spec.vector_count});

    const auto kernel = format.encodes_source() ? create_encoding_kernel(kernels, spec, "")
                                                : kernels.create(spec, "");
    std::vector<float> encoded(rows * kernel->encoded_stride());
    std::vector<float> sums(rows * spec.row_strides[out_buffer], untouched), expected = sums;
    Sweep sweep{.rows = rows, .vectors = {0, spec.vector_count}, .backward = random_below(2) == 0};
    sweep.buffers[in_buffer] = const_cast<float *>(source.data());
    sweep.buffers[out_buffer] = sums.data();
    sweep.buffers[weight_buffer] = packed.data();
    sweep.buffers[encoded_buffer] = encoded.data();
    kernel->run(sweep);

    for (int64_t row = 0; row < rows; ++row)
        for (int64_t column = 0; column < gates * units; ++column)
            expected[row * spec.row_strides[out_buffer] + column + column / units] =
                std::inner_product(&source[row * depth], &source[row * depth] + depth,
                                   &weights[column * depth], bias[column % units]);
    assert_true(sums == expected);
}

TEST(every_shape_of_pass_is_exact_in_every_format) {
    using enum Precision;
    for (const Vectors vectors : {Vectors::baseline, Vectors::widest}) {
        const auto kernels = portable::create_kernels(vectors);
        const int64_t lanes = kernels->lanes();
        for (const Precision precision : {f32, f16, bf16, int16, int8}) {
            const ProductFormat format = kernels->format_for(precision);
            for (int64_t rows = 1; rows <= 13; ++rows)
                for (int64_t width = 1; width <= 17; ++width)
                    check_product(*kernels, format, rows, width * lanes - random_below(2), 1,
                                  1 + random_below(21));
            for (int gates = 1; gates <= 9; ++gates)
                check_product(*kernels, format, 1 + random_below(96), 1 + random_below(70), gates,
                              1 + random_below(300));
        }
    }
}

#ifdef _WIN32
// MinGW's own fmaf is not exact.
[[gnu::target("fma")]] float fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
#else
float fused(float a, float b, float c) { return std::fma(a, b, c); }
#endif

float value_of(const Node &node, std::span<const float> values, bool fuses) {
    const auto operand = [&](int at) { return values[node.operands.at(at)]; };
    const float a = operand(0), b = operand(1), c = operand(2), d = operand(3);
    const volatile float product = a * b; // so that the compiler cannot fuse it
    switch (node.operation) {
    case Operation::add: return a + b;
    case Operation::subtract: return a - b;
    case Operation::multiply: return product;
    case Operation::divide: return a / b;
    case Operation::multiply_add: return fuses ? fused(a, b, c) : product + c;
    case Operation::multiply_subtract: return fuses ? fused(-a, b, c) : c - product;
    case Operation::minimum: return a < b ? a : b;
    case Operation::maximum: return a > b ? a : b;
    case Operation::if_at_most: return a <= b ? c : d;
    case Operation::square_root: return std::sqrt(a);
    case Operation::power_of_two: return std::bit_cast<float>(std::bit_cast<uint32_t>(a) << 23);
    default: return node.constant;
    }
}

// Its operands may be any earlier nodes, also those inside an activation, which no formula may then
// keep to itself.
Expr random_expression(Graph &graph) {
    const auto any = [&] {
        const auto count = static_cast<int>(graph.nodes().size());
        return Expr(graph, random_below(2) == 0 ? count - 1 : random_below(count));
    };
    const Expr a = any(), b = any(), c = any(), d = any();
    rnnc::Activation sigmoid(ActivationKind::sigmoid), tanh(ActivationKind::tanh);
    sigmoid.is_fast = tanh.is_fast = random_below(2) == 0;
    switch (random_below(12)) {
    case 0: return a - b;
    case 1: return a / b;
    case 2: return minus_product(a, b, c);
    case 3: return at_least(0, a + b);
    case 4: return at_most(a, b);
    case 5: return if_at_most(a, 0, b * a, random_below(2) == 0 ? a : c);
    case 6: return square_root(a);
    case 7: return a + b * c + c * d + d * a;
    case 8: return sigmoid(a) * b;
    case 9: return tanh(a);
    case 10: return exponential_of(a);
    default: return tanh.times(sigmoid(a), sigmoid(b) * c + sigmoid(d) * tanh(any()));
    }
}

void check_random_graph(const KernelFactory &kernels, bool fuses) {
    constexpr int input_count = 4, store_count = 3;
    const int64_t rows = 1 + random_below(40), units = 1 + random_below(random_below(2) ? 300 : 20);
    const int64_t width = round_up(units, kernels.lanes());
    KernelSpec spec;
    spec.vector_count = width / kernels.lanes();
    spec.last_lanes = static_cast<int>(units % kernels.lanes());
    spec.row_strides[in_buffer] = input_count * width;
    spec.row_strides[out_buffer] = store_count * width;
    for (int input = 0; input < input_count; ++input)
        spec.add_input({input == 0 ? GraphInput::Kind::per_row : GraphInput::Kind::per_unit,
                        0,
                        {in_buffer, input * width}});
    for (int count = random_below(4); count > 0; --count) random_expression(spec.graph);
    spec.add_store({out_buffer}, random_expression(spec.graph));
    for (int store = 1; store < store_count; ++store)
        spec.add_store({out_buffer, store * width},
                       {spec.graph, random_below(static_cast<int>(spec.graph.nodes().size()))});

    std::vector<float> inputs(rows * input_count * width),
        stored(rows * store_count * width, untouched);
    for (float &input : inputs) input = static_cast<float>(random_below(8001) - 4000) / 1000;
    Sweep sweep{.rows = rows, .vectors = {0, spec.vector_count}};
    sweep.buffers[in_buffer] = inputs.data();
    sweep.buffers[out_buffer] = stored.data();
    const FloatMode mode;
    kernels.create(spec, "")->run(sweep);

    std::vector<float> values(spec.graph.nodes().size());
    for (int64_t at = 0; at < rows * width; at += 1 + random_below(8)) {
        const int64_t row = at / width, unit = at % width;
        for (size_t index = 0; const Node &node : spec.graph.nodes())
            values[index++] = node.operation != Operation::input
                                  ? value_of(node, values, fuses)
                                  : inputs[(row * input_count + node.input) * width +
                                           (node.input == 0 ? 0 : unit)];
        // The bits of a NaN, shifted, are a number that differs between processors.
        if (std::ranges::any_of(spec.graph.nodes(), [&](const Node &node) {
                return node.operation == Operation::power_of_two &&
                       std::isnan(values[node.operands[0]]);
            }))
            continue;
        for (const auto &[node, place] : spec.stores) {
            const float got = stored[row * store_count * width + place.offset + unit];
            const float expected = unit < units ? values[node] : untouched;
            assert_true(std::isnan(expected) ? std::isnan(got) : got == expected);
        }
    }
}

TEST(any_graph_gives_the_bits_of_its_nodes_taken_one_by_one) {
    for (const Vectors vectors : {Vectors::baseline, Vectors::widest}) {
        const bool fuses = std::string_view(portable::name_of(vectors)) != "sse2";
        for (int graph = 0; graph < 400; ++graph)
            check_random_graph(*portable::create_kernels(vectors), fuses);
    }
}

TEST(a_cells_stage_takes_a_formula_for_each_output_at_most) {
    for (const Cell *cell : all_cells()) {
        if (cell->forward == nullptr) continue;
        for (const bool is_fast : {false, true}) {
            CellSetup setup{{3, 5, 0}, {}, {}};
            CellOptions &options = setup.options;
            options.gate.is_fast = options.candidate.is_fast = options.output.is_fast = is_fast;
            Step step;
            cell->forward(step, setup);
            step.finish({});
            for (const StepStage &stage : step.stages)
                assert_in_range(portable::cover(stage.graph, stage.graph.outputs()).size(), 1,
                                cell->constant == RNN_CELL_LSTM ? 1 : stage.outputs.size());
        }
    }
}

} // namespace

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_shape_of_pass_is_exact_in_every_format),
        cmocka_unit_test(any_graph_gives_the_bits_of_its_nodes_taken_one_by_one),
        cmocka_unit_test(a_cells_stage_takes_a_formula_for_each_output_at_most),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
