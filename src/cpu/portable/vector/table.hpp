// All the routines, for the instruction set that the including file is compiled for.
#pragma once

#include "cpu/portable/vector/copiers.hpp"
#include "cpu/portable/vector/formulas.hpp"
#include "cpu/portable/vector/passes.hpp"
#include "cpu/portable/vector/summers.hpp"

namespace rnnc::cpu::portable {
namespace { // NOLINT(*-namespaces, *-anonymous-namespace-in-header)

constexpr Routines routines_named(const char *name) {
    return {
        .name = name, .lanes = lanes, .f32 = &full_passes<F32>, .f16 = &few_passes<F16>,
        .bf16 = &few_passes<Bf16>, .s16 = &few_passes<S16>, .s8 = &few_passes<S8>,
        .s8_by_s8 = nullptr,
#if defined(__ARM_NEON)
        .multiplies_pairs = false,
#else
        .multiplies_pairs = true,
#endif
        .formulas = formula_routines, .spread = spread, .store = store_block,
        .copier_for = copier_for, .summer_for = summer_for
    };
}

} // namespace
} // namespace rnnc::cpu::portable
