/* Pronounces English words with a trained bidirectional LSTM, all words as one batch with lengths.
 *
 *   cc pronounce.c $(pkg-config --cflags --libs rnn_c) -o pronounce
 *   ./pronounce demo/pronounce.safetensors knight phlogiston */
#include <rnn_c.h>

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void stop(const char *message, const char *detail) {
    fprintf(stderr, "pronounce: %s%s\n", message, detail);
    exit(1);
}

static void check(rnn_status status) {
    if (status != RNN_OK) stop(rnn_last_error(), "");
}

static void *allocate(int64_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) stop("out of memory", "");
    return memory;
}

static double milliseconds(void) {
#ifdef _WIN32
    return clock() * 1e3 / CLOCKS_PER_SEC; /* which there counts real time */
#else
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
#endif
}

static const char *metadata(const rnn_model *model, const char *key) {
    const char *value = NULL;
    check(rnn_model_get_metadata(model, key, &value));
    if (!value) stop("the model has no metadata named ", key);
    return value;
}

static void spell(const char *word, int32_t length, const char *alphabet, int32_t *tokens) {
    for (; length > 0; length--, word++, tokens++) {
        const char letter[] = {(char)tolower((unsigned char)*word), 0};
        *tokens = (int32_t)strcspn(alphabet, letter);
        if (!alphabet[*tokens]) stop("the model knows only a to z and the apostrophe, not: ", word);
    }
}

/* The labels are separated by commas. A silent letter's label is empty. */
static void print_best_label(const float *scores, int64_t label_count, const char *labels) {
    int64_t best = 0;
    for (int64_t label = 1; label < label_count; label++)
        if (scores[label] > scores[best]) best = label;
    for (; best > 0 && *labels; labels++) best -= *labels == ',';
    const int length = (int)strcspn(labels, ",");
    if (length > 0) printf(" %.*s", length, labels);
}

int main(int argc, char **argv) {
    if (argc < 3) stop("usage: pronounce MODEL WORD...", "");
    char **words = argv + 2;
    const int64_t batch = argc - 2;

    rnn_engine *engine = NULL;
    rnn_model *model = NULL;
    rnn_plan *plan = NULL;
    rnn_session *session = NULL;
    int64_t label_count = 0;
    const double start = milliseconds();
    check(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    check(rnn_model_load(argv[1], NULL, &model));
    check(rnn_plan_create(engine, model, NULL, &plan));
    check(rnn_session_create(plan, &session));
    check(rnn_plan_query(plan, RNN_PLAN_OUTPUT_SIZE, &label_count));
    const double planned = milliseconds();

    int32_t *lengths = allocate(batch, sizeof *lengths);
    int64_t steps = 0;
    for (int64_t row = 0; row < batch; row++) {
        lengths[row] = (int32_t)strlen(words[row]);
        if (lengths[row] > steps) steps = lengths[row];
    }
    int32_t *tokens = allocate(batch * steps, sizeof *tokens);
    float *scores = allocate(batch * steps * label_count, sizeof *scores);
    for (int64_t row = 0; row < batch; row++)
        spell(words[row], lengths[row], metadata(model, "alphabet"), tokens + row * steps);

    const double ready = milliseconds();
    check(rnn_session_set_lengths(session, lengths, batch));
    check(rnn_execute_tokens(session, steps, batch, tokens, batch * steps, scores,
                             batch * steps * label_count, RNN_BATCH_FIRST | RNN_USE_LENGTHS));
    const double done = milliseconds();

    for (int64_t row = 0; row < batch; row++) {
        printf("%-*s ", (int)steps, words[row]);
        for (int64_t step = 0; step < lengths[row]; step++)
            print_best_label(scores + (row * steps + step) * label_count, label_count,
                             metadata(model, "labels"));
        printf("\n");
    }
    printf("\nLoaded and compiled in %.1f ms, pronounced in %.2f ms.\n", planned - start,
           done - ready);
    printf("%s\nIt gets %s.\n", metadata(model, "credit"), metadata(model, "accuracy"));

    free(scores);
    free(tokens);
    free(lengths);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    rnn_engine_destroy(engine);
    return 0;
}
