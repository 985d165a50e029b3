#include "formats/onnx/import.hpp"

#include "chain/finder.hpp"
#include "formats/onnx/advice.hpp"
#include "formats/onnx/outline.hpp"
#include "formats/onnx/selection.hpp"
#include "graph/lowering.hpp"

namespace rnnc::onnx {
namespace {

// Older files list their weights among the inputs too.
void drop_inputs_with_initializers(Graph &graph) {
    std::set<std::string_view> names;
    for (const Initializer &each : graph.initializers) names.insert(each.name);
    std::erase_if(graph.inputs, [&](const Port &port) { return names.contains(port.name); });
}

class Importer {
public:
    Importer(const Source &source, const char *path, const File &file, Graph &graph, int64_t opset)
        : source_(source), path_(path), file_(file), graph_(graph), opset_(opset), nodes_(graph) {}

    Model import(std::string_view selection) {
        StoredTensors stored(source_, path_);
        if (!selection.empty()) {
            if (nodes_.empty()) refuse_without_recurrence(file_);
            return completed(stored, nodes_.select(stored, opset_, selection));
        }
        // ONNX Runtime needs no type for an output.
        for (Port &port : graph_.outputs)
            if (port.type == DataType::undefined) port.type = DataType::f32;
        check_operators();
        stored.load(graph_);
        return completed(stored, blame_file("its graph", [&] {
                             return chain::model_with({std::move(graph_), opset_});
                         }));
    }

private:
    void check_operators() const {
        try {
            check_no_functions(file_, graph_);
            for (const std::vector<Port> *side : {&graph_.inputs, &graph_.outputs})
                for (const Port &port : *side)
                    blame_file(concat("the port ", in_quotes(port.name)),
                               [&] { graph::check_port_type(port.type); });
            blame_file("its graph", [&] { const graph::ResolvedModel resolved(graph_); });
        } catch (const Error &error) {
            if (error.status() != RNN_UNSUPPORTED) throw;
            refuse(error.what(), selection_advice());
        }
    }

    Model completed(const StoredTensors &stored, Model model) const {
        blame_file("its metadata", [&] {
            for (const auto &[key, value] : file_.metadata) model.set_metadata(key, value);
        });
        if (path_ != nullptr) model.add_source(path_);
        for (const std::string &external : stored.external_files()) model.add_source(external);
        return model;
    }

    // Only a selection that has just been seen to load is suggested.
    std::string selection_advice() const {
        StoredTensors stored(source_, path_);
        for (const std::string &selection : nodes_.likely_selections()) {
            try {
                completed(stored, nodes_.select(stored, opset_, selection));
            } catch (const Error &) {
                continue;
            }
            return concat(". A selection such as \"", selection,
                          "\" takes recurrent nodes alone, in its order, and leaves the rest of "
                          "the graph to you; they are ",
                          nodes_.listing());
        }
        return "";
    }

    const Source &source_;
    const char *path_;
    const File &file_;
    Graph &graph_;
    int64_t opset_;
    RecurrentNodes nodes_;
};

} // namespace

// Every writer starts with the version of the format, and goes on to another field of a ModelProto.
bool recognises(std::string_view first_bytes) {
    constexpr std::string_view later_fields = "\x12\x1a\x22\x28\x32\x3a\x42\x72\xa2\xca\xd2";
    return first_bytes.size() > 2 && first_bytes[0] == '\x08' &&
           later_fields.find(first_bytes[2]) != std::string_view::npos;
}

Model import_model(const Source &source, const char *path, std::string_view selection) {
    check_size("an ONNX file's size", source.size, 0, max_file_bytes);
    const std::string outline = outline_of(source);
    File file = parse_file(outline);
    if (!file.graph || !file.opset)
        fail(RNN_BAD_FILE, "the file starts as ONNX does, but has no ",
             file.graph ? "opset" : "graph", "; it may be cut off, so copy or download it again");
    if (*file.opset < least_opset || *file.opset > most_opset)
        refuse("the file has opset ", *file.opset, "; export it with one from ", least_opset,
               " to ", most_opset);
    drop_inputs_with_initializers(*file.graph);
    return Importer(source, path, file, *file.graph, *file.opset).import(selection);
}

} // namespace rnnc::onnx
