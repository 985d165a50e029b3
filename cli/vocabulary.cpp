#include "vocabulary.hpp"

#include "failure.hpp"

#include <iterator>
#include <map>
#include <sstream>

namespace {

// Each is a byte of UTF-8 with those that continue it.
std::vector<std::string> characters_of(std::string_view text) {
    std::vector<std::string> characters;
    for (const char byte : text) {
        if (characters.empty() || (byte & 0xC0) != 0x80) characters.emplace_back();
        characters.back() += byte;
    }
    return characters;
}

} // namespace

Vocabulary::Vocabulary(const rnn::Model &model)
    : has_words_(model.metadata("vocabulary").has_value()) {
    std::istringstream lines(model.metadata("vocabulary").value_or(""));
    for (std::string line; std::getline(lines, line);)
        texts_.push_back(line.ends_with('\r') ? line.substr(0, line.size() - 1) : line);
    if (!has_words_) texts_ = characters_of(model.metadata("alphabet").value_or(""));
}

std::vector<int32_t> Vocabulary::tokens_of(std::string_view text) const {
    if (texts_.empty())
        fail("the model has no \"alphabet\" or \"vocabulary\" in its metadata; pass token ids, "
             "or add one with `rnn convert --metadata`");
    std::istringstream words{std::string(text)};
    const std::vector<std::string> pieces =
        has_words_ ? std::vector(std::istream_iterator<std::string>(words), {})
                   : characters_of(text);
    std::map<std::string_view, int32_t> ids;
    for (int32_t token = 0; token < size(); ++token) ids.emplace(texts_[token], token);
    std::vector<int32_t> tokens;
    for (const std::string &piece : pieces) {
        if (!ids.contains(piece))
            fail("the model's ", has_words_ ? "vocabulary" : "alphabet", " has no ",
                 in_quotes(piece));
        tokens.push_back(ids[piece]);
    }
    return tokens;
}

std::string Vocabulary::text_of(int32_t token, bool is_first) const {
    if (token >= size())
        fail("the model gave the token ", token, ", but its metadata has texts for only ", size());
    const std::string &text = texts_[token];
    if (text == "\n" || text == "\t") return text;
    return (has_words_ && !is_first ? " " : "") + rnnc::escaped(text);
}
