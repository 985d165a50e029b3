#include "formats/onnx/import.hpp"

#include "formats/onnx/advice.hpp"
#include "formats/onnx/outline.hpp"
#include "formats/onnx/selection.hpp"
#include "formats/onnx/whole_graph.hpp"
#include "graph/lowering.hpp"

namespace rnnc::onnx {
namespace {

// NOLINTNEXTLINE(misc-no-recursion): no deeper than max_nesting
void load_constants(StoredTensors &stored, Graph &graph, int64_t most_numbers) {
    for (Initializer &each : graph.initializers)
        blame_file(concat("tensor ", in_quotes(each.name)),
                   [&] { stored.load(each.tensor, most_numbers); });
    for (Node &node : graph.nodes) {
        for (Attribute &attribute : node.attributes) {
            if (attribute.type == Attribute::Type::tensor)
                blame_file("the " + node.mention(),
                           [&] { stored.load(attribute.tensor, most_numbers); });
            for (Graph &inner : attribute.graphs) load_constants(stored, inner, most_numbers);
        }
    }
}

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
        if (!selection.empty()) {
            if (nodes_.empty()) refuse_without_recurrence(file_);
            Context context(opset_, source_, path_);
            return completed(context, nodes_.select(context, selection));
        }
        graph::PortModel ports{{}, opset_};
        std::optional<Model> chain = as_chain(ports);
        if (!chain) check_operators();
        // A chain's graph needs only those numbers from which a shape might be computed.
        Context context(opset_, source_, path_);
        load_constants(context.stored, graph_, chain ? max_rank : graph::max_tensor_elements);
        ports.network = std::move(graph_);
        Model model = chain ? std::move(*chain) : completed(context, Model());
        model.set_ports(std::move(ports));
        return model;
    }

private:
    std::optional<Model> as_chain(graph::PortModel &ports) const {
        try {
            Context context(opset_, source_, path_);
            graph::ChainLinks links;
            Model model = completed(context, read_whole_graph(context, graph_, links));
            ports.chain = std::move(links);
            return model;
        } catch (const Error &error) {
            if (error.status() != RNN_UNSUPPORTED) throw;
            ports.why_no_chain = error.what();
            return std::nullopt;
        }
    }

    void check_operators() const {
        try {
            check_no_functions(file_, graph_);
            for (const std::vector<Port> *side : {&graph_.inputs, &graph_.outputs})
                for (const Port &port : *side)
                    blame_file(concat("the port ", in_quotes(port.name)),
                               [&] { graph::checked_type(static_cast<int64_t>(port.type)); });
            blame_file("its graph", [&] { const graph::ResolvedModel resolved(graph_); });
        } catch (const Error &error) {
            if (error.status() != RNN_UNSUPPORTED) throw;
            refuse(error.what(), selection_advice());
        }
    }

    Model completed(const Context &context, Model model) const {
        blame_file("its metadata", [&] {
            for (const auto &[key, value] : file_.metadata) model.set_metadata(key, value);
        });
        if (path_ != nullptr) model.add_source(path_);
        for (const std::string &external : context.stored.external_files())
            model.add_source(external);
        return model;
    }

    // Only a selection that has just been seen to load is suggested.
    std::string selection_advice() const {
        Context context(opset_, source_, path_);
        for (const std::string &selection : nodes_.likely_selections()) {
            try {
                completed(context, nodes_.select(context, selection));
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
