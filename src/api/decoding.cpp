// The entry points for generating, and for CTC and CRF.
#include "api/handles.hpp"
#include "decode/labelling.hpp"

using namespace rnnc;

namespace {

decode::ScoreBatch score_batch(int64_t steps, int64_t batch, int64_t classes, const float *scores,
                               int64_t score_count, const int32_t *lengths, int64_t length_count,
                               int32_t flags) {
    return {steps,
            batch,
            classes,
            buffer(scores, "scores", score_count, "score_count"),
            buffer(lengths, "lengths", length_count, "length_count"),
            flags};
}

} // namespace

rnn_status rnn_session_set_sampling(rnn_session *session, double temperature, int64_t top_k,
                                    double top_p, int64_t seed) {
    return guarded(
        [&] { Exclusive(session)->generator().sampler.set(temperature, top_k, top_p, seed); });
}

rnn_status rnn_generate(rnn_session *session, const int32_t *prompt, int64_t prompt_count,
                        int32_t stop_token, int32_t *tokens, int64_t token_count,
                        int64_t *generated_count, int32_t flags) {
    return guarded([&] {
        int64_t &count = required(generated_count, "generated_count");
        count = Exclusive(session)->generator().generate(
            {buffer(prompt, "prompt", prompt_count, "prompt_count"), stop_token, flags},
            buffer(tokens, "tokens", token_count, "token_count"));
    });
}

rnn_status rnn_beam_search(rnn_session *session, const int32_t *prompt, int64_t prompt_count,
                           int32_t stop_token, int64_t beam_width, double length_penalty,
                           int32_t *tokens, int64_t token_count, float *log_probabilities,
                           int64_t result_count, int32_t flags) {
    return guarded([&] {
        Exclusive(session)->generator().search(
            {buffer(prompt, "prompt", prompt_count, "prompt_count"), stop_token, flags}, beam_width,
            length_penalty, buffer(tokens, "tokens", token_count, "token_count"),
            buffer(log_probabilities, "log_probabilities", result_count, "result_count"));
    });
}

rnn_status rnn_ctc_loss(int64_t steps, int64_t batch, int64_t classes, const float *scores,
                        int64_t score_count, const int32_t *lengths, int64_t length_count,
                        int32_t blank, const int32_t *labels, int64_t label_count, float *gradient,
                        int64_t gradient_count, double *loss, int32_t flags) {
    return guarded([&] {
        double &result = required(loss, "loss");
        decode::ScoreBatch all =
            score_batch(steps, batch, classes, scores, score_count, lengths, length_count, flags);
        result = decode::ctc_loss(all, blank, buffer(labels, "labels", label_count, "label_count"),
                                  buffer(gradient, "gradient", gradient_count, "gradient_count"));
    });
}

rnn_status rnn_ctc_decode(int64_t steps, int64_t batch, int64_t classes, const float *scores,
                          int64_t score_count, const int32_t *lengths, int64_t length_count,
                          int32_t blank, int64_t beam_width, int32_t *labels, int64_t label_count,
                          float *log_probabilities, int64_t log_probability_count, int32_t flags) {
    return guarded([&] {
        decode::ScoreBatch all =
            score_batch(steps, batch, classes, scores, score_count, lengths, length_count, flags);
        decode::ctc_decode(all, blank, beam_width,
                           buffer(labels, "labels", label_count, "label_count"),
                           buffer(log_probabilities, "log_probabilities", log_probability_count,
                                  "log_probability_count"));
    });
}

rnn_status rnn_crf_loss(int64_t steps, int64_t batch, int64_t classes, const float *scores,
                        int64_t score_count, const int32_t *lengths, int64_t length_count,
                        const float *transitions, int64_t transition_count, const int32_t *tags,
                        int64_t tag_count, float *gradient, int64_t gradient_count,
                        float *transition_gradient, int64_t transition_gradient_count, double *loss,
                        int32_t flags) {
    return guarded([&] {
        double &result = required(loss, "loss");
        decode::ScoreBatch all =
            score_batch(steps, batch, classes, scores, score_count, lengths, length_count, flags);
        result = decode::crf_loss(
            all, buffer(transitions, "transitions", transition_count, "transition_count"),
            buffer(tags, "tags", tag_count, "tag_count"),
            buffer(gradient, "gradient", gradient_count, "gradient_count"),
            buffer(transition_gradient, "transition_gradient", transition_gradient_count,
                   "transition_gradient_count"));
    });
}

rnn_status rnn_crf_decode(int64_t steps, int64_t batch, int64_t classes, const float *scores,
                          int64_t score_count, const int32_t *lengths, int64_t length_count,
                          const float *transitions, int64_t transition_count, int32_t *tags,
                          int64_t tag_count, float *log_probabilities,
                          int64_t log_probability_count, int32_t flags) {
    return guarded([&] {
        decode::ScoreBatch all =
            score_batch(steps, batch, classes, scores, score_count, lengths, length_count, flags);
        decode::crf_decode(all,
                           buffer(transitions, "transitions", transition_count, "transition_count"),
                           buffer(tags, "tags", tag_count, "tag_count"),
                           buffer(log_probabilities, "log_probabilities", log_probability_count,
                                  "log_probability_count"));
    });
}
