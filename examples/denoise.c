/* Takes the noise out of speech in a WAV file of 16 kHz, with GTCRN.
 *
 * The model is stream/onnx_models/gtcrn_simple.onnx from github.com/Xiaobin-Rong/gtcrn. It cleans
 * the spectrum of one frame. This program joins it into a graph from samples to samples, and
 * streams that a hop at a time, as an audio callback would. The output has the input's length,
 * channels and type of samples, and is aligned with it.
 *
 *   cc denoise.c $(pkg-config --cflags --libs rnn_c) -o denoise
 *   ./denoise gtcrn_simple.onnx noisy.wav clean.wav */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier) */
#define PROGRAM "denoise"
#include "wav_reader.h"
#include "wav_writer.h"

#include <rnn_c.h>

enum { RATE = 16000, HOP = 256 };

typedef struct {
    const char *operator_name, *inputs, *outputs, *attributes;
} Node;

/* Frames are two hops long. With a hop of silence at each end, two of them cover every sample. */
static const Node analysis[] = {
    {"Constant", "", "length", "value_int=512"},
    {"Constant", "", "hop", "value_int=256"},
    {"Constant", "", "margins", "value_ints=[0, 256, 0, 256]"},
    {"Constant", "", "third", "value_ints=[3]"},
    {"HannWindow", "length", "hann", NULL},
    {"Sqrt", "hann", "window", NULL},
    {"Pad", "noisy,margins", "padded", NULL},
    {"STFT", "padded,hop,window", "spectra", NULL},
    {"Unsqueeze", "spectra,third", "columns", NULL},
    {"Transpose", "columns", "steps", "perm=[1, 0, 2, 3, 4]"}, /* [frames, 1, 257, 1, 2] */
};

/* The window is applied twice, and Hann windows that overlap by half add up to 1. */
static const Node synthesis[] = {
    {"Constant", "", "shape", "value_ints=[1, -1, 512]"},
    {"Constant", "", "cut", "value_ints=[0, -256, 0, -256]"},
    {"Transpose", "enhanced", "halves", "perm=[1, 0, 3, 2, 4]"},
    {"DFT", "halves", "real", "inverse=1, onesided=1"},
    {"Reshape", "real,shape", "frames", NULL},
    {"Mul", "frames,window", "faded", NULL},
    {"OverlapAdd", "faded", "added", "frame_step=256"},
    {"Pad", "added,cut", "clean", NULL},
};

static void add_nodes(rnn_model *model, const Node *nodes, size_t count) {
    for (const Node *node = nodes; node < nodes + count; node++)
        check(rnn_model_add_node(model, node->operator_name, node->inputs, node->outputs,
                                 node->attributes));
}

static void check_is_gtcrn(rnn_status status) {
    if (status != RNN_OK) stop("the first file is not gtcrn_simple.onnx: %s", rnn_last_error());
}

/* The graph is written for a whole recording. Its step axis alone makes it a stream. */
static rnn_model *create_graph(const char *path) {
    rnn_model *gtcrn = NULL;
    check(rnn_model_load(path, NULL, &gtcrn));
    check_is_gtcrn(rnn_model_carry(gtcrn, "conv_cache_out", "conv_cache"));
    check_is_gtcrn(rnn_model_carry(gtcrn, "tra_cache_out", "tra_cache"));
    check_is_gtcrn(rnn_model_carry(gtcrn, "inter_cache_out", "inter_cache"));

    rnn_model *model = NULL;
    check(rnn_model_create_graph(&model));
    check(rnn_model_add_port(model, RNN_INPUT_PORT, "noisy", RNN_TYPE_F32, (int64_t[]){1, -1}, 2));
    add_nodes(model, analysis, sizeof analysis / sizeof *analysis);
    check_is_gtcrn(rnn_model_add_model(model, gtcrn, "gtcrn", "steps", "enhanced", 1));
    add_nodes(model, synthesis, sizeof synthesis / sizeof *synthesis);
    check(rnn_model_add_port(model, RNN_OUTPUT_PORT, "clean", RNN_TYPE_F32, NULL, -1));
    check(rnn_model_set_step_axis(model, "noisy", 1));
    rnn_model_destroy(gtcrn);
    return model;
}

static rnn_plan *create_plan(const char *path) {
    rnn_model *model = create_graph(path);
    rnn_engine *engine = NULL;
    rnn_options *options = NULL;
    rnn_plan *plan = NULL;
    check(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    check(rnn_options_create(&options));
    check(rnn_options_set(options, RNN_OPTION_THREADS, 1));
    /* A hop is complete only once the frame that starts with it has been heard to its end. */
    check(rnn_options_set(options, RNN_OPTION_MAX_DELAY, HOP));
    check(rnn_plan_create(engine, model, options, &plan));
    rnn_options_destroy(options);
    rnn_engine_destroy(engine);
    rnn_model_destroy(model);
    return plan;
}

/* Each channel is a stream of its own. */
typedef struct {
    rnn_session *session;
    float hop[HOP];
} Channel;

/* Returns how many samples each channel got. Silence fills up the last hop. */
static int64_t read_hop(Wav *wav, Channel *channels) {
    for (uint32_t at = 0; at < wav->channels; at++)
        memset(channels[at].hop, 0, sizeof channels[at].hop);
    for (int64_t count = 0; count < HOP; count++)
        for (uint32_t at = 0; at < wav->channels; at++)
            if (!read_sample(wav, &channels[at].hop[count])) return count;
    return HOP;
}

static void write_hop(NewWav *wav, const Channel *channels, int64_t count) {
    for (int64_t index = 0; index < count; index++) {
        for (uint32_t at = 0; at < wav->format.channels; at++) {
            const float sample = channels[at].hop[index];
            if (!isfinite(sample)) stop("the model gave NaN; samples should be from -1 to 1");
            write_sample(wav, sample);
        }
    }
}

int main(int argc, char **argv) {
    if (argc != 4) stop("usage: denoise gtcrn_simple.onnx NOISY.wav CLEAN.wav");
    Wav noisy = open_wav(argv[2]);
    if (noisy.rate != RATE)
        stop("the WAV file has %u samples a second; the model takes %d, so %s", noisy.rate, RATE,
             wav_advice);
    NewWav clean = create_wav(argv[3], &noisy);

    rnn_plan *plan = create_plan(argv[1]);
    Channel *channels = calloc(noisy.channels, sizeof *channels);
    if (channels == NULL) stop("out of memory");
    for (uint32_t at = 0; at < noisy.channels; at++) {
        check(rnn_session_create(plan, &channels[at].session));
        /* From here on a call never allocates or locks. */
        check(rnn_session_reserve(channels[at].session, HOP, 1));
    }

    /* The stream is a hop late, so each call gives the hop before, and a flush gives the last. */
    int64_t late_count = 0;
    do {
        const int64_t count = read_hop(&noisy, channels);
        if (count == 0 && late_count == 0) stop("the WAV file holds no sound");
        const int32_t flags = count > 0 ? RNN_CONTINUE : RNN_CONTINUE | RNN_FLUSH;
        for (Channel *one = channels; one < channels + noisy.channels; one++)
            check(rnn_execute(one->session, HOP, 1, one->hop, HOP, one->hop, HOP, flags));
        write_hop(&clean, channels, late_count);
        late_count = count;
    } while (late_count > 0);
    finish_wav(&clean);

    for (uint32_t at = 0; at < noisy.channels; at++) rnn_session_destroy(channels[at].session);
    free(channels);
    rnn_plan_destroy(plan);
    fclose(noisy.file);
    return 0;
}
