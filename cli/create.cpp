#include "commands.hpp"
#include "files.hpp"

#include <charconv>

namespace {

int32_t named(const std::string &name, int32_t first, const char *what) {
    const std::map<std::string, int32_t> constants = constants_from(first);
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

int32_t take_direction(std::string &kind) {
    for (const auto &[prefix, direction] :
         {std::pair<std::string_view, int32_t>("bi-", RNN_BIDIRECTIONAL_CONCAT),
          {"reverse-", RNN_REVERSE}}) {
        if (!kind.starts_with(prefix)) continue;
        kind.erase(0, prefix.size());
        return direction;
    }
    return RNN_FORWARD;
}

// KIND:SIZE, KIND:SIZE:ACTIVATION, an activation alone, or "normalization".
void add_layer(const Owned<rnn_model> &model, const std::string &layer, int64_t vocabulary) {
    std::istringstream parts(layer);
    std::string kind;
    std::string size;
    std::string activation;
    std::getline(std::getline(std::getline(parts, kind, ':'), size, ':'), activation);
    const auto index = static_cast<int32_t>(query(rnn_model_query, model, RNN_MODEL_LAYER_COUNT));
    if (kind == "normalization") {
        if (layer != kind) fail("a normalization takes no size and no activation");
        constexpr double pytorch_epsilon = 1e-5;
        check(rnn_model_add_normalization(model.get(), pytorch_epsilon));
    } else if (layer == kind) {
        check(rnn_model_add_activation(model.get(),
                                       named(kind, RNN_IDENTITY, "layer without a size")));
    } else if (kind == "embedding") {
        check(rnn_model_add_embedding(model.get(), vocabulary, parse_size(size)));
    } else if (kind == "dense") {
        check(rnn_model_add_dense(model.get(), parse_size(size), RNN_IDENTITY));
    } else {
        const int32_t direction = take_direction(kind);
        const int32_t cell = named(kind, RNN_CELL_VANILLA, "cell");
        check(rnn_model_add_recurrent(model.get(), cell, parse_size(size), 0, direction));
    }
    if (!activation.empty())
        check(rnn_model_set_layer_option(model.get(), index, RNN_ALL_DIRECTIONS,
                                         RNN_LAYER_OUTPUT_ACTIVATION,
                                         named(activation, RNN_IDENTITY, "activation")));
}

} // namespace

void create_model_file(const CreateArguments &arguments) {
    check_model_output(arguments.output, arguments.overwrite);
    const bool takes_tokens = arguments.layers.front().starts_with("embedding");
    if ((takes_tokens ? arguments.vocabulary : arguments.input_size) == 0)
        fail(takes_tokens ? "a model that starts with an embedding needs --vocabulary-size"
                          : "a model without an embedding needs --input-size");
    const Owned<rnn_model> model =
        create(rnn_model_create, rnn_model_destroy, takes_tokens ? 1 : arguments.input_size);
    for (const std::string &layer : arguments.layers) {
        try {
            add_layer(model, layer, arguments.vocabulary);
        } catch (const std::runtime_error &error) {
            fail("layer \"", layer, "\": ", error.what());
        }
    }
    set_metadata(model, arguments.metadata);
    check(rnn_model_initialize_weights(model.get(), arguments.seed));
    check(rnn_model_save(model.get(), arguments.output.c_str()));
}
