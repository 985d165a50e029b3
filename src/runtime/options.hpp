// How the user wants a model compiled.
#pragma once

#include "model/precision.hpp"

#include <optional>

namespace rnnc {

// Apart from `best`, in order of width.
enum class Isa : int32_t {
    best = RNN_ISA_BEST,
    portable = RNN_ISA_PORTABLE,
    avx2 = RNN_ISA_AVX2,
    avx512 = RNN_ISA_AVX512,
    amx = RNN_ISA_AMX,
};

struct Options {
    void set(int32_t key, int64_t value);

    int threads = 0; // 0: the engine chooses
    Isa max_isa = Isa::best;
    std::optional<Precision> precision;
    bool force_precision = false;
#ifdef RNN_WITHOUT_TRAINING
    static constexpr bool training = false; // so that the link can drop the code for it
#else
    bool training = false;
#endif
    bool recompute = false;
    int64_t max_delay = 0;
    bool profile = false;
    bool fast_activations = false;

    // Not the user's: of the whole graph, for the parts of it that are compiled by themselves.
    int64_t graph_weight_bytes = 0;
};

} // namespace rnnc
