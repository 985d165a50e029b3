// Any bytes give an array whose every element can be read, or a refusal.
#include "npy.hpp"

#include <stdexcept>

extern "C" int LLVMFuzzerTestOneInput(const char *bytes, size_t count) {
    try {
        const NpyView view({bytes, count});
        for (int64_t index = 0; index < view.size(); ++index) {
            [[maybe_unused]] const volatile double read = view[index];
        }
    } catch (const std::runtime_error &) {
        return 0;
    }
    return 0;
}
