/* The network keeps a running sum, h += gain * x, in each of two units. With small whole numbers
 * its results and gradients are exact, so the rules can be modelled beside it, numbers and all. */
#include "choices.h"
#include "pools.h"

enum { WIDTH = 2, MOST_ROWS = 3, MOST_STEPS = 3, MOST = MOST_STEPS * MOST_ROWS * WIDTH, SLOTS = 2 };

typedef struct {
    int id; /* 0 for none */
    bool trains;
    int gain, version;
} PlanRules;

typedef struct {
    int plan; /* 0 for none */
    int version, steps, batch, flags;
    int32_t lengths[MOST_ROWS];
} RecordRules;

typedef struct {
    rnn_session *handle;
    PlanRules *plan;
    int batch, length_count;
    bool state_was_set;
    float state[MOST_ROWS][WIDTH];
    int32_t lengths[MOST_ROWS];
    RecordRules record;
} Session;

int64_t status_counts[RNN_NOT_FINITE + 1];
static Choices choices;
static PlanRules plans[32]; /* every plan so far, since sessions outlive their handles */
static int plan_count;
static rnn_plan *plan;
static Session sessions[SLOTS];
static rnn_record *record;
static RecordRules record_rules;

/* A call may break several rules, and any of them may be named. */
static unsigned faults;

static void fault_if(bool broken, rnn_status status) { faults |= (unsigned)broken << status; }

#define ACCEPTED(call) is_accepted((call), #call)
static bool is_accepted(rnn_status status, const char *call) {
    if (faults ? !(faults >> status & 1) : status != RNN_OK)
        fail_msg("%s gave %s, with faults %#x: %s", call, rnn_constant_name(status), faults,
                 rnn_last_error());
    status_counts[status]++;
    faults = 0;
    return status == RNN_OK;
}

static int pick(int bound) { return choose(&choices, bound); }

/* From 0 to `most`, or else one that is refused. */
static int64_t pick_size(int most) {
    if (!rarely(&choices)) return pick(most + 1);
    const bool is_negative = pick(2);
    fault_if(true, is_negative ? RNN_INVALID_ARGUMENT : RNN_LIMIT_EXCEEDED);
    return is_negative ? -1 : 1LL << 31;
}

static int64_t maybe_miscounted(int64_t count) {
    const bool wrong = rarely(&choices);
    fault_if(wrong, RNN_INVALID_ARGUMENT);
    return count + wrong;
}

static void pick_numbers(float *numbers, int count) {
    for (int at = 0; at < count; at++) numbers[at] = (float)(pick(7) - 3);
}

static void assert_same(const float *got, const float *wanted, int64_t count) {
    for (int64_t at = 0; at < count; at++) assert_true(got[at] == wanted[at]);
}

/* ---- Handles ---- */

static rnn_model *model_with(int gain) {
    rnn_model *model = NULL;
    OK(rnn_model_create(WIDTH, &model));
    OK(rnn_model_add_recurrent(model, RNN_CELL_VANILLA, WIDTH, 0, RNN_FORWARD));
    OK(rnn_model_set_layer_option(model, 0, 0, RNN_LAYER_OUTPUT_ACTIVATION, RNN_IDENTITY));
    OK(rnn_model_set_weights(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONNX,
                             (float[]){(float)gain, 0, 0, (float)gain}, 4));
    OK(rnn_model_set_weights(model, 0, 0, RNN_HIDDEN_WEIGHTS, RNN_ONNX, (float[]){1, 0, 0, 1}, 4));
    return model;
}

static void replace_plan(Session *unused __attribute__((unused))) {
    if (plan && pick(4)) return;
    rnn_plan_destroy(plan);
    plan = NULL;
    if (plan_count + 1 == COUNT(plans) || rarely(&choices)) return;
    const Purpose purpose = pick(3);
    rnn_model *model = model_with(1);
    plan = create_plan_for(purpose, model, pick(2) ? RNN_ISA_BEST : RNN_ISA_PORTABLE, pick(3));
    rnn_model_destroy(model);
    plan_count++;
    plans[plan_count] = (PlanRules){plan_count, purpose != INFERENCE, 1, 0};
}

static void change_weights(Session *unused __attribute__((unused))) {
    const int gain = 1 + pick(3);
    rnn_model *model = model_with(gain);
    fault_if(!plan, RNN_INVALID_ARGUMENT);
    fault_if(plan && !plans[plan_count].trains, RNN_INVALID_STATE);
    if (ACCEPTED(rnn_plan_set_weights(plan, model))) {
        plans[plan_count].gain = gain;
        plans[plan_count].version++;
    }
    rnn_model_destroy(model);
}

static void replace_session(Session *session) {
    if (session->handle && pick(4)) return;
    rnn_session_destroy(session->handle);
    *session = (Session){.plan = &plans[plan ? plan_count : 0]};
    fault_if(!plan, RNN_INVALID_ARGUMENT);
    assert_true(ACCEPTED(rnn_session_create(plan, &session->handle)) == (session->handle != NULL));
}

static rnn_session *handle_of(const Session *session) {
    fault_if(!session->handle, RNN_INVALID_ARGUMENT);
    return session->handle;
}

/* None of these changes a result. */
static void provide(Session *session) {
    static char scratch[1 << 16];
    static Pool pool;
    const bool own = pick(2);
    ACCEPTED(rnn_session_set_scratch(handle_of(session), own ? scratch + pick(64) : NULL,
                                     own ? sizeof scratch - 64 : 0));
    memset(scratch, 0xFF, sizeof scratch);
    ACCEPTED(rnn_session_set_thread_pool(handle_of(session), run_in_turn, &pool, 1 + pick(4)));
    if (pick(2)) return;
    const int64_t steps = pick_size(MOST_STEPS);
    const int64_t batch = pick_size(MOST_ROWS);
    ACCEPTED(rnn_session_reserve(handle_of(session), steps, batch));
}

/* ---- States ---- */

static void start_afresh(Session *session, int64_t batch) {
    memset(session->state, 0, sizeof session->state);
    session->batch = (int)batch;
    session->state_was_set = false;
}

static void reset(Session *session) {
    const int64_t batch = pick_size(MOST_ROWS);
    if (ACCEPTED(rnn_session_reset(handle_of(session), batch))) start_afresh(session, batch);
}

static int pick_row(const Session *session) {
    const int row = pick(MOST_ROWS + 2) - 1;
    fault_if(session->batch == 0, RNN_INVALID_STATE);
    fault_if(session->batch != 0 && (row < 0 || row >= session->batch), RNN_INVALID_ARGUMENT);
    return row;
}

static void reset_row(Session *session) {
    const int row = pick_row(session);
    if (ACCEPTED(rnn_session_reset_row(handle_of(session), row)))
        memset(session->state[row], 0, sizeof session->state[row]);
}

static int pick_batch(const Session *session) {
    return session->batch && pick(4) ? session->batch : 1 + pick(MOST_ROWS);
}

/* The network has one layer, and no cell state. */
static void set_state(Session *session) {
    float numbers[MOST + 1];
    pick_numbers(numbers, MOST_ROWS * WIDTH);
    const int layer = rarely(&choices);
    const int which = rarely(&choices) ? RNN_CELL : RNN_HIDDEN;
    const int rows = pick_batch(session);
    fault_if(layer != 0 || which != RNN_HIDDEN || (session->batch && rows != session->batch),
             RNN_INVALID_ARGUMENT);
    const int64_t count = maybe_miscounted((int64_t)rows * WIDTH);
    if (!ACCEPTED(rnn_session_set_state(handle_of(session), layer, which, numbers, count))) return;
    memcpy(session->state, numbers, sizeof session->state);
    session->batch = rows;
    session->state_was_set = true;
}

static void set_row_state(Session *session) {
    float numbers[WIDTH + 1];
    pick_numbers(numbers, WIDTH);
    const int row = pick_row(session);
    const int64_t count = maybe_miscounted(WIDTH);
    if (!ACCEPTED(
            rnn_session_set_row_state(handle_of(session), 0, RNN_HIDDEN, row, numbers, count)))
        return;
    memcpy(session->state[row], numbers, sizeof session->state[row]);
    session->state_was_set = true;
}

static void check_state(const Session *session) {
    float got[MOST];
    if (!session->handle) return;
    const int64_t count = (int64_t)(session->batch ? session->batch : MOST_ROWS) * WIDTH;
    assert_int_equal(QUERY(rnn_session_query, session->handle, RNN_SESSION_BATCH), session->batch);
    OK(rnn_session_get_state(session->handle, 0, RNN_HIDDEN, got, count));
    assert_same(got, (const float *)session->state, count);
}

/* ---- Calls ---- */

static void set_lengths(Session *session) {
    int32_t lengths[MOST_ROWS] = {0};
    const int count = pick_batch(session);
    for (int row = 0; row < count; row++) {
        lengths[row] = rarely(&choices) ? -1 : pick(MOST_STEPS + 1);
        fault_if(lengths[row] < 0, RNN_INVALID_ARGUMENT);
    }
    if (!ACCEPTED(rnn_session_set_lengths(handle_of(session), lengths, count))) return;
    memcpy(session->lengths, lengths, sizeof lengths);
    session->length_count = count;
}

static bool has_one_step(int flags) { return flags & (RNN_LAST_STEP | RNN_FINAL_STATE); }

static int offset_of(const RecordRules *call, int step, int row) {
    return WIDTH *
           (call->flags & RNN_BATCH_FIRST ? row * call->steps + step : step * call->batch + row);
}

static int64_t input_count(const RecordRules *call) {
    return (int64_t)call->steps * call->batch * WIDTH;
}
static int64_t output_count(const RecordRules *call) {
    return has_one_step(call->flags) ? (int64_t)call->batch * WIDTH : input_count(call);
}

static RecordRules pick_call(const Session *session) {
    RecordRules call = {session->plan->id, session->plan->version, pick(MOST_STEPS + 1), 0, 0, {0}};
    call.batch = rarely(&choices) ? 0 : pick_batch(session);
    call.flags = pick(8) & (pick(2) ? 7 : 3);
    call.flags |= rarely(&choices) ? pick(32) << 3 : (pick(4) << 3) % 24;
    fault_if((call.flags & RNN_ACCUMULATE) || (call.flags >> 3 & 3) == 3, RNN_INVALID_ARGUMENT);
    if (call.batch == 0) return call;

    const bool continues = call.flags & RNN_CONTINUE;
    const bool is_ragged = call.flags & RNN_USE_LENGTHS;
    fault_if(!continues && session->state_was_set, RNN_INVALID_STATE);
    fault_if(continues && session->batch && call.batch != session->batch, RNN_INVALID_ARGUMENT);
    fault_if(is_ragged && session->length_count != call.batch, RNN_INVALID_STATE);
    for (int row = 0; row < call.batch; row++) {
        call.lengths[row] = is_ragged ? session->lengths[row] : call.steps;
        fault_if(call.lengths[row] > call.steps, RNN_INVALID_ARGUMENT);
    }
    return call;
}

static void sum_forward(Session *session, const RecordRules *call, const float *input,
                        float *output) {
    for (int at = 0; at < call->batch * WIDTH; at++) {
        const int row = at / WIDTH;
        float *sum = &session->state[row][at % WIDTH];
        for (int step = 0; step < call->lengths[row]; step++) {
            const int offset = offset_of(call, step, row) + at % WIDTH;
            *sum += (float)session->plan->gain * input[offset];
            output[has_one_step(call->flags) ? at : offset] = *sum;
        }
        if (call->flags & RNN_FINAL_STATE) output[at] = *sum;
    }
}

static void execute(Session *session) {
    float input[MOST + 1];
    float got[MOST + 1];
    float wanted[MOST] = {0};
    const RecordRules call = pick_call(session);
    pick_numbers(input, (int)input_count(&call));
    const int64_t inputs = maybe_miscounted(input_count(&call));
    const int64_t outputs = maybe_miscounted(output_count(&call));
    if (!ACCEPTED(rnn_execute(handle_of(session), call.steps, call.batch, input, inputs, got,
                              outputs, call.flags)) ||
        call.batch == 0)
        return;
    if (!(call.flags & RNN_CONTINUE)) start_afresh(session, call.batch);
    session->batch = call.batch;
    session->state_was_set = false;
    sum_forward(session, &call, input, wanted);
    assert_same(got, wanted, outputs);
    if (session->plan->trains && !(call.flags & RNN_NO_RECORD)) session->record = call;
}

/* ---- Training ---- */

static void take_record(Session *session) {
    rnn_record_destroy(record);
    fault_if(session->handle && !session->record.plan, RNN_INVALID_STATE);
    record_rules = (RecordRules){0};
    if (!ACCEPTED(rnn_session_take_record(handle_of(session), &record))) return;
    record_rules = session->record;
    session->record = (RecordRules){0};
}

static void sum_backward(const RecordRules *call, int gain, const float *output_gradient,
                         float *input_gradient) {
    for (int at = 0; at < call->batch * WIDTH; at++) {
        float sum = has_one_step(call->flags) ? output_gradient[at] : 0;
        for (int step = call->lengths[at / WIDTH] - 1; step >= 0; step--) {
            const int offset = offset_of(call, step, at / WIDTH) + at % WIDTH;
            if (!has_one_step(call->flags)) sum += output_gradient[offset];
            input_gradient[offset] = (float)gain * sum;
        }
    }
}

static void backward(Session *session) {
    float given[MOST + 1];
    float got[MOST];
    float wanted[MOST] = {0};
    const bool is_own = pick(2);
    const RecordRules *call = is_own ? &session->record : &record_rules;
    pick_numbers(given, (int)output_count(call));
    fault_if(session->handle && !session->plan->trains, RNN_INVALID_STATE);
    fault_if(!call->plan, is_own ? RNN_INVALID_STATE : RNN_INVALID_ARGUMENT);
    fault_if(call->plan && call->plan != session->plan->id, RNN_INVALID_ARGUMENT);
    fault_if(call->plan && call->version != plans[call->plan].version, RNN_INVALID_STATE);
    const int64_t outputs = maybe_miscounted(output_count(call));
    const int64_t inputs = input_count(call);
    rnn_session *handle = handle_of(session);
    if (!ACCEPTED(is_own ? rnn_backward(handle, given, outputs, got, inputs, 0)
                         : rnn_backward_record(handle, record, given, outputs, got, inputs, 0)))
        return;
    sum_backward(call, session->plan->gain, given, wanted);
    assert_same(got, wanted, inputs);
}

void play_session_calls(Choices given) {
    static void (*const actions[])(Session *) = {
        replace_plan, replace_session, change_weights, provide, reset,   reset_row,
        set_state,    set_row_state,   set_lengths,    execute, execute, execute,
        execute,      take_record,     backward,       backward};
    choices = given;
    plan_count = 0;
    replace_plan(NULL);
    for (int slot = 0; slot < SLOTS; slot++) replace_session(&sessions[slot]);
    while (has_choices(&choices)) {
        Session *session = &sessions[pick(SLOTS)];
        actions[pick(COUNT(actions))](session);
        if (pick(2)) check_state(session);
    }
    rnn_plan_destroy(plan);
    plan = NULL;
    for (int slot = 0; slot < SLOTS; slot++) {
        check_state(&sessions[slot]);
        rnn_session_destroy(sessions[slot].handle);
        sessions[slot].handle = NULL;
    }
    rnn_record_destroy(record);
    record = NULL;
    record_rules = (RecordRules){0};
}
