// Where each weight is packed, and as what, also in formats that this processor cannot multiply.
#include "cpu/packing.hpp"
#include "cpu/portable/kernels.hpp"
#include "cpu/x64/kernels.hpp"
#include "internal_support.hpp"

#include <cfenv>

using namespace rnnc;
using namespace rnnc::cpu;
using enum ElementType;
using Order = WeightPacker::Order;

namespace {

// Packing for AVX-512 needs no more than AVX2.
std::vector<std::unique_ptr<KernelFactory>> every_factory() {
    std::vector<std::unique_ptr<KernelFactory>> factories;
    for (const auto vectors : {portable::Vectors::baseline, portable::Vectors::widest})
        factories.push_back(portable::create_kernels(vectors));
    if (widest_isa() >= RNN_ISA_AVX2)
        for (const Isa isa : {Isa::avx2, Isa::avx512})
            factories.push_back(x64::create_kernels(isa, {}));
    return factories;
}

// Of one gate. An integer format gets a scale of its own for each unit.
void check_packing(const KernelFactory &kernels, const ProductFormat &format, Order order,
                   int64_t units, const std::vector<float> &weights) {
    const int64_t depth = std::ssize(weights) / units;
    std::vector<float> scales(units);
    for (int64_t unit = 0; unit < units; ++unit) scales[unit] = static_cast<float>(1 + unit % 3);
    Product product{.source = {}, .depth = depth, .sums = {0}, .format = format};
    WeightPacker packer(units, kernels);
    packer.add_columns(product, {{weights, scales}}, order);
    std::vector<float> packed(packer.size());
    feenableexcept(FE_UNDERFLOW | FE_OVERFLOW | FE_INVALID); // as a host may
    packer.pack(packed.data(), {0, packer.vector_count()});
    fedisableexcept(FE_ALL_EXCEPT);

    const int64_t lanes = kernels.lanes();
    const int64_t n = format.depth_per_lane();
    const Coding coding{format.weights, 1, format.weights == u8 ? 128.0F : 0};
    for (int64_t unit = 0; unit < round_up(units, lanes); ++unit) {
        const auto *column = reinterpret_cast<const char *>(
            &packed[product.first_column + unit / lanes * product.column_stride]);
        for (int64_t k = 0; k < round_up(depth, n); ++k) {
            float weight = 0;
            if (unit < units && k < depth) {
                weight =
                    weights[order == Order::unit_by_depth ? unit * depth + k : k * units + unit];
                if (format.sums_integers()) weight = std::rint(weight * scales[unit]);
            }
            uint32_t expected = 0;
            coding.encode({&weight, 1}, &expected);
            const int64_t index = (k / n * lanes + unit % lanes) * n + k % n;
            assert_memory_equal(column + index * size_of(coding.type), &expected,
                                size_of(coding.type));
        }
    }
}

TEST(every_format_has_each_weight_in_its_place_and_zeros_around_them) {
    const Coding data{u8};
    const std::vector<ProductFormat> formats{
        {f32}, {f16}, {bf16}, {bf16, bf16}, {u8, s8, data}, {s8, s16, data}, {s16, s16, data}};
    for (const auto &kernels : every_factory()) {
        for (const int depth : {1, 2, 3, 7, 63, 64, 65, 66, 131}) {
            const int units = 1 + random_below(40);
            std::vector<float> weights(int64_t{units} * depth);
            for (float &weight : weights)
                weight = static_cast<float>(random_below(8001) - 4000) / 100;
            for (const ProductFormat &format : formats) {
                check_packing(*kernels, format, Order::unit_by_depth, units, weights);
                if (!format.sums_integers())
                    check_packing(*kernels, format, Order::depth_by_unit, units, weights);
            }
        }
    }
}

TEST(every_instruction_set_rounds_alike_at_a_tie_and_beside_it) {
    std::vector<float> weights;
    for (uint32_t upper = 0; upper < 1 << 20; ++upper) // the ties of both types are among these
        for (const uint32_t bits : {(upper << 12) - 1, upper << 12, (upper << 12) + 1})
            if (!std::isnan(std::bit_cast<float>(bits)))
                weights.push_back(std::bit_cast<float>(bits));
    constexpr int64_t units = 16;
    weights.resize(round_up(std::ssize(weights), units));
    for (const auto &kernels : every_factory())
        for (const ElementType type : {f16, bf16})
            check_packing(*kernels, {type}, Order::depth_by_unit, units, weights);
}

} // namespace

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_has_each_weight_in_its_place_and_zeros_around_them),
        cmocka_unit_test(every_instruction_set_rounds_alike_at_a_tie_and_beside_it),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
