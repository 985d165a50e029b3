#include "formats/json.hpp"

#include <nlohmann/json.hpp>

#include <cfloat>
#include <cmath>

namespace rnnc {
namespace {

// The parser knows only standard JSON, so Python's three words reach it as these texts. Each is as
// long as its word, which keeps the positions in messages true, and starts with the control DEL.
struct PythonWord {
    std::string_view word;
    std::string_view stand_in;
    double number;
};
constexpr std::array python_words{PythonWord{"NaN", "\"\x7f\"", NAN},
                                  PythonWord{"Infinity", "\"\x7fInfin\"", INFINITY},
                                  PythonWord{"-Infinity", "\"\x7f-Infin\"", -INFINITY}};

std::string as_standard_json(std::string_view given) {
    std::string text(given);
    bool in_string = false;
    for (size_t at = 0; at < text.size(); ++at) {
        if (given[at] == '"') in_string = !in_string;
        if (given[at] == '\\') ++at;
        if (in_string || at == text.size()) continue;
        for (const PythonWord &each : python_words)
            if (given.substr(at).starts_with(each.word)) {
                text.replace(at, each.word.size(), each.stand_in);
                at += each.word.size() - 1;
                break;
            }
    }
    return text;
}

} // namespace

class JsonDocument::Reader final : public nlohmann::json_sax<nlohmann::json> {
public:
    Reader(JsonDocument &document, size_t size) : document_(document), size_(size) {}

    bool null() override { return add(Json::Kind::null, 0); }
    bool boolean(bool value) override { return add(Json::Kind::flag, value ? 1 : 0); }
    bool number_integer(int64_t value) override { return add_number(static_cast<double>(value)); }
    bool number_unsigned(uint64_t value) override { return add_number(static_cast<double>(value)); }
    bool number_float(double value, const std::string & /*text*/) override {
        return add_number(value);
    }
    bool string(std::string &text) override {
        for (const PythonWord &each : python_words)
            if (text == each.stand_in.substr(1, each.stand_in.size() - 2))
                return add_number(each.number);
        return add_text(text);
    }
    bool binary(binary_t & /*bytes*/) override { return false; }
    bool key(std::string &key) override {
        check_size("the number of members of a JSON object", ++open_.back().members, 0,
                   max_members);
        return add_text(key);
    }
    bool start_object(size_t /*size*/) override { return open(Json::Kind::object); }
    bool start_array(size_t /*size*/) override { return open(Json::Kind::list); }
    bool end_object() override { return end_array(); }
    bool end_array() override {
        document_.entries_[open_.back().index].end = count();
        open_.pop_back();
        return true;
    }
    bool parse_error(size_t position, const std::string & /*token*/,
                     const nlohmann::json::exception & /*error*/) override {
        if (position > size_) fail(RNN_BAD_FILE, "its JSON is cut off; copy or download it again");
        fail(RNN_BAD_FILE, "its JSON is damaged at byte ", position);
    }

private:
    struct Open {
        uint32_t index;
        int64_t members = 0;
    };

    uint32_t count() const { return static_cast<uint32_t>(document_.entries_.size()); }
    bool add(Json::Kind kind, double number) {
        document_.entries_.push_back({kind, count() + 1, number});
        return true;
    }
    bool add_number(double number) { return add(Json::Kind::number, number); }
    bool add_text(const std::string &text) {
        add(Json::Kind::text, static_cast<double>(document_.texts_.size()));
        document_.texts_.append(text.c_str(), text.size() + 1);
        return true;
    }
    bool open(Json::Kind kind) {
        constexpr int64_t max_depth = 256;
        check_size("the depth of its JSON", std::ssize(open_) + 1, 0, max_depth);
        open_.push_back({count()});
        return add(kind, 0);
    }

    JsonDocument &document_;
    size_t size_;
    std::vector<Open> open_;
};

JsonDocument::JsonDocument(std::string_view text) {
    check_size("the size of its JSON", std::ssize(text), 0, max_bytes);
    Reader reader(*this, text.size());
    const std::string standard = as_standard_json(text);
    const std::string_view view = standard;
    nlohmann::json::sax_parse(view, static_cast<nlohmann::json_sax<nlohmann::json> *>(&reader));
}

Json::Kind Json::kind() const {
    return document_ == nullptr ? Kind::null : document_->entries_[index_].kind;
}

// The last of several counts, as in Python.
Json Json::operator[](std::string_view key) const {
    Json found(nullptr, 0, key);
    if (is(Kind::object))
        for (const Json &member : items())
            if (member.key_ == key) found = member;
    return found;
}

std::vector<Json> Json::items() const {
    std::vector<Json> all;
    if (is(Kind::null)) return all;
    if (kind() < Kind::list) refuse("a list");
    const auto &entries = document_->entries_;
    for (uint32_t at = index_ + 1; at < entries[index_].end; at = entries[at].end) {
        const std::string_view key = is(Kind::object) ? document_->text_at(at++) : key_;
        all.emplace_back(document_, at, key);
    }
    return all;
}

double Json::number(std::optional<double> otherwise) const {
    if (is(Kind::null) && otherwise) return *otherwise;
    if (!is(Kind::number) && !is(Kind::flag)) refuse("a number");
    const double value = document_->entries_[index_].number;
    if (std::isfinite(value) && std::abs(value) > FLT_MAX) refuse("a number that f32 can hold");
    return value;
}

int64_t Json::integer(int64_t least, int64_t most, std::optional<int64_t> otherwise) const {
    if (is(Kind::null) && otherwise) return *otherwise;
    const double value = number();
    if (value != std::trunc(value) || value < static_cast<double>(least) ||
        value > static_cast<double>(most))
        refuse(concat("a whole number from ", least, " to ", most));
    return static_cast<int64_t>(value);
}

std::string_view Json::text(std::optional<std::string_view> otherwise) const {
    if (is(Kind::null) && otherwise) return *otherwise;
    if (!is(Kind::text)) refuse("text");
    return document_->text_at(index_);
}

FloatArray Json::array() const {
    FloatArray array;
    for (Json first = *this; first.is(Kind::list);) {
        const std::vector<Json> inner = first.items();
        if (inner.empty() || std::ssize(array.shape) == graph::max_rank) refuse("an array");
        array.shape.push_back(std::ssize(inner));
        first = inner.front();
    }
    append_to(array, 0);
    return array;
}

void Json::append_to(FloatArray &array, size_t depth) const {
    if (depth == array.shape.size()) return array.values.push_back(static_cast<float>(number()));
    const std::vector<Json> inner = items();
    if (std::ssize(inner) != array.shape[depth]) refuse("an array whose rows have one length");
    for (const Json &each : inner) each.append_to(array, depth + 1);
}

void Json::refuse(std::string_view expected) const {
    const std::string found = is(Kind::null)     ? "missing"
                              : is(Kind::text)   ? in_quotes(text())
                              : is(Kind::list)   ? "a list"
                              : is(Kind::object) ? "an object"
                                                 : concat(document_->entries_[index_].number);
    fail(RNN_BAD_FILE, "its ", in_quotes(key_), " is ", found, "; expected ", expected);
}

} // namespace rnnc
