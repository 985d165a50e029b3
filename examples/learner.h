/* What the examples that train have in common: all but their data and their loss. */
#pragma once

#include "support.h"

typedef struct {
    const char *path;
    rnn_model *model;
    rnn_plan *plan;
    rnn_session *session;
    rnn_optimizer *optimizer;
    long steps;
} Learner;

/* From random weights. It owns the model, and will save it under that path, which must be new. */
static inline Learner start_learning(rnn_model *model, const char *path) {
    FILE *existing = fopen(path, "rb");
    if (existing) fclose(existing), stop("%s exists; name a new file", path);
    check(rnn_model_initialize_weights(model, 0));
    Learner learner = {.path = path, .model = model, .plan = plan_of(model, 1)};
    check(rnn_session_create(learner.plan, &learner.session));
    check(rnn_optimizer_create(learner.plan, RNN_ADAMW, &learner.optimizer));
    check(rnn_optimizer_set(learner.optimizer, RNN_OPTIMIZER_LEARNING_RATE, 0.01));
    check(rnn_optimizer_set(learner.optimizer, RNN_OPTIMIZER_MAX_GRADIENT_NORM, 1));
    return learner;
}

/* With the gradient of the last call's output. */
static inline void descend(Learner *learner, const float *gradient, int64_t count, double loss) {
    check(rnn_backward(learner->session, gradient, count, NULL, 0, 0));
    check(rnn_optimizer_step(learner->optimizer, learner->session));
    if (++learner->steps % 100 == 0) fprintf(stderr, "step %ld: loss %.3f\n", learner->steps, loss);
}

static inline void finish_learning(Learner *learner) {
    check(rnn_plan_get_weights(learner->plan, learner->model));
    check(rnn_model_save(learner->model, learner->path));
    rnn_optimizer_destroy(learner->optimizer);
    rnn_session_destroy(learner->session);
    rnn_plan_destroy(learner->plan);
    rnn_model_destroy(learner->model);
}
