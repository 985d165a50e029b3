/* One call with a loss: a random linear function of its output and of its final states. The
 * reference can compute that loss, so finite differences give every gradient. */
#ifndef LESSON_H
#define LESSON_H

#include "trial.h"

/* Something that the loss depends on. */
typedef struct {
    const char *name;
    int layer, side, key; /* key is a role, a state, or 0 for the input and the attention */
    float *values;
    int64_t count;
    int64_t offset; /* within all the gradients */
} Variable;

typedef struct {
    const Network *network;
    int steps, batch, flags;
    int32_t *lengths;
    /* Their padding holds NaN. */
    float *input, *attention, *output_gradient;
    /* [layer][hidden or cell], each [directions, batch, width] */
    float *initial_states[MAX_LAYERS][2], *final_gradients[MAX_LAYERS][2];
    Variable variables[2 + MAX_LAYERS * (2 + 2 * ROLE_COUNT)];
    int variable_count;
    int64_t gradient_count;
} Lesson;

/* Lengths are random with RNN_USE_LENGTHS, and so are the initial states with RNN_CONTINUE. */
Lesson create_lesson(const Network *network, int steps, int batch, int flags);
void free_lesson(Lesson *lesson);
int64_t output_count(const Lesson *lesson);

/* Each returns an array that the caller frees: the output, or the variables' gradients in turn.
 * record may be NULL, for the session's own. */
float *run_forward(const Lesson *lesson, rnn_session *session);
float *run_backward(const Lesson *lesson, rnn_session *session, const rnn_record *record,
                    int flags);
float *run_lesson(const Lesson *lesson, rnn_session *session);

/* Both hold to the promised 5e-5 x max(1, the variable's largest gradient). */
void check_by_finite_differences(const Lesson *lesson, const float *gradients);
void assert_gradients_close(const Lesson *lesson, const float *got, const float *wanted);

#endif
