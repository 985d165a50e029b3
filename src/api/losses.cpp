// The entry points for the losses of a session's last call.
#include "runtime/losses.hpp"

#include "api/handles.hpp"
#include "model/constants.hpp"

using namespace rnnc;

namespace {

LossArrays loss_arrays(const float *output, int64_t output_count, float *gradient,
                       int64_t gradient_count) {
    return {buffer(output, "output", output_count, "output_count"),
            buffer(gradient, "gradient", gradient_count, "gradient_count")};
}

} // namespace

rnn_status rnn_mean_squared_error(const rnn_session *session, const float *output,
                                  int64_t output_count, const float *target, int64_t target_count,
                                  float *gradient, int64_t gradient_count, double *loss) {
    return guarded([&] {
        double &result = required(loss, "loss");
        result = target_loss(Exclusive(session)->training(), {Loss::mse},
                             loss_arrays(output, output_count, gradient, gradient_count),
                             buffer(target, "target", target_count, "target_count"));
    });
}

rnn_status rnn_loss(const rnn_session *session, int32_t kind, const float *output,
                    int64_t output_count, const float *target, int64_t target_count,
                    const float *parameters, int64_t parameter_count, const float *weights,
                    int64_t weight_count, float *gradient, int64_t gradient_count, double *loss) {
    return guarded([&] {
        double &result = required(loss, "loss");
        result = target_loss(Exclusive(session)->training(),
                             {checked<Loss>(Family::loss, "kind", kind),
                              buffer(parameters, "parameters", parameter_count, "parameter_count"),
                              buffer(weights, "weights", weight_count, "weight_count")},
                             loss_arrays(output, output_count, gradient, gradient_count),
                             buffer(target, "target", target_count, "target_count"));
    });
}

rnn_status rnn_cross_entropy(const rnn_session *session, const float *output, int64_t output_count,
                             const int32_t *labels, int64_t label_count, float *gradient,
                             int64_t gradient_count, double *loss) {
    return guarded([&] {
        double &result = required(loss, "loss");
        result = cross_entropy(Exclusive(session)->training(), {},
                               loss_arrays(output, output_count, gradient, gradient_count),
                               buffer(labels, "labels", label_count, "label_count"));
    });
}

rnn_status rnn_weighted_cross_entropy(const rnn_session *session, const float *output,
                                      int64_t output_count, const int32_t *labels,
                                      int64_t label_count, const float *weights,
                                      int64_t weight_count, double smoothing, float *gradient,
                                      int64_t gradient_count, double *loss) {
    return guarded([&] {
        double &result = required(loss, "loss");
        result =
            cross_entropy(Exclusive(session)->training(),
                          {buffer(weights, "weights", weight_count, "weight_count"), smoothing},
                          loss_arrays(output, output_count, gradient, gradient_count),
                          buffer(labels, "labels", label_count, "label_count"));
    });
}
