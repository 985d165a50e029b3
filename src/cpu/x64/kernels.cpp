#include "cpu/x64/kernels.hpp"

#include "cpu/portable/routines.hpp"
#include "cpu/x64/encoders.hpp"
#include "cpu/x64/matrix.hpp"
#include "cpu/x64/vector_kernel.hpp"

namespace rnnc::cpu::x64 {
namespace {

class Kernels final : public KernelFactory {
public:
    Kernels(const VectorUnit &unit, Inspection inspection) : unit_(unit), inspection_(inspection) {}

    int64_t lanes() const override { return unit_.lanes; }
    // One tile of each height that VectorKernel::run() takes.
    int64_t fewest_rows_alike(int64_t rows) const override {
        if (rows >= many_rows) return 2 * tallest_tile - 1;
        const int64_t tiles = divide_up(rows, tallest_tile);
        return rows % tiles == 0 ? rows / tiles : 2 * (rows / tiles) + 1;
    }
    RowEncoder *row_encoder() const override {
        return unit_.has_masks ? encode_rows_with_avx512 : encode_rows_with_avx2;
    }
    WeightEncoder *weight_encoder() const override { return encode_weights_with_avx2; }
    bool may_share_depth_between_lanes() const override { return true; }
    PlaneCopier *copier_for(const Plane &plane) const override {
        return portable::avx2_routines.copier_for(plane);
    }

    PlaneCopier *summer_for(const Plane &plane) const override {
        return portable::avx2_routines.summer_for(plane);
    }

    ProductFormat format_for(Precision precision) const override {
        const ElementType weights = weight_type(precision);
        if (weights == ElementType::bf16 && (unit_.has_bf16_dots || unit_.has_matrix_unit))
            return {weights, weights, {}, unit_.has_matrix_unit};
        if (weights == ElementType::s8 && unit_.has_integer_dots)
            return {ElementType::u8, weights, {}, unit_.has_matrix_unit};
        return KernelFactory::format_for(precision);
    }

    int64_t least_bytes_that_gain(Precision precision) const override {
        // Claiming the matrix unit and waiting for its sums costs a third of a microsecond.
        if (precision == Precision::bf16 && unit_.has_matrix_unit) return 128 << 10;
        const bool needs_two_instructions =
            is_integer(weight_type(precision)) && !unit_.has_integer_dots;
        return (needs_two_instructions ? 192 : 64) << 10;
    }

    std::unique_ptr<Kernel> create(const KernelSpec &spec, const std::string &name) const override {
        try {
            if (suits_matrix_unit(spec))
                return create_matrix_kernel(unit_, spec, name, inspection_);
            return std::make_unique<VectorKernel>(unit_, spec, name, inspection_);
        } catch (const Xbyak::Error &error) {
            if (error == Xbyak::ERR_CANT_PROTECT) throw ExecutionRefused();
            if (error == Xbyak::ERR_CANT_ALLOC) throw std::bad_alloc();
            throw;
        }
    }

private:
    VectorUnit unit_;
    Inspection inspection_;
};

// Its kernels use the vector unit's instructions for the same types too.
bool has_amx() {
    return __builtin_cpu_supports("amx-int8") && __builtin_cpu_supports("amx-bf16") &&
           __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bf16");
}

} // namespace

// Not Xbyak's own query, which throws on some AMD processors.
Isa widest_isa() {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::portable;
    if (!__builtin_cpu_supports("avx512bw")) return Isa::avx2;
    return has_amx() ? Isa::amx : Isa::avx512;
}

std::unique_ptr<KernelFactory> create_kernels(Isa isa, Inspection inspection,
                                              bool minds_signal_stacks) {
    VectorUnit unit = isa >= Isa::avx512 ? avx512_unit : avx2_unit;
    if (isa >= Isa::avx512) {
        unit.has_matrix_unit = isa == Isa::amx;
        unit.minds_signal_stacks = minds_signal_stacks;
        unit.has_integer_dots = __builtin_cpu_supports("avx512vnni");
        // Intel's vdpbf16ps is slower than widening.
        unit.has_bf16_dots = __builtin_cpu_supports("avx512bf16") && !__builtin_cpu_is("intel");
    } else {
        unit.has_integer_dots = __builtin_cpu_supports("avxvnni");
    }
    return std::make_unique<Kernels>(unit, inspection);
}

} // namespace rnnc::cpu::x64
