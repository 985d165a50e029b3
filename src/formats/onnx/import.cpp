#include "formats/onnx/import.hpp"

#include "formats/onnx/operators.hpp"
#include "formats/onnx/selection.hpp"
#include "formats/onnx/whole_graph.hpp"

#include <algorithm>

namespace rnnc::onnx {
namespace {

constexpr const char *loop_advice =
    "tf2onnx writes a Loop for a SimpleRNN, a mask, or a GRU unless it is Keras 2's with "
    "reset_after=True; pass such a layer's arrays to rnn_model_set_weights";

bool has_loop(const Graph &graph) {
    return std::ranges::any_of(graph.nodes,
                               [](const Node &node) { return node.is("Loop") || node.is("Scan"); });
}

[[noreturn]] void refuse_without_recurrence(const Graph &graph) {
    if (has_loop(graph))
        refuse("the graph has no RNN, GRU or LSTM node, but a Loop or a Scan, which is not "
               "supported. ",
               loop_advice);
    const auto foreign = std::ranges::find(graph.nodes, nullptr, find_operator);
    refuse("the graph has no RNN, GRU or LSTM node",
           foreign != graph.nodes.end()
               ? concat(", and the operator of the ", foreign->mention(), " is not supported")
               : "",
           ". If the model is recurrent, its export was unrolled into plain operators: give "
           "torch.onnx.export dynamo=False, or for nn.LSTM and nn.GRU install onnxscript 0.7.2 or "
           "later; in Keras, leave unroll=False. A state dict in safetensors loads too");
}

Model read_graph(Context &context, const Graph &graph, std::string_view selection) {
    const RecurrentNodes nodes(graph);
    if (nodes.empty()) refuse_without_recurrence(graph);
    if (!selection.empty()) return nodes.select(context, selection);
    try {
        return read_whole_graph(context, graph);
    } catch (const Error &error) {
        if (error.status() != RNN_UNSUPPORTED) throw;
        refuse(error.what(), has_loop(graph) ? concat(". ", loop_advice) : "",
               ". A selection such as \"#0\" takes recurrent nodes alone, in its order; they are ",
               nodes.listing());
    }
}

} // namespace

Model import_model(const Source &source, const char *path, std::string_view selection) {
    check_size("an ONNX file's size", source.size, 0, max_file_bytes);
    const auto bytes = std::make_unique_for_overwrite<char[]>(source.size);
    source.read(0, std::span(bytes.get(), source.size));
    const File file = parse_file({bytes.get(), static_cast<size_t>(source.size)});
    if (!file.graph || !file.opset)
        fail(RNN_BAD_FILE, "the file starts as ONNX does, but has no ",
             file.graph ? "opset" : "graph", "; it may be cut off, so copy or download it again");
    if (*file.opset < least_opset || *file.opset > most_opset)
        refuse("the file has opset ", *file.opset, "; export it with one from ", least_opset,
               " to ", most_opset);

    Context context(*file.opset, path);
    context.budget.allow_for_file(source.size);
    Model model = read_graph(context, *file.graph, selection);
    blame_file("its metadata", [&] {
        for (const auto &[key, value] : file.metadata) model.set_metadata(key, value);
    });
    if (path != nullptr) model.add_source(path);
    for (const std::string &external : context.stored.external_files()) model.add_source(external);
    return model;
}

} // namespace rnnc::onnx
