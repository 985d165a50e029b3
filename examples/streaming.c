/* Feeds two streams one frame at a time, as a server or an audio callback would. The second stream
 * sits out some frames, then leaves, and a new one takes its row.
 *
 * The model is built by hand, so that its numbers can be checked by eye: h = (h + x) / 2.
 *
 *   cc streaming.c $(pkg-config --cflags --libs rnn_c) -o streaming && ./streaming */
#include <rnn_c.h>

#include <stdio.h>
#include <stdlib.h>

enum { STREAMS = 2, FRAMES = 6 };

static void check(rnn_status status) {
    if (status == RNN_OK) return;
    fprintf(stderr, "streaming: %s\n", rnn_last_error());
    exit(1);
}

static rnn_session *create_smoother(void) {
    const float half = 0.5F;
    rnn_model *model = NULL;
    check(rnn_model_create(1, &model));
    check(rnn_model_add_recurrent(model, RNN_CELL_VANILLA, 1, 0, RNN_FORWARD));
    check(rnn_model_set_layer_option(model, 0, RNN_ALL_DIRECTIONS, RNN_LAYER_OUTPUT_ACTIVATION,
                                     RNN_IDENTITY));
    check(rnn_model_set_weights(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_PYTORCH, &half, 1));
    check(rnn_model_set_weights(model, 0, 0, RNN_HIDDEN_WEIGHTS, RNN_PYTORCH, &half, 1));

    /* With one thread and a reserved session, a call never allocates, locks or enters the kernel.
     */
    rnn_engine *engine = NULL;
    rnn_options *options = NULL;
    rnn_plan *plan = NULL;
    rnn_session *session = NULL;
    check(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    check(rnn_options_create(&options));
    check(rnn_options_set(options, RNN_OPTION_THREADS, 1));
    check(rnn_plan_create(engine, model, options, &plan));
    check(rnn_session_create(plan, &session));
    check(rnn_session_reserve(session, 1, STREAMS));

    /* The session keeps alive what it needs. */
    rnn_plan_destroy(plan);
    rnn_options_destroy(options);
    rnn_engine_destroy(engine);
    rnn_model_destroy(model);
    return session;
}

int main(void) {
    rnn_session *session = create_smoother();
    check(rnn_session_reset(session, STREAMS));
    for (int frame = 0; frame < FRAMES; frame++) {
        const float input[STREAMS] = {64, 16};
        const int32_t has_frame[STREAMS] = {1, frame != 2};
        float output[STREAMS];
        if (frame == 4) check(rnn_session_reset_row(session, 1));
        check(rnn_session_set_lengths(session, has_frame, STREAMS));
        check(rnn_execute(session, 1, STREAMS, input, STREAMS, output, STREAMS,
                          RNN_CONTINUE | RNN_USE_LENGTHS));
        printf("frame %d: %g %g\n", frame, output[0], output[1]);
    }
    rnn_session_destroy(session);
    return 0;
}
