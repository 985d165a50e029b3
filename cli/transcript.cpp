#include "transcript.hpp"

#include <cmath>
#include <numeric>

namespace {

// Which class is the blank differs between frameworks, and no file of theirs says.
int32_t blank_of(const rnn::Model &model, const CtcArguments &arguments) {
    if (arguments.blank) return *arguments.blank;
    if (const auto noted = noted_blank(model)) return *noted;
    fail("the model does not say which class is the blank; pass `--blank 0`, as is usual with "
         "PyTorch, or `--blank -1` for the last, as with Keras");
}

// Whatever a model's last node is, only a softmax gives this at every step.
bool are_probabilities(std::span<const float> scores, int64_t classes) {
    constexpr double rounding = 1e-3;
    for (; !scores.empty(); scores = scores.subspan(classes)) {
        const std::span step = scores.first(classes);
        if (std::ranges::min(step) < 0 ||
            std::abs(std::accumulate(step.begin(), step.end(), -1.0)) > rounding)
            return false;
    }
    return true;
}

} // namespace

std::optional<int32_t> noted_blank(const rnn::Model &model) {
    return rnnc::parse_number<int32_t>(model.metadata(blank_key).value_or(""));
}

Transcriber::Transcriber(const rnn::Model &model, const CtcArguments &arguments)
    : vocabulary_(model), blank_(blank_of(model, arguments)), beam_(arguments.beam),
      gives_ids_(arguments.gives_ids || vocabulary_.size() == 0) {}

std::string Transcriber::line_of(std::span<const float> scores, int64_t classes) const {
    const auto blank = static_cast<int32_t>(blank_ < 0 ? classes + blank_ : blank_);
    const rnn::CallFlags flags =
        are_probabilities(scores, classes) ? rnn::CallFlags::probabilities : rnn::CallFlags::none;
    const std::vector<int32_t> labels =
        rnn::ctc_decode({scores, std::ssize(scores) / classes, 1, classes, {}, flags}, blank, beam_)
            .front()
            .tokens;
    if (gives_ids_) return rnnc::join(labels, " ") + '\n';
    const bool lacks_blank = vocabulary_.size() == classes - 1;
    if (!lacks_blank && vocabulary_.size() != classes)
        fail("the model has ", classes, " classes, but its metadata has texts for ",
             vocabulary_.size(), "; pass `--ids`");
    std::string line;
    for (const int32_t label : labels)
        line += vocabulary_.text_of(lacks_blank && label > blank ? label - 1 : label, line.empty());
    return line + '\n';
}
