/* Learns to tag words with a bidirectional LSTM and a CRF, saves the model, and tags a sentence.
 * The input has a word and its tag on each line, and an empty line after each sentence.
 *
 *   cc tag.c $(pkg-config --cflags --libs rnn_c) -o tag
 *   ./tag tagger.safetensors 5000 they can fish <tagged.txt */
#define PROGRAM "tag"
#include "learner.h"

#include <string.h>

enum { MOST_WORDS = 1 << 20, LONGEST = 256, MOST_TAGS = 64, BUCKETS = 4096 };

static int32_t words[MOST_WORDS], tags[MOST_WORDS];
static int starts[MOST_WORDS + 1]; /* of each sentence, and of the one after the last */
static char tag_names[MOST_TAGS][32];
static int sentences;
static int64_t classes;
static float transitions[(MOST_TAGS + 2) * MOST_TAGS], scores[LONGEST * MOST_TAGS];

/* A hash stands in for a vocabulary. */
static int32_t token_of(const char *word) {
    uint32_t hash = 0;
    while (*word) hash = hash * 31 + (unsigned char)*word++;
    return (int32_t)(hash % BUCKETS);
}

static int32_t tag_named(const char *name) {
    int32_t tag = 0;
    while (tag < classes && strcmp(tag_names[tag], name) != 0) tag++;
    if (tag == MOST_TAGS) stop("there are over %d tags", MOST_TAGS);
    if (tag == classes) snprintf(tag_names[classes++], sizeof *tag_names, "%s", name);
    return tag;
}

static void read_sentences(void) {
    int count = 0;
    char line[512], word[256], tag[32];
    for (int number = 1; fgets(line, sizeof line, stdin); number++) {
        const int fields = sscanf(line, "%255s %31s", word, tag);
        if (fields == 1) stop("line %d has no tag", number);
        if (fields == 2) {
            if (count == MOST_WORDS || count - starts[sentences] == LONGEST)
                stop("line %d is past the limits", number);
            words[count] = token_of(word);
            tags[count++] = tag_named(tag);
        } else if (count > starts[sentences]) {
            starts[++sentences] = count;
        }
    }
    if (count > starts[sentences]) starts[++sentences] = count;
    if (sentences == 0) stop("there is no sentence to learn from");
}

/* The transitions are the caller's own weights, here with plain gradient descent. */
static void learn(Learner *learner, int sentence) {
    static float gradient[(MOST_TAGS + 2) * MOST_TAGS];
    const int first = starts[sentence];
    const int64_t steps = starts[sentence + 1] - first, count = steps * classes;
    const int64_t transition_count = (classes + 2) * classes;
    double loss = 0;
    check(rnn_execute_tokens(learner->session, steps, 1, &words[first], steps, scores, count, 0));
    check(rnn_crf_loss(steps, 1, classes, scores, count, NULL, 0, transitions, transition_count,
                       &tags[first], steps, scores, count, gradient, transition_count, &loss, 0));
    descend(learner, scores, count, loss);
    for (int64_t at = 0; at < transition_count; at++) transitions[at] -= 0.05F * gradient[at];
}

/* So that the file has all that another program needs. */
static void note_crf(rnn_model *model) {
    static char text[sizeof transitions * 5];
    int end = 0;
    for (int64_t at = 0; at < (classes + 2) * classes; at++)
        end += sprintf(text + end, "%.9g\n", transitions[at]);
    check(rnn_model_set_metadata(model, "transitions", text));
    end = 0;
    for (int tag = 0; tag < classes; tag++) end += sprintf(text + end, "%s\n", tag_names[tag]);
    check(rnn_model_set_metadata(model, "tags", text));
}

int main(int argc, char **argv) {
    const int64_t steps = argc - 3;
    if (steps < 1 || steps > LONGEST) stop("usage: tag NEW_MODEL TRAINING_STEPS WORD... <TAGGED");
    read_sentences();
    rnn_model *model = NULL;
    check(rnn_model_create(1, &model));
    check(rnn_model_add_embedding(model, BUCKETS, 16));
    check(rnn_model_add_recurrent(model, RNN_CELL_LSTM, 32, 0, RNN_BIDIRECTIONAL_CONCAT));
    check(rnn_model_add_dense(model, classes, RNN_IDENTITY));
    Learner learner = start_learning(model, argv[1]);
    for (long step = strtol(argv[2], NULL, 10); step > 0; step--)
        learn(&learner, (int)(step % sentences));
    note_crf(model);

    int32_t tokens[LONGEST], found[LONGEST];
    for (int at = 0; at < steps; at++) tokens[at] = token_of(argv[3 + at]);
    check(rnn_execute_tokens(learner.session, steps, 1, tokens, steps, scores, steps * classes,
                             RNN_NO_RECORD));
    check(rnn_crf_decode(steps, 1, classes, scores, steps * classes, NULL, 0, transitions,
                         (classes + 2) * classes, found, steps, NULL, 0, 0));
    for (int at = 0; at < steps; at++) printf("%s %s\n", argv[3 + at], tag_names[found[at]]);
    finish_learning(&learner);
    return 0;
}
