#include "formats/onnx/advice.hpp"

#include "formats/onnx/symbolic.hpp"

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

std::string loop_advice(const File &file) {
    if (is_from_tensorflow(file))
        return "tf2onnx writes a Loop for a SimpleRNN, a mask, or a GRU unless it is Keras 2's "
               "with reset_after=True; pass such a layer's arrays to rnn_model_set_weights";
    if (is_from_pytorch(file))
        return concat("For a loop over one of PyTorch's cells, ", state_dict_advice);
    return general_advice;
}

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

// By a part of the name, since ONNX Runtime's tools have dozens of their own.
void check_not_quantized(const Node &node) {
    for (const char *part : {"uantize", "QLinear", "Integer", "QGemm", "NBits"})
        if (node.operator_name.find(part) != std::string_view::npos)
            refuse("the file is quantized ONNX, which is not supported: it has the ",
                   node.mention(),
                   ". Load the file that it was quantized from; `rnn convert --precision int8` and "
                   "rnn_model_set_precision make int8 of that");
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than max_nesting
void check_for_known_obstacles(const File &file, const Graph &graph) {
    for (const Node &node : graph.nodes) {
        check_not_quantized(node);
        if (file.functions.contains({node.domain, node.operator_name}))
            refuse("the ", node.mention(),
                   " calls a function of the file's own, which is not supported; in Python, "
                   "onnx.inliner.inline_local_functions makes a model without them");
        if (node.is("Loop") || node.is("Scan"))
            refuse("the ", node.mention(), " is a loop, which is not supported. ",
                   loop_advice(file));
        for (const Attribute &attribute : node.attributes)
            for (const Graph &inner : attribute.graphs) check_for_known_obstacles(file, inner);
    }
}

void refuse_without_recurrence(const File &file) {
    refuse("the graph has no RNN, GRU or LSTM node to load or to select. If the model is "
           "recurrent, its cell was unrolled or spelled out in plain operators, which is not "
           "supported. ",
           unrolling_advice(file));
}

} // namespace rnnc::onnx
