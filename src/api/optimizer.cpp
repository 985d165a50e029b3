// The entry points for optimizers.
#include "api/handles.hpp"
#include "model/constants.hpp"

using namespace rnnc;

namespace {

int32_t as_key(int32_t key) { return check_constant(Family::optimizer_key, "key", key); }

} // namespace

rnn_status rnn_optimizer_create(rnn_plan *plan, int32_t kind, rnn_optimizer **optimizer) {
    return create(optimizer, "optimizer", [&] {
        return Optimizer(required(plan, "plan").plan,
                         checked<Optimizer::Kind>(Family::optimizer, "kind", kind));
    });
}

rnn_status rnn_optimizer_set(rnn_optimizer *optimizer, int32_t key, double value) {
    return guarded([&] { Exclusive(optimizer)->set(as_key(key), value); });
}

rnn_status rnn_optimizer_get(const rnn_optimizer *optimizer, int32_t key, double *value) {
    return guarded([&] { required(value, "value") = Exclusive(optimizer)->get(as_key(key)); });
}

rnn_status rnn_optimizer_step(rnn_optimizer *optimizer, rnn_session *session) {
    return guarded([&] { Exclusive(optimizer)->step(Exclusive(session)->training()); });
}

rnn_status rnn_optimizer_get_moments(const rnn_optimizer *optimizer, float *data, int64_t count) {
    return guarded(
        [&] { Exclusive(optimizer)->get_moments(buffer(data, "data", count, "count")); });
}

rnn_status rnn_optimizer_set_moments(rnn_optimizer *optimizer, const float *data, int64_t count) {
    return guarded(
        [&] { Exclusive(optimizer)->set_moments(buffer(data, "data", count, "count")); });
}

void rnn_optimizer_destroy(rnn_optimizer *optimizer) { delete optimizer; }
