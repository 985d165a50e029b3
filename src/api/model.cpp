// The entry points for models.
#include "api/arguments.hpp"
#include "api/barrier.hpp"
#include "api/handles.hpp"
#include "formats/readers.hpp"
#include "runtime/session.hpp"
#include "runtime/weight_tensors.hpp"

using namespace rnnc;

namespace {

Model &model_of(rnn_model *handle) { return required(handle, "model").model; }
const Model &model_of(const rnn_model *handle) { return required(handle, "model").model; }

ActivationKind as_activation(int32_t activation) {
    return checked<ActivationKind>(Family::activation, "activation", activation);
}
int32_t as_option(int32_t key) { return check_constant(Family::layer_option, "key", key); }
std::string_view as_selection(const char *selection) {
    return selection != nullptr ? selection : "";
}

} // namespace

rnn_status rnn_model_create(int64_t input_size, rnn_model **model) {
    return create(model, "model", [&] { return Model(input_size); });
}

rnn_status rnn_model_add_recurrent(rnn_model *model, int32_t cell, int64_t hidden_size,
                                   int64_t projection_size, int32_t direction) {
    return guarded([&] {
        model_of(model).add_recurrent(
            cell, hidden_size, projection_size,
            checked<Direction>(Family::direction, "direction", direction));
    });
}

rnn_status rnn_model_add_dense(rnn_model *model, int64_t output_size, int32_t activation) {
    return guarded([&] { model_of(model).add_dense(output_size, as_activation(activation)); });
}

rnn_status rnn_model_add_activation(rnn_model *model, int32_t activation) {
    return guarded([&] { model_of(model).add_activation(as_activation(activation)); });
}

rnn_status rnn_model_add_scaling(rnn_model *model, int32_t activation) {
    return guarded([&] { model_of(model).add_scaling(as_activation(activation)); });
}

rnn_status rnn_model_add_residual(rnn_model *model, int64_t span) {
    return guarded([&] { model_of(model).add_residual(span); });
}

rnn_status rnn_model_add_embedding(rnn_model *model, int64_t vocabulary_size, int64_t output_size) {
    return guarded([&] { model_of(model).add_embedding(vocabulary_size, output_size); });
}

rnn_status rnn_model_add_normalization(rnn_model *model, double epsilon) {
    return guarded([&] { model_of(model).add_normalization(epsilon); });
}

rnn_status rnn_model_set_layer_option(rnn_model *model, int32_t layer, int32_t direction_index,
                                      int32_t key, double value) {
    return guarded(
        [&] { model_of(model).set_option(layer, direction_index, as_option(key), value); });
}

rnn_status rnn_model_get_layer_option(const rnn_model *model, int32_t layer,
                                      int32_t direction_index, int32_t key, double *value) {
    return guarded([&] {
        required(value, "value") = model_of(model).option(layer, direction_index, as_option(key));
    });
}

rnn_status rnn_model_set_weights(rnn_model *model, int32_t layer, int32_t direction_index,
                                 int32_t role, int32_t convention, const float *data,
                                 int64_t count) {
    return guarded([&] {
        model_of(model).set_weights(layer, direction_index, as_role(role),
                                    as_convention(convention),
                                    buffer(data, "data", count, "count"));
    });
}

rnn_status rnn_model_get_weights(const rnn_model *model, int32_t layer, int32_t direction_index,
                                 int32_t role, int32_t convention, float *data, int64_t count) {
    return guarded([&] {
        model_of(model).get_weights(layer, direction_index, as_role(role),
                                    as_convention(convention),
                                    buffer(data, "data", count, "count"));
    });
}

rnn_status rnn_model_set_weights_tensor(rnn_model *model, int32_t layer, int32_t direction_index,
                                        int32_t role, int32_t convention,
                                        const rnn_tensor *weights) {
    return guarded([&] {
        set_weights(model_of(model),
                    {layer, direction_index, as_role(role), as_convention(convention)},
                    required(weights, "weights").held);
    });
}

rnn_status rnn_model_get_weights_tensor(const rnn_model *model, int32_t layer,
                                        int32_t direction_index, int32_t role, int32_t convention,
                                        rnn_tensor *weights) {
    return guarded([&] {
        get_weights(model_of(model),
                    {layer, direction_index, as_role(role), as_convention(convention)},
                    required(weights, "weights").held);
    });
}

rnn_status rnn_model_initialize_weights(rnn_model *model, int64_t seed) {
    return guarded([&] { model_of(model).initialize_weights(seed); });
}

rnn_status rnn_model_set_call_flags(rnn_model *model, int32_t flags) {
    return guarded([&] { model_of(model).set_call_flags(flags); });
}

rnn_status rnn_model_query(const rnn_model *model, int32_t key, int64_t *value) {
    return guarded([&] { required(value, "value") = model_of(model).query(key); });
}

rnn_status rnn_model_query_layer(const rnn_model *model, int32_t layer, int32_t key,
                                 int64_t *value) {
    return guarded([&] {
        required(value, "value") = query_layer(model_of(model).structure().layer(layer), key);
    });
}

rnn_status rnn_model_query_weights(const rnn_model *model, int32_t layer, int32_t direction_index,
                                   int32_t role, int32_t key, int64_t *value) {
    return guarded([&] {
        required(value, "value") =
            model_of(model).query_weights(layer, direction_index, as_role(role), key);
    });
}

rnn_status rnn_model_set_precision(rnn_model *model, int32_t precision) {
    return guarded([&] {
        model_of(model).set_precision(
            checked<Precision>(Family::precision, "precision", precision));
    });
}

rnn_status rnn_model_set_data_quantization(rnn_model *model, int32_t type, double scale,
                                           double shift) {
    return guarded(
        [&] { model_of(model).set_data_coding(checked_coding(as_type(type), scale, shift)); });
}

rnn_status rnn_model_get_data_quantization(const rnn_model *model, int32_t *type, double *scale,
                                           double *shift) {
    return guarded([&] {
        const Coding &coding = model_of(model).data_coding();
        std::tie(required(type, "type"), required(scale, "scale"), required(shift, "shift")) =
            std::tuple(static_cast<int32_t>(coding.type), coding.scale, coding.shift);
    });
}

rnn_status rnn_model_set_weight_scales(rnn_model *model, int32_t layer, int32_t direction_index,
                                       int32_t role, int32_t convention, const float *scales,
                                       int64_t count) {
    return guarded([&] {
        model_of(model).set_scales(layer, direction_index, as_role(role), as_convention(convention),
                                   buffer(scales, "scales", count, "count"));
    });
}

rnn_status rnn_model_get_weight_scales(const rnn_model *model, int32_t layer,
                                       int32_t direction_index, int32_t role, int32_t convention,
                                       float *scales, int64_t count) {
    return guarded([&] {
        model_of(model).get_scales(layer, direction_index, as_role(role), as_convention(convention),
                                   buffer(scales, "scales", count, "count"));
    });
}

rnn_status rnn_model_calibrate(rnn_model *model, int32_t type, const rnn_tensor *input) {
    return guarded([&] {
        const rnn_tensor &sample = required(input, "input");
        model_of(model).set_data_coding(
            calibrate(model_of(model), sample.engine, sample.held, as_type(type)));
    });
}

rnn_status rnn_model_set_metadata(rnn_model *model, const char *key, const char *value) {
    return guarded([&] {
        if (value == nullptr) return model_of(model).remove_metadata(required_text(key, "key"));
        model_of(model).set_metadata(required_text(key, "key"), value);
    });
}

rnn_status rnn_model_get_metadata(const rnn_model *model, const char *key, const char **value) {
    return guarded([&] {
        const Metadata &metadata = model_of(model).metadata();
        const auto found = metadata.find(required_text(key, "key"));
        required(value, "value") = found != metadata.end() ? found->second.c_str() : nullptr;
    });
}

rnn_status rnn_model_get_metadata_key(const rnn_model *model, int64_t index, const char **key) {
    return guarded([&] {
        const Metadata &metadata = model_of(model).metadata();
        if (index < 0 || index >= std::ssize(metadata))
            fail(RNN_INVALID_ARGUMENT, "index is ", index, ", but the model has ",
                 counted(std::ssize(metadata), "metadata key"), ", numbered from 0");
        required(key, "key") = std::next(metadata.begin(), index)->first.c_str();
    });
}

rnn_status rnn_model_load(const char *path, const char *selection, rnn_model **model) {
    return create(model, "model", [&] {
        return load_model_file(required_text(path, "path"), as_selection(selection));
    });
}

rnn_status rnn_model_load_memory(const void *bytes, int64_t byte_count, const char *selection,
                                 rnn_model **model) {
    return create(model, "model", [&] {
        const auto span =
            buffer(static_cast<const char *>(bytes), "bytes", byte_count, "byte_count");
        return load_model(memory_source(span), as_selection(selection));
    });
}

rnn_status rnn_model_get_source(const rnn_model *model, int64_t index, const char **path) {
    return guarded([&] {
        const std::vector<std::string> &sources = model_of(model).sources();
        if (index < 0 || index >= std::ssize(sources))
            fail(RNN_INVALID_ARGUMENT, "index is ", index, ", but the model was loaded from ",
                 counted(std::ssize(sources), "file"), ", numbered from 0");
        required(path, "path") = sources[index].c_str();
    });
}

rnn_status rnn_model_save(const rnn_model *model, const char *path) {
    return guarded([&] { save_model(model_of(model), required_text(path, "path")); });
}

void rnn_model_destroy(rnn_model *model) { delete model; }
