/* SGD and AdamW against their formulas in float64, and the weights from which training starts. */
#include "lesson.h"

#include <float.h>

typedef struct {
    Network network;
    rnn_model *model;
    rnn_plan *plan;
    rnn_session *session;
    rnn_optimizer *optimizer;
    int64_t count;
} Student;

/* Wide enough for several threads to share a step. */
static Student enrol(int kind, int isa, int threads) {
    seed_random(1);
    Student student = {.network = {.inputs = 1}};
    add_embedding(&student.network, 11, 7);
    Layer *lstm = add_recurrent(&student.network, RNN_CELL_LSTM, 9, 5, RNN_BIDIRECTIONAL_SUM);
    add_weights(lstm, RNN_PEEPHOLE_WEIGHTS);
    add_weights(lstm, RNN_INITIAL_HIDDEN);
    add_recurrent(&student.network, RNN_CELL_GRU, 290, 0, RNN_FORWARD);
    add_dense(&student.network, 3, RNN_IDENTITY);
    student.model = build_model(&student.network);
    student.plan = create_plan_for(TRAINING, student.model, isa, threads);
    student.session = session_on(student.plan);
    student.count = QUERY(rnn_plan_query, student.plan, RNN_PLAN_PARAMETER_COUNT);
    OK(rnn_optimizer_create(student.plan, kind, &student.optimizer));
    return student;
}

static void dismiss(Student *student) {
    rnn_plan_destroy(student->plan);
    rnn_optimizer_destroy(student->optimizer);
    rnn_session_destroy(student->session);
    rnn_model_destroy(student->model);
    free_network(&student->network);
}

/* In the order of the flat gradient. */
static float *flat_weights(const rnn_model *model) {
    float *flat =
        non_null(calloc(QUERY(rnn_model_query, model, RNN_MODEL_PARAMETER_COUNT), sizeof *flat));
    float *next = flat;
    for (int layer = 0; layer < QUERY(rnn_model_query, model, RNN_MODEL_LAYER_COUNT); layer++) {
        for (int side = 0;
             side < QUERY(rnn_model_query_layer, model, layer, RNN_LAYER_DIRECTION_COUNT); side++) {
            for (int role = RNN_INPUT_WEIGHTS; role <= LAST_ROLE; role++) {
                if (!QUERY(rnn_model_query_weights, model, layer, side, role, RNN_WEIGHTS_ARE_SET))
                    continue;
                const int64_t count =
                    QUERY(rnn_model_query_weights, model, layer, side, role, RNN_WEIGHTS_COUNT);
                OK(rnn_model_get_weights(model, layer, side, role, RNN_PYTORCH, next, count));
                next += count;
            }
        }
    }
    return flat;
}

static float *weights_of(const Student *student) {
    OK(rnn_plan_get_weights(student->plan, student->model));
    return flat_weights(student->model);
}

static void assert_same_and_free(float *first, float *second, int64_t count) {
    assert_memory_equal(first, second, count * sizeof *first);
    free(first);
    free(second);
}

static double ask(const Student *student, int key) {
    double value = 0;
    OK(rnn_optimizer_get(student->optimizer, key, &value));
    return value;
}

/* Returns the gradient, which the caller frees. */
static float *take_random_step(const Student *student, int seed, float size) {
    seed_random(seed);
    float *gradient = random_floats(student->count, size);
    OK(rnn_session_set_flat_gradient(student->session, gradient, student->count));
    OK(rnn_optimizer_step(student->optimizer, student->session));
    return gradient;
}

static const double rate = 0.05, decay = 0.3, bound = 20, momentum = 0.8, beta2 = 0.7,
                    epsilon = 0.01;

static void move_weight(int kind, int step, double slope, double *weight, double *moments) {
    if (kind == RNN_SGD) {
        moments[0] = momentum * moments[0] + slope + decay * *weight;
        *weight -= rate * moments[0];
        return;
    }
    moments[0] = momentum * moments[0] + (1 - momentum) * slope;
    moments[1] = beta2 * moments[1] + (1 - beta2) * slope * slope;
    *weight -= rate * decay * *weight + rate * moments[0] / (1 - pow(momentum, step)) /
                                            (sqrt(moments[1] / (1 - pow(beta2, step))) + epsilon);
}

static void check_formulas(int kind) {
    Student student = enrol(kind, RNN_ISA_BEST, 1);
    OK(rnn_optimizer_set(student.optimizer, RNN_OPTIMIZER_LEARNING_RATE, rate));
    OK(rnn_optimizer_set(student.optimizer, RNN_OPTIMIZER_WEIGHT_DECAY, decay));
    OK(rnn_optimizer_set(student.optimizer, RNN_OPTIMIZER_MAX_GRADIENT_NORM, bound));
    OK(rnn_optimizer_set(student.optimizer,
                         kind == RNN_SGD ? RNN_OPTIMIZER_MOMENTUM : RNN_OPTIMIZER_BETA1, momentum));
    if (kind == RNN_ADAMW) {
        OK(rnn_optimizer_set(student.optimizer, RNN_OPTIMIZER_BETA2, beta2));
        OK(rnn_optimizer_set(student.optimizer, RNN_OPTIMIZER_EPSILON, epsilon));
    }
    float *weights = weights_of(&student);
    double *wanted = non_null(calloc(student.count, sizeof *wanted));
    double *moments = non_null(calloc(2 * student.count, sizeof *moments));
    for (int64_t at = 0; at < student.count; at++) wanted[at] = weights[at];
    for (int step = 1; step <= 4; step++) {
        float *gradient = take_random_step(&student, step, step % 2 ? 1 : 0.03F);
        double norm = 0;
        for (int64_t at = 0; at < student.count; at++) norm += (double)gradient[at] * gradient[at];
        norm = sqrt(norm);
        assert_int_equal(norm > bound, step % 2);
        assert_true(fabs(ask(&student, RNN_OPTIMIZER_GRADIENT_NORM) / norm - 1) < 1e-9);
        for (int64_t at = 0; at < student.count; at++)
            move_weight(kind, step, gradient[at] * fmin(1, bound / norm), &wanted[at],
                        &moments[2 * at]);
        OK(rnn_session_get_flat_gradient(student.session, weights, student.count));
        assert_same_and_free(weights, gradient, student.count);
        weights = weights_of(&student);
        assert_close("weights", weights, wanted, student.count);
    }
    free(moments);
    free(wanted);
    free(weights);
    dismiss(&student);
}

TEST(sgd_follows_its_formula) { check_formulas(RNN_SGD); }
TEST(adamw_follows_its_formula) { check_formulas(RNN_ADAMW); }

TEST(after_a_step_the_plan_computes_what_a_new_one_would) {
    FOR_EACH_ISA(isa) {
        Student student = enrol(RNN_ADAMW, isa, 3);
        Lesson lesson = create_lesson(&student.network, 3, 2, 0);
        free(run_lesson(&lesson, student.session));
        OK(rnn_optimizer_step(student.optimizer, student.session));
        REFUSED(rnn_backward(student.session, lesson.output_gradient, 18, NULL, 0, 0),
                RNN_INVALID_STATE, "weights have changed");
        OK(rnn_plan_get_weights(student.plan, student.model));
        rnn_plan *fresh = create_plan_for(TRAINING, student.model, isa, 1);
        rnn_session *session = session_on(fresh);
        assert_same_and_free(run_lesson(&lesson, student.session), run_lesson(&lesson, session),
                             lesson.gradient_count);
        lesson.flags = RNN_NO_RECORD;
        assert_same_and_free(run_forward(&lesson, student.session), run_forward(&lesson, session),
                             18);
        rnn_session_destroy(session);
        rnn_plan_destroy(fresh);
        free_lesson(&lesson);
        dismiss(&student);
    }
}

TEST(a_saved_state_resumes_to_the_same_bits_on_other_kernels_and_threads) {
    Student first = enrol(RNN_ADAMW, RNN_ISA_PORTABLE, 1);
    Student second = enrol(RNN_ADAMW, RNN_ISA_BEST, 3);
    for (int step = 0; step < 2; step++) free(take_random_step(&first, step, 1));
    const int64_t count = (int64_t)ask(&first, RNN_OPTIMIZER_MOMENT_COUNT);
    assert_int_equal(count, 2 * first.count);
    float *state = guarded_allocate(count);
    OK(rnn_optimizer_get_moments(first.optimizer, state, count));
    OK(rnn_plan_get_weights(first.plan, first.model));

    OK(rnn_plan_set_weights(second.plan, first.model));
    OK(rnn_optimizer_set_moments(second.optimizer, state, count));
    OK(rnn_optimizer_set(second.optimizer, RNN_OPTIMIZER_STEP_COUNT,
                         ask(&first, RNN_OPTIMIZER_STEP_COUNT)));
    state[count - 1] = -1;
    REFUSED(rnn_optimizer_set_moments(second.optimizer, state, count), RNN_INVALID_ARGUMENT,
            "negative");
    REFUSED(rnn_optimizer_set_moments(second.optimizer, state, 1), RNN_INVALID_ARGUMENT,
            "MOMENT_COUNT");
    for (Student **each = (Student *[]){&first, &second, NULL}; *each; each++) {
        OK(rnn_optimizer_set((*each)->optimizer, RNN_OPTIMIZER_MAX_GRADIENT_NORM, 1));
        free(take_random_step(*each, 2, 1));
    }
    assert_same_and_free(weights_of(&first), weights_of(&second), first.count);
    guarded_free(state, count);
    dismiss(&second);
    dismiss(&first);
}

TEST(a_refused_step_changes_nothing) {
    Student student = enrol(RNN_SGD, RNN_ISA_BEST, 1);
    Student other = enrol(RNN_SGD, RNN_ISA_BEST, 1);
    rnn_optimizer *optimizer = student.optimizer;
    REFUSED(rnn_optimizer_step(optimizer, student.session), RNN_INVALID_STATE,
            "rnn_backward first");
    REFUSED(rnn_optimizer_step(optimizer, other.session), RNN_INVALID_ARGUMENT, "another plan");
    float *gradient = random_floats(student.count, 1);
    const float too_large[] = {NAN, INFINITY, 1e21F};
    for (int round = 0; round < COUNT(too_large); round++) {
        gradient[student.count - 1] = too_large[round];
        OK(rnn_session_set_flat_gradient(student.session, gradient, student.count));
        REFUSED(rnn_optimizer_step(optimizer, student.session), RNN_NOT_FINITE,
                "no step was taken");
    }
    REFUSED(rnn_optimizer_set(optimizer, RNN_OPTIMIZER_BETA1, 0.5), RNN_INVALID_ARGUMENT,
            "sgd has no beta1");
    REFUSED(rnn_optimizer_set(optimizer, RNN_OPTIMIZER_MOMENTUM, 1), RNN_INVALID_ARGUMENT,
            "less than 1");
    REFUSED(rnn_optimizer_set(optimizer, RNN_OPTIMIZER_LEARNING_RATE, NAN), RNN_INVALID_ARGUMENT,
            "finite");
    REFUSED(rnn_optimizer_set(optimizer, RNN_OPTIMIZER_GRADIENT_NORM, 1), RNN_INVALID_ARGUMENT,
            "only be read");
    REFUSED(rnn_optimizer_set(optimizer, RNN_SGD, 1), RNN_INVALID_ARGUMENT, "key");
    assert_true(ask(&student, RNN_OPTIMIZER_STEP_COUNT) == 0);
    assert_same_and_free(weights_of(&student), weights_of(&other), student.count);
    free(gradient);
    dismiss(&other);
    dismiss(&student);
}

static rnn_model *initialized(int64_t seed) {
    rnn_model *model = NULL;
    OK(rnn_model_create(1, &model));
    OK(rnn_model_add_embedding(model, 100, 50));
    OK(rnn_model_add_recurrent(model, RNN_CELL_LSTM, 400, 32, RNN_BIDIRECTIONAL_CONCAT));
    OK(rnn_model_add_dense(model, 2000, RNN_IDENTITY));
    OK(rnn_model_initialize_weights(model, seed));
    return model;
}

/* `limit` is 0 for the standard normal distribution. Returns the first weight. */
static float check_distribution(const rnn_model *model, int layer, int side, int role,
                                double limit) {
    const int64_t count =
        QUERY(rnn_model_query_weights, model, layer, side, role, RNN_WEIGHTS_COUNT);
    float *weights = guarded_allocate(count);
    OK(rnn_model_get_weights(model, layer, side, role, RNN_PYTORCH, weights, count));
    const double deviation = limit > 0 ? limit / sqrt(3) : 1;
    double sum = 0;
    double squares = 0;
    double largest = 0;
    for (int64_t at = 0; at < count; at++) {
        sum += weights[at] / deviation;
        squares += pow(weights[at] / deviation, 2);
        largest = fmax(largest, fabsf(weights[at]));
    }
    assert_true(fabs(sum) < 5 * sqrt((double)count));
    assert_true(fabs(squares / (double)count - 1) < 0.1);
    assert_true(limit > 0 ? largest <= (float)limit : largest > 3);
    const float first = weights[0];
    guarded_free(weights, count);
    return first;
}

TEST(initial_weights_are_seeded_and_drawn_as_pytorchs) {
    rnn_model *models[] = {initialized(5), initialized(5), initialized(6)};
    check_distribution(models[0], 0, 0, RNN_EMBEDDING_WEIGHTS, 0);
    float last = 0;
    for (int role = RNN_INPUT_WEIGHTS; role <= RNN_PROJECTION_WEIGHTS; role++) {
        for (int side = 0; side < 2 && role != RNN_PEEPHOLE_WEIGHTS; side++) {
            const float first = check_distribution(models[0], 1, side, role, 1 / sqrt(400));
            assert_true(first != last &&
                        first != check_distribution(models[2], 1, side, role, 0.05));
            last = first;
        }
    }
    check_distribution(models[0], 2, 0, RNN_INPUT_WEIGHTS, 1 / sqrt(64));
    check_distribution(models[0], 2, 0, RNN_INPUT_BIAS, 1 / sqrt(64));
    assert_false(
        QUERY(rnn_model_query_weights, models[0], 1, 0, RNN_PEEPHOLE_WEIGHTS, RNN_WEIGHTS_ARE_SET));
    assert_same_and_free(flat_weights(models[0]), flat_weights(models[1]),
                         QUERY(rnn_model_query, models[0], RNN_MODEL_PARAMETER_COUNT));
    for (int at = 0; at < COUNT(models); at++) rnn_model_destroy(models[at]);
}

/* Pushes one weight, which starts at `start`, outward until a step is refused. */
static void check_the_last_step(int precision, int kind, float start, double step_rate,
                                float most) {
    Student student = {.network = {.inputs = 2}};
    WEIGHTS(add_dense(&student.network, 2, RNN_IDENTITY)->sides, RNN_INPUT_WEIGHTS)[3] = start;
    student.model = build_model_in(precision, &student.network);
    student.plan = create_plan_for(TRAINING, student.model, RNN_ISA_BEST, 1);
    student.session = session_on(student.plan);
    OK(rnn_optimizer_create(student.plan, kind, &student.optimizer));
    OK(rnn_optimizer_set(student.optimizer, RNN_OPTIMIZER_LEARNING_RATE, step_rate));
    OK(rnn_optimizer_set(student.optimizer, RNN_OPTIMIZER_WEIGHT_DECAY, 0));
    if (kind == RNN_SGD) OK(rnn_optimizer_set(student.optimizer, RNN_OPTIMIZER_MOMENTUM, 0.5));
    OK(rnn_session_set_flat_gradient(student.session, (float[6]){[3] = -0.5F}, 6));
    int steps = 0;
    while (steps < 1000 && rnn_optimizer_step(student.optimizer, student.session) == RNN_OK)
        steps++;

    const int64_t moment_count = kind == RNN_SGD ? 6 : 12;
    float moments[2][12];
    float *before = weights_of(&student);
    assert_true(before[3] <= most && before[3] + 1.01 * step_rate > most);
    OK(rnn_optimizer_get_moments(student.optimizer, moments[0], moment_count));
    REFUSED(rnn_optimizer_step(student.optimizer, student.session), RNN_NOT_FINITE,
            "input_weights of layer 0", rnn_constant_name(precision), "no step was taken");
    OK(rnn_optimizer_get_moments(student.optimizer, moments[1], moment_count));
    assert_memory_equal(moments[0], moments[1], moment_count * sizeof(float));
    assert_same_and_free(before, weights_of(&student), 6);
    assert_true(ask(&student, RNN_OPTIMIZER_STEP_COUNT) == steps);
    float output[2];
    OK(rnn_execute(student.session, 1, 1, (float[]){0, 0}, 2, output, 2, 0));
    assert_true(isfinite(output[0]) && isfinite(output[1]));
    dismiss(&student);
}

TEST(no_step_takes_a_weight_past_what_the_precision_holds) {
    for (int kind = RNN_SGD; kind <= RNN_ADAMW; kind++) {
        check_the_last_step(RNN_F16, kind, 65000, 2000, 65504);
        check_the_last_step(RNN_F16, kind, 0, 700, 65504);
        check_the_last_step(RNN_BF16, kind, 0, 3e28, 1e30F);
        check_the_last_step(RNN_F32, kind, 0, 1e37, FLT_MAX);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sgd_follows_its_formula),
        cmocka_unit_test(adamw_follows_its_formula),
        cmocka_unit_test(after_a_step_the_plan_computes_what_a_new_one_would),
        cmocka_unit_test(a_saved_state_resumes_to_the_same_bits_on_other_kernels_and_threads),
        cmocka_unit_test(a_refused_step_changes_nothing),
        cmocka_unit_test(initial_weights_are_seeded_and_drawn_as_pytorchs),
        cmocka_unit_test(no_step_takes_a_weight_past_what_the_precision_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
