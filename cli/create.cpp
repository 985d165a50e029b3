#include "commands.hpp"
#include "files.hpp"

#include <charconv>

namespace {

template <class Constant>
Constant named(const std::string &name, const char *what) {
    const std::map<std::string, Constant> constants = constants_by_name<Constant>();
    if (constants.contains(name)) return constants.at(name);
    std::string known;
    for (const auto &[each, constant] : constants) known += " " + each;
    fail("there is no ", what, " named \"", name, "\"; expected one of:", known);
}

int64_t parse_size(std::string_view text) {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
    if (error != std::errc() || end != text.end()) fail("expected a size after the first colon");
    return size;
}

rnn::Direction take_direction(std::string &kind) {
    for (const auto &[prefix, direction] :
         {std::pair<std::string_view, rnn::Direction>("bi-", rnn::Direction::bidirectional_concat),
          {"reverse-", rnn::Direction::reverse}}) {
        if (!kind.starts_with(prefix)) continue;
        kind.erase(0, prefix.size());
        return direction;
    }
    return rnn::Direction::forward;
}

// The activations have parts of their own, and so are not among these.
rnn::LayerOption option_named(const std::string &name) {
    std::string known;
    for (int32_t key = RNN_LAYER_OUTPUT_ALPHA; rnn_constant_name(key) != nullptr; ++key) {
        if (name == rnn_constant_name(key)) return static_cast<rnn::LayerOption>(key);
        known += rnnc::concat(" ", rnn_constant_name(key));
    }
    fail("there is no option named \"", name, "\"; expected one of:", known);
}

// An activation, or OPTION=NUMBER.
void add_setting(rnn::Model &model, const std::string &setting) {
    const int32_t layer = model.layer_count() - 1;
    const size_t equals = setting.find('=');
    if (equals == std::string::npos)
        return model.set_activation(layer, rnn::all_directions, rnn::ActivationSlot::output,
                                    named<rnn::Activation>(setting, "activation"));
    const rnn::LayerOption option = option_named(setting.substr(0, equals));
    const std::optional<double> value = rnnc::parse_number<double>(setting.substr(equals + 1));
    if (!value) fail("expected a number after \"", setting.substr(0, equals + 1), "\"");
    model.set_layer_option(layer, rnn::all_directions, option, *value);
}

// KIND:SIZE and then any settings, an activation alone, "normalization", or "residual" with a span.
void add_layer(rnn::Model &model, const std::string &layer, int64_t vocabulary) {
    std::istringstream parts(layer);
    std::string kind;
    std::string size;
    std::getline(std::getline(parts, kind, ':'), size, ':');
    if (kind == "normalization") {
        if (layer != kind) fail("a normalization takes no size and no activation");
        model.add_normalization();
    } else if (kind == "residual") {
        model.add_residual(layer == kind ? 1 : parse_size(size));
    } else if (layer == kind) {
        model.add_activation(named<rnn::Activation>(kind, "layer without a size"));
    } else if (kind == "embedding") {
        model.add_embedding(vocabulary, parse_size(size));
    } else if (kind == "dense") {
        model.add_dense(parse_size(size));
    } else {
        const rnn::Direction direction = take_direction(kind);
        const auto cell =
            kind == "conv" ? rnn::Cell::causal_convolution : named<rnn::Cell>(kind, "cell");
        model.add_recurrent(cell, parse_size(size), direction);
    }
    for (std::string setting; std::getline(parts, setting, ':');) add_setting(model, setting);
}

} // namespace

void set_metadata(rnn::Model &model, const std::vector<std::string> &entries) {
    for (const std::string &entry : entries) {
        const size_t equals = entry.find('=');
        if (equals == std::string::npos) fail("--metadata is \"", entry, "\"; expected KEY=TEXT");
        model.set_metadata(entry.substr(0, equals), entry.substr(equals + 1));
    }
}

void create_model_file(const CreateArguments &arguments) {
    check_model_output(arguments.output, arguments.overwrite);
    const bool takes_tokens = arguments.layers.front().starts_with("embedding");
    if ((takes_tokens ? arguments.vocabulary : arguments.input_size) == 0)
        fail(takes_tokens ? "a model that starts with an embedding needs --vocabulary-size"
                          : "a model without an embedding needs --input-size");
    rnn::Model model(takes_tokens ? 1 : arguments.input_size);
    for (const std::string &layer : arguments.layers) {
        try {
            add_layer(model, layer, arguments.vocabulary);
        } catch (const std::runtime_error &error) {
            fail("layer \"", layer, "\": ", error.what());
        }
    }
    set_metadata(model, arguments.metadata);
    model.initialize_weights(arguments.seed);
    model.save(arguments.output);
}
