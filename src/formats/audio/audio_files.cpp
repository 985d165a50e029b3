// Tells the trainers' files apart, and passes on what they say about their models.
#include "formats/audio/amplifier.hpp"
#include "formats/file_ends.hpp"
#include "formats/readers.hpp"

#include <cmath>

namespace rnnc {
namespace {

struct AudioFormat {
    std::string_view key; // which only this format has
    const char *name;
    Model (*read)(const Json &file);
};

constexpr std::array audio_formats{
    AudioFormat{"in_shape", "the RTNeural model", audio::read_rtneural},
    AudioFormat{"model_data", "the GuitarML model", audio::read_guitar_ml},
    AudioFormat{"architecture", "the Neural Amp Modeler model", audio::read_nam}};

std::string as_text(const Json &value) {
    return value.is(Json::Kind::number) ? concat(value.number())
           : value.is(Json::Kind::text) ? std::string(value.text())
                                        : "";
}

// Each trainer has its own place and spelling for the sample rate, and some write it as text.
// AIDA-X prefers the one among the metadata.
void pass_metadata_on(const Json &file, Model &model) {
    if (file["metadata"].is(Json::Kind::object))
        for (const Json &entry : file["metadata"].items())
            if (const std::string text = as_text(entry); !text.empty())
                model.set_metadata(entry.key(), text);
    for (const Json &place : {file["model_data"], file, file["metadata"]})
        for (const char *key : {"samplerate", "sample_rate"})
            if (const double rate = parse_number<double>(as_text(place[key])).value_or(0); rate > 0)
                model.set_metadata("sample_rate", rate == std::trunc(rate) && rate < INT32_MAX
                                                      ? concat(static_cast<int64_t>(rate))
                                                      : concat(rate));
}

} // namespace

std::optional<Model> read_audio_model(const Source &source) {
    // Any other JSON, which may be large, is not parsed.
    const FileEnds ends(source);
    if (!ends.start().starts_with('{') ||
        std::ranges::none_of(audio_formats, [&](const AudioFormat &format) {
            return ends.hold(in_quotes(format.key));
        }))
        return std::nullopt;
    check_size("the size of its JSON", source.size, 0, JsonDocument::max_bytes);
    const JsonDocument document(source.text(0, source.size));
    const Json file = document.root();
    for (const AudioFormat &format : audio_formats)
        if (file[format.key])
            return blame_file(format.name, [&] {
                Model model = format.read(file);
                pass_metadata_on(file, model);
                return model;
            });
    return std::nullopt;
}

} // namespace rnnc
