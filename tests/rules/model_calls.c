#include "choices.h"

enum { MOST_LAYERS = 4, MOST_NUMBERS = 4096, STEPS = 2, BATCH = 3 };

static Choices choices;
static rnn_model *model;
static float numbers[MOST_NUMBERS];

static int pick(int bound) { return choose(&choices, bound); }

/* One of the `count` constants from `first` on, or rarely any other number. */
static int32_t constant(int32_t first, int count) {
    const int32_t wild[] = {first - 1, first + count, 0, -1, INT32_MIN, INT32_MAX, RNN_TYPE_S8};
    return rarely(&choices) ? wild[pick(COUNT(wild))] : first + pick(count);
}

static int64_t size(void) {
    const int64_t wild[] = {0, -1, INT64_MIN, INT64_MAX, (1LL << 32) + 1};
    return rarely(&choices) ? wild[pick(COUNT(wild))] : 1 + pick(9);
}

static double number(void) {
    const double wild[] = {0, 1, 1, 0.5, -2, 1e300, 1e-300, INFINITY, -INFINITY, NAN};
    return pick(3) ? wild[pick(COUNT(wild))] : constant(RNN_IDENTITY, 14);
}

static int64_t ask(int key) { return QUERY(rnn_model_query, model, key); }

static uint64_t summary(void) {
    uint64_t sum = 0;
    for (int key = RNN_MODEL_INPUT_SIZE; key <= RNN_MODEL_CALL_FLAGS; key++)
        sum = sum * 1000003 + ask(key);
    return sum;
}

static bool is_accepted(rnn_status status) {
    assert_true(status == RNN_OK || status == RNN_INVALID_ARGUMENT || status == RNN_UNSUPPORTED ||
                status == RNN_INVALID_STATE || status == RNN_LIMIT_EXCEEDED);
    assert_true(status == RNN_OK || strncmp(rnn_last_error(), "rnn_", 4) == 0);
    status_counts[status]++;
    return status == RNN_OK;
}

static rnn_status add_layer(void) {
    const int64_t units = size();
    const int32_t activation = constant(RNN_IDENTITY, 14);
    const int32_t cell = constant(RNN_CELL_VANILLA, 7);
    const int64_t projection = pick(4) ? 0 : size();
    switch (pick(8)) {
    case 0: return rnn_model_add_dense(model, units, activation);
    case 1: return rnn_model_add_activation(model, activation);
    case 2: return rnn_model_add_embedding(model, size(), units);
    case 3: return rnn_model_add_normalization(model, number());
    default:
        return rnn_model_add_recurrent(model, cell, units, projection, constant(RNN_FORWARD, 4));
    }
}

static rnn_status change_model(void) {
    const int layers = (int)ask(RNN_MODEL_LAYER_COUNT);
    const int32_t layer = constant(0, layers ? layers : 1);
    const int32_t direction = pick(2) ? 0 : constant(RNN_ALL_DIRECTIONS, 3);
    const int32_t role = constant(RNN_INPUT_WEIGHTS, 11);
    const int32_t convention = constant(RNN_PYTORCH, 4);
    const double value = number();
    int64_t count = 1;
    rnn_model_query_weights(model, layer, direction, role, RNN_WEIGHTS_COUNT, &count);
    switch (pick(layers < MOST_LAYERS ? 14 : 10)) {
    case 0: return rnn_model_set_precision(model, constant(RNN_F32, 6));
    case 1: return rnn_model_set_call_flags(model, pick(32));
    case 2: return rnn_model_initialize_weights(model, size());
    case 3:
        return rnn_model_set_data_quantization(model, constant(RNN_TYPE_U8, 2), value, number());
    case 4:
        return rnn_model_set_weight_scales(model, layer, direction, role, convention,
                                           (float[]){(float)fmin(value, 1e38)}, 1);
    case 5:
    case 6:
        return rnn_model_set_weights(model, layer, direction, role, convention, numbers,
                                     count + rarely(&choices));
    case 7:
    case 8:
    case 9:
        return rnn_model_set_layer_option(model, layer, direction,
                                          constant(RNN_LAYER_GATE_ACTIVATION, 13), value);
    default: return add_layer();
    }
}

static void run(rnn_plan *plan, bool trains) {
    static float output[MOST_NUMBERS];
    static const int32_t tokens[STEPS * BATCH];
    const int flags = (int)ask(RNN_MODEL_CALL_FLAGS);
    const int64_t inputs = ask(RNN_MODEL_INPUT_SIZE) * STEPS * BATCH;
    const int64_t outputs = ask(RNN_MODEL_OUTPUT_SIZE) * BATCH *
                            (flags & (RNN_LAST_STEP | RNN_FINAL_STATE) ? 1 : STEPS);
    rnn_session *session = session_on(plan);
    if (ask(RNN_MODEL_USES_ATTENTION))
        OK(rnn_session_set_attention(session, numbers, COUNT(tokens)));
    if (ask(RNN_MODEL_VOCABULARY_SIZE))
        OK(rnn_execute_tokens(session, STEPS, BATCH, tokens, inputs, output, outputs, flags));
    else
        OK(rnn_execute(session, STEPS, BATCH, numbers, inputs, output, outputs, flags));
    if (trains) OK(rnn_backward(session, numbers, outputs, NULL, 0, 0));
    rnn_session_destroy(session);
}

void play_model_calls(Choices given) {
    choices = given;
    for (int at = 0; at < MOST_NUMBERS; at++) numbers[at] = (float)(at % 9) / 8;
    const int isa = pick(2) ? RNN_ISA_BEST : RNN_ISA_PORTABLE;
    const Purpose purpose = pick(3);
    if (!is_accepted(rnn_model_create(size(), &model))) return;
    while (has_choices(&choices)) {
        const uint64_t before = summary();
        if (!is_accepted(change_model())) assert_int_equal(summary(), before);
    }
    if (ask(RNN_MODEL_LAYER_COUNT) != 0) {
        const bool trains = purpose != INFERENCE && ask(RNN_MODEL_PRECISION) <= RNN_F16;
        OK(rnn_model_initialize_weights(model, 0));
        rnn_plan *plan = create_plan_for(trains ? purpose : INFERENCE, model, isa, 1);
        run(plan, trains);
        rnn_plan_destroy(plan);
    }
    rnn_model_destroy(model);
}
