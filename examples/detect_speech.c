/* Prints the spans of speech in a WAV file, as seconds from its start, with Silero VAD.
 *
 * The model is silero_vad.onnx from the silero-vad package. Each call gives it 32 ms of sound and
 * gets the probability that this is speech. Its state stays in the session from call to call.
 *
 *   cc detect_speech.c $(pkg-config --cflags --libs rnn_c) -o detect_speech
 *   ./detect_speech silero_vad.onnx talk.wav */
#define PROGRAM "detect_speech"
#include "wav_reader.h"

#include <rnn_c.h>

/* Samples at 16 kHz; 8 kHz has half as many. The model reads the end of the last frame again. */
enum { FRAME = 512, CONTEXT = 64 };

/* Speech starts above one probability and ends below a lower one, so that it does not flicker. */
static const float starts_at = 0.5F;
static const float ends_below = 0.35F;
static const double shortest_pause = 0.1; /* seconds */
static const double shortest_speech = 0.25;

/* The mean of the channels. Returns false at the end of the sound. */
static bool read_mean(Wav *wav, float *mean) {
    float sum = 0;
    for (uint32_t channel = 0; channel < wav->channels; channel++) {
        float sample = 0;
        if (!read_sample(wav, &sample)) return false;
        sum += sample;
    }
    *mean = sum / (float)wav->channels;
    return true;
}

/* ---- The model ---- */

/* Each run of the session reads `window` and `rate`, and writes `probability`. */
static rnn_session *create_detector(const char *path, float *window, int64_t window_size,
                                    int64_t *rate, float *probability) {
    rnn_model *model = NULL;
    check(rnn_model_load(path, NULL, &model));
    if (rnn_model_carry(model, "stateN", "state") != RNN_OK)
        stop("the first file is not silero_vad.onnx: %s", rnn_last_error());

    rnn_engine *engine = NULL;
    rnn_options *options = NULL;
    rnn_plan *plan = NULL;
    rnn_session *session = NULL;
    check(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    check(rnn_options_create(&options));
    check(rnn_options_set(options, RNN_OPTION_THREADS, 1));
    check(rnn_plan_create(engine, model, options, &plan));
    check(rnn_session_create(plan, &session));

    const int64_t input_shape[] = {1, window_size};
    const int64_t output_shape[] = {1, 1};
    rnn_tensor *input = NULL;
    rnn_tensor *scalar = NULL;
    rnn_tensor *output = NULL;
    check(rnn_tensor_wrap(engine, RNN_TYPE_F32, input_shape, NULL, 2, window, window_size, &input));
    check(rnn_tensor_wrap(engine, RNN_TYPE_S64, NULL, NULL, 0, rate, 1, &scalar));
    check(rnn_tensor_wrap(engine, RNN_TYPE_F32, output_shape, NULL, 2, probability, 1, &output));
    check(rnn_session_bind_input(session, "input", input));
    check(rnn_session_bind_input(session, "sr", scalar));
    check(rnn_session_bind_output(session, "output", output));
    /* From here on a run never allocates or locks, so it could stand in an audio callback. */
    check(rnn_session_prepare(session));

    /* The session keeps alive what it needs. */
    rnn_tensor_destroy(output);
    rnn_tensor_destroy(scalar);
    rnn_tensor_destroy(input);
    rnn_plan_destroy(plan);
    rnn_options_destroy(options);
    rnn_engine_destroy(engine);
    rnn_model_destroy(model);
    return session;
}

/* ---- From probabilities to spans ---- */

typedef struct {
    double start; /* seconds, or -1 outside speech */
    double pause; /* where a pause within it began, or -1 */
} Span;

static void end_span(Span *span, double now) {
    const double end = span->pause >= 0 ? span->pause : now;
    if (span->start >= 0 && end - span->start >= shortest_speech)
        printf("%.3f %.3f\n", span->start, end);
    *span = (Span){-1, -1};
}

static void take_frame(Span *span, double start, double end, float probability) {
    if (probability >= starts_at) {
        if (span->start < 0) span->start = start;
        span->pause = -1;
    } else if (span->start >= 0 && probability < ends_below) {
        if (span->pause < 0) span->pause = start;
        if (end - span->pause >= shortest_pause) end_span(span, end);
    }
}

int main(int argc, char **argv) {
    if (argc != 3) stop("usage: detect_speech silero_vad.onnx FILE.wav");
    Wav wav = open_wav(argv[2]);
    if (wav.rate != 16000 && wav.rate != 8000)
        stop("the WAV file has %u samples a second; the model takes 16000 or 8000, so %s", wav.rate,
             wav_advice);
    int64_t rate = wav.rate;
    const int64_t frame = FRAME * rate / 16000;
    const int64_t context = CONTEXT * rate / 16000;
    float window[CONTEXT + FRAME] = {0};
    float probability = 0;
    rnn_session *session = create_detector(argv[1], window, context + frame, &rate, &probability);

    Span span = {-1, -1};
    int64_t done = 0;
    for (;;) {
        memcpy(window, window + frame, context * sizeof *window);
        memset(window + context, 0, frame * sizeof *window); /* the last frame may be short */
        int64_t count = 0;
        while (count < frame && read_mean(&wav, &window[context + count])) count++;
        if (count == 0) break;
        check(rnn_session_run(session, RNN_CONTINUE));
        if (isnan(probability)) stop("the model gave NaN; samples should be from -1 to 1");
        take_frame(&span, (double)done / wav.rate, (double)(done + count) / wav.rate, probability);
        done += count;
    }
    if (done == 0) stop("the WAV file holds no sound");
    end_span(&span, (double)done / wav.rate);
    rnn_session_destroy(session);
    fclose(wav.file);
    if (fflush(stdout) != 0) stop("cannot write: %s", strerror(errno));
    return 0;
}
