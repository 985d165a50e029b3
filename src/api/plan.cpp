// The entry points for options and plans.
#include "api/barrier.hpp"
#include "api/handles.hpp"

using namespace rnnc;

rnn_status rnn_options_create(rnn_options **options) {
    return create(options, "options", [] { return Options(); });
}

rnn_status rnn_options_set(rnn_options *options, int32_t key, int64_t value) {
    return guarded([&] { required(options, "options").options.set(key, value); });
}

void rnn_options_destroy(rnn_options *options) { delete options; }

rnn_status rnn_plan_create(rnn_engine *engine, const rnn_model *model, const rnn_options *options,
                           rnn_plan **plan) {
    return create(plan, "plan", [&] {
        return std::make_shared<Plan>(required(engine, "engine").engine,
                                      required(model, "model").model,
                                      options != nullptr ? options->options : Options());
    });
}

rnn_status rnn_plan_query(const rnn_plan *plan, int32_t key, int64_t *value) {
    return guarded([&] { required(value, "value") = required(plan, "plan").plan->query(key); });
}

rnn_status rnn_plan_query_layer(const rnn_plan *plan, int32_t layer, int32_t key, int64_t *value) {
    return guarded(
        [&] { required(value, "value") = required(plan, "plan").plan->query_layer(layer, key); });
}

rnn_status rnn_plan_get_scratch_bytes(const rnn_plan *plan, int64_t max_steps, int64_t max_batch,
                                      int64_t *byte_count) {
    return guarded([&] {
        required(byte_count, "byte_count") =
            required(plan, "plan").plan->scratch_bytes(max_steps, max_batch);
    });
}

const char *rnn_plan_describe(const rnn_plan *plan) {
    return plan != nullptr ? plan->plan->description().c_str() : "";
}

rnn_status rnn_plan_set_weights(rnn_plan *plan, const rnn_model *model) {
    return guarded(
        [&] { required(plan, "plan").plan->set_weights(required(model, "model").model); });
}

rnn_status rnn_plan_get_weights(const rnn_plan *plan, rnn_model *model) {
    return guarded(
        [&] { required(plan, "plan").plan->get_weights(required(model, "model").model); });
}

void rnn_plan_destroy(rnn_plan *plan) { delete plan; }
