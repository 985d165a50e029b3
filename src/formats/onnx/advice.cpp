#include "formats/onnx/advice.hpp"

#include "formats/onnx/limits.hpp"

#include <algorithm>

namespace rnnc::onnx {
namespace {

constexpr const char *state_dict_advice =
    "save the module's state dict as safetensors, and select its recurrent modules from that";
constexpr const char *general_advice =
    "Load its weights as a PyTorch state dict in safetensors, if it comes as one too, or pass its "
    "arrays to rnn_model_set_weights";

bool is_from_pytorch(const File &file) { return file.producer == "pytorch"; }
bool is_from_tensorflow(const File &file) { return file.producer == "tf2onnx"; }

std::string unrolling_advice(const File &file) {
    if (is_from_tensorflow(file))
        return "In Keras, leave unroll=False, or pass the layer's arrays to rnn_model_set_weights";
    if (is_from_pytorch(file))
        return concat("For nn.RNN, nn.GRU and nn.LSTM, give torch.onnx.export dynamo=False. "
                      "nn.LSTMCell and nn.GRUCell are spelled out even then, so ",
                      state_dict_advice);
    return general_advice;
}

} // namespace

void check_no_functions(const File &file, const Graph &graph) {
    for (const Node &node : graph.nodes) {
        if (file.functions.contains({node.domain, node.operator_name}))
            refuse("the ", node.mention(),
                   " calls a function of the file's own, which is not supported; in Python, "
                   "onnx.inliner.inline_local_functions makes a model without them");
        for (const Attribute &attribute : node.attributes)
            for (const Graph &inner : attribute.graphs) check_no_functions(file, inner);
    }
}

void refuse_without_recurrence(const File &file) {
    refuse("the graph has no RNN, GRU or LSTM node to select. Without a selection it runs whole, "
           "through its ports. To have its cell as a layer: ",
           unrolling_advice(file));
}

} // namespace rnnc::onnx
