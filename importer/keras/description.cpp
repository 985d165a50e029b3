#include "importer/keras/description.hpp"

#include "importer/keras/layer_kinds.hpp"

namespace rnnc::importer::keras {
namespace {

constexpr int64_t max_described_layers = 65535;
constexpr int64_t max_name_bytes = 1024;

// "GlobalMaxPooling1D" becomes "global_max_pooling1d", and "LSTMCell" "lstm_cell".
std::string in_snake_case(std::string_view name) {
    const auto is_upper = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
    const auto is_lower = [](char letter) { return letter >= 'a' && letter <= 'z'; };
    std::string words;
    for (size_t at = 0; at < name.size(); ++at) {
        if (at > 0 && is_upper(name[at]) &&
            (is_lower(name[at - 1]) || (at + 1 < name.size() && is_lower(name[at + 1]))))
            words += '_';
        words += is_upper(name[at]) ? static_cast<char>(name[at] - 'A' + 'a') : name[at];
    }
    return words;
}

bool is_keras_module(std::string_view module) {
    const std::string_view package = module.substr(0, module.find('.'));
    return package == "keras" || package == "tf_keras" || package == "tensorflow";
}

[[noreturn]] void refuse_class(const Layer &layer) {
    constexpr const char *advice = "; export the model to ONNX, as docs/bring-your-model.md shows";
    if (layer.class_name == "Lambda")
        refuse(layer.mention(), " holds Python code, which is never run", advice);
    refuse(layer.mention(),
           " is of a custom class, whose code the file lacks, or of one of "
           "Keras's that is not read",
           advice);
}

class Describer {
public:
    explicit Describer(const Version &version) : version_(version) {}

    Layer describe(const Json &entry, std::string_view outer_name, int64_t depth) {
        check_size("the depth of its layers", depth, 0, graph::max_nesting);
        check_size("the number of its layers", ++count_, 0, max_described_layers);
        Layer layer{entry["class_name"].text(), "", entry, entry["config"], nullptr};
        if (layer.class_name == "Model") layer.class_name = "Functional";
        layer.name = entry["name"].text(layer.config["name"].text(outer_name));
        check_size("the length of a layer's name", std::ssize(layer.name), 0, max_name_bytes);
        // Only .keras names a class's module. In .h5 a custom class may bear the name of one that
        // Keras added later.
        layer.kind = find_kind(layer);
        if (layer.kind == nullptr || !version_.is_from(layer.kind->since) ||
            !is_keras_module(entry["module"].text("keras")))
            refuse_class(layer);
        blame_file(layer.mention(), [&] {
            if (layer.config["quantization_config"] ||
                layer.config["dtype"]["class_name"].text("").starts_with("Quantized"))
                refuse("it is quantized; save the model as it was before, and then narrow it with "
                       "`rnn convert --precision int8`");
            if (layer.kind->slots != nullptr) layer.slots = layer.kind->slots(layer);
        });
        add_parts(layer, depth + 1);
        return layer;
    }

private:
    void add_parts(Layer &layer, int64_t depth) {
        const Json &config = layer.config;
        const auto add = [&](const Json &entry, const std::string &folder) {
            layer.parts.emplace_back(describe(entry, layer.name, depth)).folder = folder;
        };
        const auto add_all = [&](const Json &entries, const char *folder) {
            for (const Json &entry : entries.items())
                add(entry, folder + in_snake_case(entry["class_name"].text()));
        };
        if (layer.is_model()) {
            add_all(config.is(Json::Kind::list) ? config : config["layers"], "layers/");
        } else if (layer.class_name == "StackedRNNCells") {
            add_all(config["cells"], "cells/");
        } else if (layer.class_name == "RNN") {
            add(config["cell"], "cell");
        } else if (layer.class_name == "TimeDistributed") {
            add(config["layer"], "layer");
        } else if (layer.class_name == "Bidirectional") {
            add(config["layer"], "forward_layer");
            add(config[config["backward_layer"] ? "backward_layer" : "layer"], "backward_layer");
        }
    }

    const Version &version_;
    int64_t count_ = 0;
};

} // namespace

Version::Version(std::string_view text, std::string_view backend)
    : is_theanos(backend == "theano") {
    std::array<int, 3> numbers{};
    const std::vector<std::string_view> parts = split(text, '.');
    for (size_t at = 0; at < std::min(parts.size(), numbers.size()); ++at)
        std::from_chars(parts[at].data(), parts[at].data() + parts[at].size(), numbers.at(at));
    release = {numbers[0], numbers[1], numbers[2]};
    if (numbers[0] != 2 && numbers[0] != 3)
        refuse("its keras_version is ", in_quotes(text), "; files of Keras 2 and 3 are read",
               numbers[0] == 1 ? ", so load it in Keras 2.2 and save it again" : "");
    is_tensorflows = is_from({2, 4, 0}) || (text.ends_with("-tf") && is_from({2, 2, 4}));
}

std::string Layer::mention() const {
    constexpr size_t longest_class = 80;
    return concat("the ", escaped(class_name, longest_class), " ", in_quotes(name));
}

Layer describe_model(const Json &entry, const Version &version) {
    const std::string_view class_name = entry["class_name"].text();
    if (class_name != "Sequential" && class_name != "Functional" && class_name != "Model")
        refuse("the model is of the custom class ", in_quotes(class_name),
               ", whose code the file lacks; export it to ONNX, as docs/bring-your-model.md shows");
    return Describer(version).describe(entry, "model", 0);
}

std::vector<Json> listed(const Json &list) {
    if (!list.is(Json::Kind::object)) return list.items();
    const Json items = list[list["items"] ? "items" : "config"];
    if (!items.is(Json::Kind::list)) list.refuse("a list");
    return items.items();
}

graph::Shape integers_in(const Json &list, size_t count, int64_t least, int64_t most) {
    graph::Shape values;
    const std::vector<Json> items = list.kind() < Json::Kind::list
                                        ? std::vector(std::max<size_t>(count, 1), list)
                                        : listed(list);
    if ((count != 0 && items.size() != count) || std::ssize(items) > graph::max_rank)
        list.refuse(count != 0 ? counted(static_cast<int64_t>(count), "number") : "a shorter list");
    for (const Json &item : items) values.push_back(item.integer(least, most));
    return values;
}

FloatArray numbers_in(const Json &value) {
    return (value.is(Json::Kind::object) ? value["config"]["value"] : value).array();
}

} // namespace rnnc::importer::keras
