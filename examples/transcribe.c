/* Learns to read signals, such as Morse code, from texts that are not aligned with them, and saves
 * the model for `rnn run --ctc`. A line has a text, a tab, and samples with spaces between. Each
 * line without a text is then read.
 *
 *   cc transcribe.c $(pkg-config --cflags --libs rnn_c) -o transcribe
 *   ./transcribe reader.safetensors 1000 <signals.txt */
#define PROGRAM "transcribe"
#include "learner.h"

#include <string.h>

enum { MOST_LINES = 4096, STEPS = 256, LABELS = 64, BATCH = 16, BEAM = 8, BLANK = 0 };

/* As rows of a batch, so that any run of them is one. */
typedef struct {
    float samples[MOST_LINES][STEPS];
    int32_t lengths[MOST_LINES];
    int32_t labels[MOST_LINES][LABELS];
    int count;
} Signals;
static Signals known, unknown;

/* A character's label is one more than its place here, since the blank comes first. */
static char alphabet[128];
static float scores[BATCH * STEPS * 128];

static void add_signal(const char *text, char *samples, int line) {
    Signals *signals = *text ? &known : &unknown;
    const int row = signals->count++;
    if (row == MOST_LINES || strlen(text) > LABELS) stop("line %d is past the limits", line);
    memset(signals->labels[row], -1, sizeof *signals->labels);
    for (int at = 0; text[at]; at++) {
        if (text[at] & 0x80) stop("line %d is not in ASCII", line);
        const size_t place = strcspn(alphabet, (char[]){text[at], 0});
        alphabet[place] = text[at];
        signals->labels[row][at] = (int32_t)place + 1;
    }
    for (char *word = strtok(samples, " \r\n"), *end = NULL; word; word = strtok(NULL, " \r\n")) {
        if (signals->lengths[row] == STEPS) stop("line %d has over %d samples", line, STEPS);
        signals->samples[row][signals->lengths[row]++] = strtof(word, &end);
        if (*end) stop("line %d has a sample that is no number", line);
    }
}

/* Returns the number of scores. */
static int64_t score(rnn_session *session, const Signals *signals, int first, int64_t rows,
                     int64_t classes) {
    check(rnn_session_set_lengths(session, &signals->lengths[first], rows));
    check(rnn_execute(session, STEPS, rows, signals->samples[first], rows * STEPS, scores,
                      rows * STEPS * classes, RNN_BATCH_FIRST | RNN_USE_LENGTHS));
    return rows * STEPS * classes;
}

int main(int argc, char **argv) {
    if (argc != 3) stop("usage: transcribe NEW_MODEL TRAINING_STEPS <SIGNALS");
    static char line[1 << 16];
    for (int number = 1; fgets(line, sizeof line, stdin); number++) {
        char *tab = strchr(line, '\t');
        if (!tab) stop("line %d has no tab", number);
        *tab = 0;
        add_signal(line, tab + 1, number);
    }
    if (known.count < BATCH) stop("it needs at least %d lines with a text", BATCH);

    const int64_t classes = (int64_t)strlen(alphabet) + 1;
    rnn_model *model = NULL;
    check(rnn_model_create(1, &model));
    check(rnn_model_add_recurrent(model, RNN_CELL_LBR_GRU, 32, 0, RNN_BIDIRECTIONAL_CONCAT));
    check(rnn_model_add_dense(model, classes, RNN_IDENTITY));
    check(rnn_model_set_metadata(model, "alphabet", alphabet));
    check(rnn_model_set_metadata(model, "ctc.blank", "0"));
    Learner learner = start_learning(model, argv[1]);
    for (long step = strtol(argv[2], NULL, 10); step > 0; step--) {
        const int first = (int)(step * 37 % (known.count - BATCH + 1));
        const int64_t count = score(learner.session, &known, first, BATCH, classes);
        double loss = 0;
        check(rnn_ctc_loss(STEPS, BATCH, classes, scores, count, &known.lengths[first], BATCH,
                           BLANK, known.labels[first], (int64_t)BATCH * LABELS, scores, count,
                           &loss, RNN_BATCH_FIRST));
        descend(&learner, scores, count, loss);
    }

    for (int row = 0; row < unknown.count; row++) {
        int32_t labels[STEPS];
        const int64_t count = score(learner.session, &unknown, row, 1, classes);
        check(rnn_ctc_decode(STEPS, 1, classes, scores, count, &unknown.lengths[row], 1, BLANK,
                             BEAM, labels, STEPS, NULL, 0, 0));
        for (int at = 0; at < STEPS && labels[at] > 0; at++) putchar(alphabet[labels[at] - 1]);
        putchar('\n');
    }
    finish_learning(&learner);
    return 0;
}
