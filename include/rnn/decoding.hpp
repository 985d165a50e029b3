// From a model's scores to sequences: the settings for generating, and CTC and CRF.
#ifndef RNN_DECODING_HPP
#define RNN_DECODING_HPP

#include "constants.hpp"
#include "detail.hpp"

#include <algorithm>

namespace rnn {

// In place of a stop token.
inline constexpr int32_t no_token = -1;

struct Sampling {
    double temperature = 1; // 0 takes the likeliest token
    int64_t top_k = 0;      // 0 keeps all
    double top_p = 1;
    int64_t seed = 0;
};

struct BeamSearch {
    int64_t width = 4;
    size_t results = 1; // at most the width
    int32_t stop_token = no_token;
    double length_penalty = 0; // the ranking divides by the length to this power
};

// Tokens, labels or tags.
struct Hypothesis {
    std::vector<int32_t> tokens;
    float log_probability = 0;
};

// A view of a model's output, [steps, batch, classes]. The flags are CallFlags::batch_first, and
// CallFlags::probabilities for the output of a softmax.
struct Scores {
    Span<const float> values;
    int64_t steps = 0;
    int64_t batch = 0;
    int64_t classes = 0;
    Span<const int32_t> lengths{}; // none if every row has all the steps
    CallFlags flags = CallFlags::none;
};

namespace detail {

// The arrays that a search fills.
struct Hypotheses {
    Hypotheses(int64_t count, int64_t length)
        : tokens(product(count, length)), log_probabilities(product(count, 1)) {}

    static size_t product(int64_t count, int64_t length) {
        if (count < 0 || length < 0 || (length != 0 && count > INT32_MAX / length))
            throw Error(Status::invalid_argument, "cannot return " + std::to_string(count) +
                                                      " sequences of " + std::to_string(length) +
                                                      " tokens");
        return static_cast<size_t>(count * length);
    }
    std::vector<Hypothesis> list(bool is_steps_first = false) const {
        const size_t count = log_probabilities.size();
        std::vector<Hypothesis> all(count);
        for (size_t at = 0; at < tokens.size(); ++at)
            if (tokens[at] >= 0)
                all[is_steps_first ? at % count : at / (tokens.size() / count)].tokens.push_back(
                    tokens[at]);
        for (size_t at = 0; at < count; ++at) all[at].log_probability = log_probabilities[at];
        return all;
    }

    std::vector<int32_t> tokens;
    std::vector<float> log_probabilities;
};

// Empty for sizes that the library is about to refuse by name, so that no memory is spent on them.
inline Hypotheses room_for(const Scores &scores) {
    const bool fits = scores.batch > 0 && scores.steps >= 0 &&
                      scores.steps <= count_of(scores.values) / scores.batch;
    return fits ? Hypotheses(scores.batch, scores.steps) : Hypotheses(0, 0);
}

template <class Function, class... Arguments>
void call_on(const Scores &scores, Function function, Arguments... arguments) {
    check(function(scores.steps, scores.batch, scores.classes, scores.values.data(),
                   count_of(scores.values), scores.lengths.data(), count_of(scores.lengths),
                   arguments..., raw(scores.flags) & ~raw(CallFlags::steps_first)));
}

} // namespace detail

// labels is [batch, most labels], filled up with negative numbers. The gradient may be left out, or
// be the scores' own array.
inline double ctc_loss(const Scores &scores, int32_t blank, Span<const int32_t> labels,
                       Span<float> gradient = {}) {
    double loss = 0;
    detail::call_on(scores, rnn_ctc_loss, blank, labels.data(), detail::count_of(labels),
                    gradient.data(), detail::count_of(gradient), &loss);
    return loss;
}

// Each row's labels: those of its likeliest path, or with a beam_width of a prefix beam search.
inline std::vector<Hypothesis> ctc_decode(const Scores &scores, int32_t blank,
                                          int64_t beam_width = 0) {
    detail::Hypotheses found = detail::room_for(scores);
    detail::call_on(scores, rnn_ctc_decode, blank, beam_width, found.tokens.data(),
                    detail::count_of(found.tokens), found.log_probabilities.data(),
                    detail::count_of(found.log_probabilities));
    return found.list();
}

// transitions is [classes + 2, classes]: from each tag to the next, for starting, and for ending.
// tags has the scores' layout.
inline double crf_loss(const Scores &scores, Span<const float> transitions,
                       Span<const int32_t> tags, Span<float> gradient = {},
                       Span<float> transition_gradient = {}) {
    double loss = 0;
    detail::call_on(scores, rnn_crf_loss, transitions.data(), detail::count_of(transitions),
                    tags.data(), detail::count_of(tags), gradient.data(),
                    detail::count_of(gradient), transition_gradient.data(),
                    detail::count_of(transition_gradient), &loss);
    return loss;
}

// Each row's likeliest tags. Their log-probability takes a further pass, and is 0 unless asked for.
inline std::vector<Hypothesis> crf_decode(const Scores &scores, Span<const float> transitions,
                                          bool with_log_probabilities = false) {
    detail::Hypotheses found = detail::room_for(scores);
    detail::call_on(scores, rnn_crf_decode, transitions.data(), detail::count_of(transitions),
                    found.tokens.data(), detail::count_of(found.tokens),
                    found.log_probabilities.data(),
                    with_log_probabilities ? detail::count_of(found.log_probabilities) : 0);
    return found.list(!has_any(scores.flags, CallFlags::batch_first));
}

} // namespace rnn

#endif
