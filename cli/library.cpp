#include "library.hpp"

namespace {

template <class Handle, class Create, class... Arguments>
Owned<Handle> create(Create function, void (*destroy)(Handle *), Arguments... arguments) {
    Handle *handle = nullptr;
    check(function(arguments..., &handle));
    return {handle, destroy};
}

} // namespace

Owned<rnn_engine> create_engine() {
    return create(rnn_engine_create, rnn_engine_destroy, RNN_ENGINE_CPU, 0);
}

Owned<rnn_model> load_model(const ModelArguments &arguments) {
    return create(rnn_model_load, rnn_model_destroy, arguments.path.c_str(),
                  arguments.selection.empty() ? nullptr : arguments.selection.c_str());
}

Owned<rnn_plan> create_plan(const Owned<rnn_model> &model, const PlanArguments &arguments) {
    const Owned<rnn_options> options = create(rnn_options_create, rnn_options_destroy);
    check(rnn_options_set(options.get(), RNN_OPTION_THREADS, arguments.threads));
    check(rnn_options_set(options.get(), RNN_OPTION_MAX_ISA, arguments.isa));
    return create(rnn_plan_create, rnn_plan_destroy, create_engine().get(), model.get(),
                  options.get());
}

Owned<rnn_session> create_session(const Owned<rnn_plan> &plan) {
    return create(rnn_session_create, rnn_session_destroy, plan.get());
}
