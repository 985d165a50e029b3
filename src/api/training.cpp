// The entry points for backward calls, gradients and records.
#include "api/arguments.hpp"
#include "api/handles.hpp"
#include "model/constants.hpp"
#include "runtime/weight_tensors.hpp"

using namespace rnnc;

namespace {

BackwardRequest backward_request(const float *output_gradient, int64_t output_count,
                                 float *input_gradient, int64_t input_count, int32_t flags) {
    return {buffer(output_gradient, "output_gradient", output_count, "output_count"),
            buffer(input_gradient, "input_gradient", input_count, "input_count"), flags};
}

} // namespace

rnn_status rnn_session_set_dropout(rnn_session *session, double probability, int64_t seed) {
    return guarded([&] { Exclusive(session)->training().set_dropout(probability, seed); });
}

rnn_status rnn_backward(rnn_session *session, const float *output_gradient, int64_t output_count,
                        float *input_gradient, int64_t input_count, int32_t flags) {
    return guarded([&] {
        const Exclusive held(session);
        held->training().backward(
            held->training().own_record(),
            backward_request(output_gradient, output_count, input_gradient, input_count, flags));
    });
}

rnn_status rnn_backward_record(rnn_session *session, const rnn_record *record,
                               const float *output_gradient, int64_t output_count,
                               float *input_gradient, int64_t input_count, int32_t flags) {
    return guarded([&] {
        Exclusive(session)->training().backward(
            required(record, "record").record,
            backward_request(output_gradient, output_count, input_gradient, input_count, flags));
    });
}

rnn_status rnn_backward_tensors(rnn_session *session, const rnn_record *record,
                                const rnn_tensor *output_gradient, rnn_tensor *input_gradient,
                                int32_t flags) {
    return guarded([&] {
        const Exclusive held(session);
        held->training().backward(
            record != nullptr ? record->record : held->training().own_record(),
            required(output_gradient, "output_gradient").held,
            input_gradient != nullptr ? &input_gradient->held : nullptr, flags);
    });
}

rnn_status rnn_session_get_gradient_tensor(const rnn_session *session, int32_t layer,
                                           int32_t direction_index, int32_t role,
                                           int32_t convention, rnn_tensor *gradient) {
    return guarded([&] {
        const Exclusive held(session);
        const Tensor &numbers = required(gradient, "gradient").held;
        const WeightsName name{layer, direction_index, as_role(role), as_convention(convention)};
        check_weights_shape("gradient", numbers, held->training().plan().structure(), name);
        numbers.check_holds_numbers("gradient");
        std::vector<float> values(numbers.count());
        held->training().get_gradient(layer, direction_index, name.role, name.convention, values);
        numbers.write_all(values);
    });
}

rnn_status rnn_session_get_gradient(const rnn_session *session, int32_t layer,
                                    int32_t direction_index, int32_t role, int32_t convention,
                                    float *data, int64_t count) {
    return guarded([&] {
        Exclusive(session)->training().get_gradient(layer, direction_index, as_role(role),
                                                    as_convention(convention),
                                                    buffer(data, "data", count, "count"));
    });
}

rnn_status rnn_session_get_attention_gradient(const rnn_session *session, float *data,
                                              int64_t count) {
    return guarded([&] {
        Exclusive(session)->training().get_attention_gradient(buffer(data, "data", count, "count"));
    });
}

rnn_status rnn_session_get_flat_gradient(const rnn_session *session, float *data, int64_t count) {
    return guarded([&] {
        Exclusive(session)->training().get_flat_gradient(buffer(data, "data", count, "count"));
    });
}

rnn_status rnn_session_set_flat_gradient(rnn_session *session, const float *data, int64_t count) {
    return guarded([&] {
        Exclusive(session)->training().set_flat_gradient(buffer(data, "data", count, "count"));
    });
}

rnn_status rnn_model_freeze(rnn_model *model, const char *name, int32_t is_frozen) {
    return guarded([&] {
        if (is_frozen != 0 && is_frozen != 1)
            fail(RNN_INVALID_ARGUMENT, "is_frozen is ", is_frozen, "; expected 0 or 1");
        required(model, "model").model.freeze(required_text(name, "name"), is_frozen == 1);
    });
}

rnn_status rnn_session_bind_gradient(rnn_session *session, int32_t side, const char *name,
                                     rnn_tensor *gradient) {
    return guarded([&] {
        Exclusive(session)->ports().bind_gradient(check_constant(Family::port_side, "side", side),
                                                  required_text(name, "name"), shared(gradient));
    });
}

rnn_status rnn_session_run_backward(rnn_session *session, const rnn_record *record, int32_t flags) {
    return guarded([&] {
        const Exclusive held(session);
        Training &training = held->training();
        held->ports().backward(training, record != nullptr ? record->record : training.own_record(),
                               flags);
    });
}

rnn_status rnn_session_take_record(rnn_session *session, rnn_record **record) {
    return create(record, "record", [&] { return Exclusive(session)->training().take_record(); });
}

rnn_status rnn_record_query(const rnn_record *record, int32_t key, int64_t *value) {
    return guarded(
        [&] { required(value, "value") = required(record, "record").record.query(key); });
}

void rnn_record_destroy(rnn_record *record) { delete record; }
