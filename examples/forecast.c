/* Goes on with a series of one column, by a model that `rnn train` has fitted to it. The values go
 * in and come out as they are, since the scaling is in the model.
 *
 *   cc forecast.c $(pkg-config --cflags --libs rnn_c) -o forecast
 *   ./forecast trained.safetensors 14 <values.txt */
#define PROGRAM "forecast"
#include "support.h"

#include <string.h>

static void move_on(float *window, long length, float next) {
    memmove(window, window + 1, (length - 1) * sizeof *window);
    window[length - 1] = next;
}

int main(int argc, char **argv) {
    if (argc != 3) stop("usage: forecast MODEL STEPS <VALUES");
    rnn_model *model = NULL;
    const char *text = NULL;
    check(rnn_model_load(argv[1], NULL, &model));
    check(rnn_model_get_metadata(model, "forecast.window", &text));
    const long length = text ? strtol(text, NULL, 10) : 0;
    if (length < 1) stop("the model was not trained on a series");
    rnn_plan *plan = plan_of(model, 0);
    rnn_session *session = NULL;
    check(rnn_session_create(plan, &session));

    float *window = allocate(length, sizeof *window);
    long count = 0;
    for (char word[64], *end = NULL; scanf("%63s", word) == 1; count++) {
        move_on(window, length, strtof(word, &end));
        if (*end) stop("value %ld is no number", count + 1);
    }
    if (count < length) stop("the model needs the last %ld values", length);

    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        float next = 0;
        check(rnn_execute(session, length, 1, window, length, &next, 1, RNN_AS_MODEL));
        printf("%g\n", next);
        move_on(window, length, next);
    }
    free(window);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    return 0;
}
