// Any bytes give a refusal, or a model whose run through its ports gives a result or a refusal. The
// seeds decide whether it is ONNX, safetensors or an audio model's JSON that is explored.
#include "exercise.hpp"

#include <initializer_list>

extern "C" int LLVMFuzzerTestOneInput(const char *bytes, size_t count) {
    const bool is_onnx = count != 0 && bytes[0] == '\x08';
    for (const char *selection : {"", is_onnx ? "#0,#1" : "recurrent,head.0,head.1:relu"}) {
        rnn_model *loaded = nullptr;
        const rnn_status status =
            rnn_model_load_memory(bytes, static_cast<int64_t>(count), selection, &loaded);
        require(status != RNN_INVALID_STATE);
        if (succeeds(status)) exercise(loaded, count);
    }
    return 0;
}
