#include "formats/onnx/import.hpp"

#include "formats/onnx/advice.hpp"
#include "formats/onnx/outline.hpp"
#include "formats/onnx/selection.hpp"
#include "formats/onnx/whole_graph.hpp"

namespace rnnc::onnx {
namespace {

class Importer {
public:
    Importer(const Source &source, const char *path, const File &file, const Graph &graph,
             int64_t opset)
        : source_(source), path_(path), file_(file), graph_(graph), opset_(opset), nodes_(graph) {}

    Model import(std::string_view selection) const {
        if (nodes_.empty()) {
            check_for_known_obstacles(file_, graph_);
            refuse_without_recurrence(file_);
        }
        if (!selection.empty()) {
            Context context(opset_, source_, path_);
            return completed(context, nodes_.select(context, selection));
        }
        try {
            check_for_known_obstacles(file_, graph_);
            Context context(opset_, source_, path_);
            return completed(context, read_whole_graph(context, graph_));
        } catch (const Error &error) {
            if (error.status() != RNN_UNSUPPORTED) throw;
            refuse(error.what(), selection_advice());
        }
    }

private:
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
    const Graph &graph_;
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
    const File file = parse_file(outline);
    if (!file.graph || !file.opset)
        fail(RNN_BAD_FILE, "the file starts as ONNX does, but has no ",
             file.graph ? "opset" : "graph", "; it may be cut off, so copy or download it again");
    if (*file.opset < least_opset || *file.opset > most_opset)
        refuse("the file has opset ", *file.opset, "; export it with one from ", least_opset,
               " to ", most_opset);
    return Importer(source, path, file, *file.graph, *file.opset).import(selection);
}

} // namespace rnnc::onnx
