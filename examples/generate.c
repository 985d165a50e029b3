/* Learns the characters of a text, saves the model for `rnn generate`, and goes on from a prompt.
 *
 *   cc generate.c $(pkg-config --cflags --libs rnn_c) -o generate
 *   ./generate writer.safetensors 2000 "To be" <plays.txt */
#define PROGRAM "generate"
#include "learner.h"

#include <string.h>

enum { BATCH = 16, STEPS = 48, POSITIONS = BATCH * STEPS, MOST_TEXT = 1 << 24, LENGTH = 200 };

static char alphabet[128];

/* A character's token is its place in the alphabet. Any beyond ASCII counts as a space. */
static int32_t token_of(int character) {
    const char own[] = {(char)(character > 0 && character < 128 ? character : ' '), 0};
    const size_t token = strcspn(alphabet, own);
    alphabet[token] = own[0];
    return (int32_t)token;
}

static void learn(Learner *learner, const int32_t *text, long length, long steps) {
    static int32_t tokens[POSITIONS], next[POSITIONS];
    const int64_t count = POSITIONS * (int64_t)strlen(alphabet);
    float *scores = allocate(count, sizeof *scores);
    for (long step = 0; step < steps; step++) {
        for (int64_t row = 0; row < BATCH; row++) {
            /* A large prime spreads the pieces over the text. */
            const int32_t *piece = text + (step * BATCH + row) * 1000003 % (length - STEPS);
            memcpy(tokens + row * STEPS, piece, STEPS * sizeof *piece);
            memcpy(next + row * STEPS, piece + 1, STEPS * sizeof *piece);
        }
        double loss = 0;
        check(rnn_execute_tokens(learner->session, STEPS, BATCH, tokens, POSITIONS, scores, count,
                                 RNN_BATCH_FIRST));
        check(rnn_cross_entropy(learner->session, scores, count, next, POSITIONS, scores, count,
                                &loss));
        descend(learner, scores, count, loss);
    }
    free(scores);
}

int main(int argc, char **argv) {
    if (argc != 4) stop("usage: generate NEW_MODEL TRAINING_STEPS PROMPT <TEXT");
    int32_t *text = allocate(MOST_TEXT, sizeof *text);
    long length = 0;
    for (int character = 0; length < MOST_TEXT && (character = getchar()) != EOF;)
        text[length++] = token_of(character);
    if (length <= STEPS) stop("the text needs more than %d characters", STEPS);
    const int64_t prompt_length = (int64_t)strlen(argv[3]);
    int32_t *prompt = allocate(prompt_length, sizeof *prompt);
    for (int64_t at = 0; at < prompt_length; at++) prompt[at] = token_of(argv[3][at]);

    rnn_model *model = NULL;
    check(rnn_model_create(1, &model));
    check(rnn_model_add_embedding(model, (int64_t)strlen(alphabet), 32));
    check(rnn_model_add_recurrent(model, RNN_CELL_LSTM, 96, 0, RNN_FORWARD));
    check(rnn_model_add_dense(model, (int64_t)strlen(alphabet), RNN_IDENTITY));
    check(rnn_model_set_metadata(model, "alphabet", alphabet));
    Learner learner = start_learning(model, argv[1]);
    learn(&learner, text, length, strtol(argv[2], NULL, 10));

    int32_t tokens[LENGTH];
    int64_t count = 0;
    check(rnn_session_set_sampling(learner.session, 0.7, 0, 0.9, 1));
    check(rnn_generate(learner.session, prompt, prompt_length, -1, tokens, LENGTH, &count, 0));
    fputs(argv[3], stdout);
    for (int64_t at = 0; at < count; at++) putchar(alphabet[tokens[at]]);
    putchar('\n');

    finish_learning(&learner);
    free(prompt);
    free(text);
    return 0;
}
