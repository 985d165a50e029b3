#include "runtime/options.hpp"

#include "base/sizes.hpp"
#include "model/constants.hpp"

namespace rnnc {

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
        if (check_constant(Family::precision, "RNN_OPTION_PRECISION", value) != RNN_F32)
            fail(RNN_UNSUPPORTED, "RNN_OPTION_PRECISION is ", name_of(value),
                 ", but this version computes in f32 alone");
        break;
    case RNN_OPTION_TRAINING:
        if (value == 1) fail(RNN_UNSUPPORTED, "RNN_OPTION_TRAINING: this version cannot train");
        if (value != 0)
            fail(RNN_INVALID_ARGUMENT, "RNN_OPTION_TRAINING is ", value, "; expected 0 or 1");
        break;
    default: fail_unknown_key(key, "an RNN_OPTION_* constant");
    }
}

} // namespace rnnc
