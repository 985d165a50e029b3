// Any bytes give a model that is complete, or a refusal. The seeds decide whether it is ONNX or
// safetensors that is explored.
#include "formats/readers.hpp"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const char *bytes, size_t count) {
    const bool is_onnx = count != 0 && bytes[0] == '\x08';
    for (const char *selection : {"", is_onnx ? "#0,#1" : "recurrent,head.0,head.1:relu"}) {
        try {
            rnnc::load_model(rnnc::memory_source({bytes, count}), selection).check_complete();
        } catch (const rnnc::Error &error) {
            if (error.status() == RNN_INTERNAL_ERROR || error.status() == RNN_INVALID_STATE)
                std::abort();
        }
    }
    return 0;
}
