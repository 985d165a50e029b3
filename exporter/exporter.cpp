#include "exporter/exporter.hpp"

#include "api/handles.hpp"
#include "exporter/entry_points.hpp"

namespace rnnc::exporter {

Export export_model(const rnn_model &model, const Request &request) {
    const LoweredModel lowered(model.model, request);
    Interface api(lowered, request.name);
    SourceFile file(api.macro_prefix());
    write_entry_points(lowered, api, file);
    const std::string origin =
        comment(concat("Written by rnn export-c ", rnn_version(), " from ", request.origin,
                       ", with ", request.has_int8_weights ? "int8" : "f32", " weights."));
    const SourceFile::Text source = file.text(request.header_name);
    return {.header = concat(origin, "\n", api.header()),
            .source = concat(origin, "\n", source.text),
            .arguments = api.describe_arguments(),
            .constant_bytes = source.constant_bytes,
            .code_bytes = source.code_bytes,
            .state_bytes = api.state.bytes(),
            .scratch_bytes = api.scratch.bytes()};
}

std::string as_name(std::string_view text) {
    const std::string word = word_from(text);
    if (word.empty()) return "model";
    return word.front() <= '9' ? word_from("model_" + word) : word;
}

} // namespace rnnc::exporter
