#include "commands.hpp"

#include <algorithm>
#include <iostream>
#include <utility>

namespace {

const char *name_of(int64_t constant) { return rnn_constant_name(static_cast<int32_t>(constant)); }

void show_devices() {
    const Owned<rnn_engine> engine = create_engine({});
    std::cout << "librnn_c " << rnn_version() << '\n'
              << "cpu: " << rnnc::escaped(rnn_engine_describe(engine.get()))
              << "\ninstruction sets:";
    const int64_t chosen = query(rnn_engine_query, engine, RNN_ENGINE_DEFAULT_ISA);
    for (int64_t isa = RNN_ISA_PORTABLE; isa <= query(rnn_engine_query, engine, RNN_ENGINE_MAX_ISA);
         ++isa)
        std::cout << ' ' << name_of(isa) << (isa == chosen ? " (default)" : "");
    std::cout << '\n';

    int32_t count = 0;
    check(rnn_engine_count(RNN_ENGINE_OPENCL, &count));
    // With none, the failure says what to install.
    for (int32_t index = 0; index < std::max(count, 1); ++index) {
        rnn_engine *device = nullptr;
        const rnn_status status = rnn_engine_create(RNN_ENGINE_OPENCL, index, &device);
        std::cout << "opencl:" << (count == 0 ? " none; " : std::to_string(index) + ": ")
                  << rnnc::escaped(status == RNN_OK ? rnn_engine_describe(device)
                                                    : rnn_last_error())
                  << '\n';
        rnn_engine_destroy(device);
    }
}

void show_direction(const Owned<rnn_model> &model, int32_t layer, int32_t direction) {
    std::cout << "    weights:";
    for (int32_t role = RNN_INPUT_WEIGHTS; name_of(role) != nullptr; ++role)
        if (query(rnn_model_query_weights, model, layer, direction, role, RNN_WEIGHTS_ARE_SET) != 0)
            std::cout << ' ' << name_of(role);
    const char *heading = "\n    options:";
    for (int32_t key = RNN_LAYER_GATE_ACTIVATION; name_of(key) != nullptr; ++key) {
        double value = 0;
        // An option that the layer lacks is refused.
        if (rnn_model_get_layer_option(model.get(), layer, direction, key, &value) != RNN_OK)
            continue;
        std::cout << std::exchange(heading, "") << ' ' << name_of(key) << '=';
        if (std::string_view(name_of(key)).ends_with("activation"))
            std::cout << name_of(static_cast<int64_t>(value));
        else
            std::cout << value;
    }
    std::cout << '\n';
}

void show_layer(const Owned<rnn_model> &model, int32_t layer) {
    const auto ask = [&](int32_t key) { return query(rnn_model_query_layer, model, layer, key); };
    const bool recurrent = ask(RNN_LAYER_KIND) == RNN_RECURRENT_LAYER;
    std::cout << "layer " << layer << ": "
              << name_of(ask(recurrent ? RNN_LAYER_CELL : RNN_LAYER_KIND)) << ' '
              << ask(RNN_LAYER_INPUT_SIZE) << " -> " << ask(RNN_LAYER_OUTPUT_SIZE);
    if (recurrent)
        std::cout << ", " << name_of(ask(RNN_LAYER_DIRECTION)) << ", " << ask(RNN_LAYER_HIDDEN_SIZE)
                  << " units";
    std::cout << '\n';
    for (int32_t direction = 0; direction < ask(RNN_LAYER_DIRECTION_COUNT); ++direction) {
        if (direction == 1) std::cout << "  reverse half:\n";
        show_direction(model, layer, direction);
    }
}

void show_metadata(const Owned<rnn_model> &model) {
    for (int64_t index = 0; index < query(rnn_model_query, model, RNN_MODEL_METADATA_COUNT);
         ++index) {
        const char *key = nullptr;
        const char *value = nullptr;
        check(rnn_model_get_metadata_key(model.get(), index, &key));
        check(rnn_model_get_metadata(model.get(), key, &value));
        constexpr size_t longest = 103;
        std::cout << "metadata " << rnnc::escaped(key, longest) << ": "
                  << rnnc::escaped(value, longest) << '\n';
    }
}

} // namespace

void show_info(const ModelArguments &model_arguments, const PlanArguments &plan_arguments) {
    if (model_arguments.path.empty()) return show_devices();
    const Owned<rnn_model> model = load_model(model_arguments);
    const auto ask = [&](int32_t key) { return query(rnn_model_query, model, key); };
    const int32_t steps = steps_flag_of(model);
    if (ask(RNN_MODEL_VOCABULARY_SIZE) != 0)
        std::cout << "input: a token id below " << ask(RNN_MODEL_VOCABULARY_SIZE);
    else
        std::cout << "input: width " << ask(RNN_MODEL_INPUT_SIZE);
    std::cout << (ask(RNN_MODEL_USES_ATTENTION) != 0 ? ", with attention" : "")
              << "\noutput: width " << ask(RNN_MODEL_OUTPUT_SIZE)
              << (steps == 0               ? ", at every step"
                  : steps == RNN_LAST_STEP ? ", at the last step"
                                           : ", from the final state")
              << "\nlayout: " << (is_batch_first(model) ? "[batch, steps]" : "[steps, batch]")
              << "\nparameters: " << ask(RNN_MODEL_PARAMETER_COUNT)
              << "\nprecision: " << name_of(ask(RNN_MODEL_PRECISION))
              << "\nstreams in chunks: " << (ask(RNN_MODEL_FORWARD_ONLY) != 0 ? "yes" : "no")
              << '\n';
    for (int32_t layer = 0; layer < ask(RNN_MODEL_LAYER_COUNT); ++layer) show_layer(model, layer);
    show_metadata(model);
    std::cout << "\nplan: " << rnn_plan_describe(create_plan(model, plan_arguments).get());
}
