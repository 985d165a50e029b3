#include "runtime/options.hpp"

#include "base/sizes.hpp"
#include "model/constants.hpp"

namespace rnnc {
namespace {

bool as_flag(const char *name, int64_t value) {
    if (value != 0 && value != 1)
        fail(RNN_INVALID_ARGUMENT, name, " is ", value, "; expected 0 or 1");
    return value == 1;
}

} // namespace

void Options::set(int32_t key, int64_t value) {
    switch (key) {
    case RNN_OPTION_THREADS:
        check_size("RNN_OPTION_THREADS", value, 0, max_threads);
        threads = static_cast<int>(value);
        break;
    case RNN_OPTION_MAX_ISA:
        max_isa = checked<Isa>(Family::isa, "RNN_OPTION_MAX_ISA", value);
        break;
    case RNN_OPTION_PRECISION:
        precision = checked<Precision>(Family::precision, "RNN_OPTION_PRECISION", value);
        break;
    case RNN_OPTION_FORCE_PRECISION:
        force_precision = as_flag("RNN_OPTION_FORCE_PRECISION", value);
        break;
#ifndef RNN_WITHOUT_TRAINING
    case RNN_OPTION_TRAINING: training = as_flag("RNN_OPTION_TRAINING", value); break;
#endif
    case RNN_OPTION_RECOMPUTE: recompute = as_flag("RNN_OPTION_RECOMPUTE", value); break;
    case RNN_OPTION_MAX_DELAY:
        check_size("RNN_OPTION_MAX_DELAY", value, 0, INT64_MAX);
        max_delay = value;
        break;
#ifndef RNN_WITHOUT_PROFILES
    case RNN_OPTION_PROFILE: profile = as_flag("RNN_OPTION_PROFILE", value); break;
#endif
    case RNN_OPTION_FAST_ACTIVATIONS:
        fast_activations = as_flag("RNN_OPTION_FAST_ACTIVATIONS", value);
        break;
    default: fail_unknown_key(key, "an RNN_OPTION_* constant");
    }
}

} // namespace rnnc
