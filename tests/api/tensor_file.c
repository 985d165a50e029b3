#include "tensor_file.h"

static size_t encode(const char *type, float value, char *to) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    uint64_t stored = bits;
    size_t size = 4;
    if (!strcmp(type, "BF16")) {
        stored = bits >> 16;
        size = 2;
    } else if (!strcmp(type, "F16")) {
        const uint32_t magnitude = fabsf(value) < 0x1p-14F
                                       ? (uint32_t)(fabsf(value) * 0x1p24F)
                                       : ((bits & INT32_MAX) >> 13) - (112 << 10);
        stored = (bits >> 31 << 15) | magnitude;
        size = 2;
    } else if (!strcmp(type, "F64")) {
        memcpy(&stored, &(double){value}, size = 8);
    }
    memcpy(to, &stored, size);
    return size;
}

void put_tensor(TensorFile *file, const char *name, const float *values, int64_t rows,
                int64_t columns) {
    if (file->omitted && !strcmp(name, file->omitted)) return;
    const char *type = file->type ? file->type : "F32";
    const size_t first = file->data_size;
    for (int64_t at = 0; at < rows * (columns ? columns : 1); at++) {
        assert_true(file->data_size + 8 < sizeof file->data);
        file->data_size += encode(type, values ? values[at] : 0, file->data + file->data_size);
    }
    char shape[64];
    snprintf(shape, sizeof shape, columns ? "%" PRId64 ",%" PRId64 : "%" PRId64, rows, columns);
    const size_t used = strlen(file->entries);
    snprintf(file->entries + used, sizeof file->entries - used,
             "%s\"%s\":{\"dtype\":\"%s\",\"shape\":[%s],\"data_offsets\":[%zu,%zu]}",
             used ? "," : "", name, type, shape, first, file->data_size);
}

static void put_side(TensorFile *file, const char *prefix, const char *suffix, const Layer *layer,
                     const Side *side) {
    static const char *const recurrent[ROLE_COUNT] = {"weight_ih", "weight_hh", "bias_ih",
                                                      "bias_hh",   NULL,        "weight_hr"};
    const int columns[ROLE_COUNT] = {layer->inputs, side_width(layer), 0, 0, 0,
                                     layer->units,  layer->units};
    for (int role = 0; role < ROLE_COUNT; role++) {
        if (!side->weights[role]) continue;
        char name[128];
        snprintf(name, sizeof name, "%s%s%s", prefix,
                 layer->cell     ? recurrent[role]
                 : columns[role] ? "weight"
                                 : "bias",
                 suffix);
        put_tensor(file, name, side->weights[role],
                   weight_count(layer, RNN_INPUT_WEIGHTS + role) /
                       (columns[role] ? columns[role] : 1),
                   columns[role]);
    }
}

void put_module(TensorFile *file, const char *prefix, const Layer *layers, int count) {
    if (count == 0) put_side(file, prefix, "", layers, layers->sides);
    for (int index = 0; index < count; index++) {
        for (int d = 0; d < side_count(layers); d++) {
            char suffix[32];
            snprintf(suffix, sizeof suffix, "_l%d%s", index, d ? "_reverse" : "");
            put_side(file, prefix, suffix, &layers[index], &layers[index].sides[d]);
        }
    }
}

rnn_status load_raw(const char *header, const char *data, size_t data_size, const char *selection,
                    rnn_model **model) {
    const uint64_t header_size = strlen(header);
    char *bytes = malloc(8 + header_size + data_size);
    memcpy(mempcpy(mempcpy(bytes, &header_size, 8), header, header_size), data, data_size);
    const rnn_status status =
        rnn_model_load_memory(bytes, (int64_t)(8 + header_size + data_size), selection, model);
    free(bytes);
    return status;
}

rnn_status load_tensors(const TensorFile *file, const char *selection, rnn_model **model) {
    char header[sizeof file->entries + 2];
    snprintf(header, sizeof header, "{%s}", file->entries);
    return load_raw(header, file->data, file->data_size, selection, model);
}

void check_loaded(const Network *network, rnn_model *model) {
    assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_LAYER_COUNT), network->layer_count);
    Trial trial = start_trial_on(network, model, RNN_ISA_BEST, 1);
    check_ragged_call(&trial, 5, 4, 0);
    end_trial(&trial);
    rnn_model_destroy(model);
}
