#include "library.hpp"

#include <charconv>

std::map<std::string, int32_t> constants_from(int32_t first) {
    std::map<std::string, int32_t> constants;
    for (int32_t constant = first; rnn_constant_name(constant) != nullptr; ++constant)
        constants[rnn_constant_name(constant)] = constant;
    return constants;
}

DeviceName::DeviceName(const std::string &text) {
    if (text == "cpu") return;
    kind = RNN_ENGINE_OPENCL;
    if (text.starts_with("opencl:"))
        std::from_chars(&text[text.find(':') + 1], &text[text.size()], index);
    if (text != "opencl" && text != "opencl:" + std::to_string(index))
        fail("--device is \"", text,
             "\"; expected cpu, opencl, or opencl:NUMBER as rnn info lists it");
}

Owned<rnn_engine> create_engine(const DeviceName &device) {
    return create(rnn_engine_create, rnn_engine_destroy, device.kind, device.index);
}

Owned<rnn_model> load_model(const ModelArguments &arguments) {
    return create(rnn_model_load, rnn_model_destroy, arguments.path.c_str(),
                  arguments.selection.empty() ? nullptr : arguments.selection.c_str());
}

void set_metadata(const Owned<rnn_model> &model, const std::vector<std::string> &entries) {
    for (const std::string &entry : entries) {
        const size_t equals = entry.find('=');
        if (equals == std::string::npos) fail("--metadata is \"", entry, "\"; expected KEY=TEXT");
        check(rnn_model_set_metadata(model.get(), entry.substr(0, equals).c_str(),
                                     entry.substr(equals + 1).c_str()));
    }
}

Owned<rnn_plan> create_plan(const Owned<rnn_model> &model, const PlanArguments &arguments) {
    return create_plan_on(create_engine(arguments.device), model, arguments);
}

Owned<rnn_plan> create_plan_on(const Owned<rnn_engine> &engine, const Owned<rnn_model> &model,
                               const PlanArguments &arguments) {
    const Owned<rnn_options> options = create(rnn_options_create, rnn_options_destroy);
    check(rnn_options_set(options.get(), RNN_OPTION_THREADS, arguments.threads));
    check(rnn_options_set(options.get(), RNN_OPTION_MAX_ISA, arguments.isa));
    check(rnn_options_set(options.get(), RNN_OPTION_TRAINING, arguments.training ? 1 : 0));
    check(rnn_options_set(options.get(), RNN_OPTION_RECOMPUTE, arguments.recompute ? 1 : 0));
    check(rnn_options_set(options.get(), RNN_OPTION_FORCE_PRECISION,
                          arguments.force_precision ? 1 : 0));
    if (arguments.precision != 0)
        check(rnn_options_set(options.get(), RNN_OPTION_PRECISION, arguments.precision));
    return create(rnn_plan_create, rnn_plan_destroy, engine.get(), model.get(), options.get());
}

Owned<rnn_session> create_session(const Owned<rnn_plan> &plan) {
    return create(rnn_session_create, rnn_session_destroy, plan.get());
}

void check_attention(const Owned<rnn_plan> &plan, bool is_given) {
    if (is_given != (query(rnn_plan_query, plan, RNN_PLAN_USES_ATTENTION) != 0))
        fail(is_given ? "--attention is for a model with an AUGRU layer"
                      : "the model has an AUGRU layer, so it needs --attention");
}
