// `rnn run --ctc`: a sequence's labels, as a line of text.
#pragma once

#include "commands.hpp"
#include "vocabulary.hpp"

// Where `rnn train --loss ctc` notes the blank in a model.
constexpr const char *blank_key = "ctc.blank";
std::optional<int32_t> noted_blank(const rnn::Model &model);

class Transcriber {
public:
    Transcriber(const rnn::Model &model, const CtcArguments &arguments);

    // Of scores that are [steps, classes].
    std::string line_of(std::span<const float> scores, int64_t classes) const;

private:
    Vocabulary vocabulary_;
    int32_t blank_;
    int64_t beam_;
    bool gives_ids_;
};
