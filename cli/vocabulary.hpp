// The texts of a model's tokens, from its metadata: "alphabet" has a character for each, and
// "vocabulary" a word on each line.
#pragma once

#include <rnn.hpp>

class Vocabulary {
public:
    explicit Vocabulary(const rnn::Model &model);

    int64_t size() const { return std::ssize(texts_); }
    // Refuses a character or a word that it lacks, and a model without one.
    std::vector<int32_t> tokens_of(std::string_view text) const;
    // With a space before a word unless it `is_first`. What could steer a terminal is escaped.
    std::string text_of(int32_t token, bool is_first) const;

private:
    std::vector<std::string> texts_;
    bool has_words_;
};
