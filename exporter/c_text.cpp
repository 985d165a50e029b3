#include "exporter/c_text.hpp"

#include <cmath>

namespace rnnc::exporter {
namespace {

bool is_letter_or_digit(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9');
}

} // namespace

std::string literal(float number) {
    if (std::isnan(number)) return "NAN";
    if (std::isinf(number)) return number > 0 ? "INFINITY" : "-INFINITY";
    const std::string digits = concat(number);
    return digits + (digits.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

std::string literal(int64_t number) { return number == INT64_MIN ? "INT64_MIN" : concat(number); }

// Without a star it cannot end, and without a backslash or a trigraph no line joins the next.
std::string comment(std::string_view text) {
    constexpr size_t longest = 600;
    constexpr std::string_view digits = "0123456789abcdef";
    std::string result = "/* ";
    for (const unsigned char byte : text.substr(0, longest)) {
        if (byte >= ' ' && byte <= '~' && byte != '*' && byte != '?' && byte != '\\')
            result += static_cast<char>(byte);
        else
            result += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    }
    return result + (text.size() > longest ? "... */" : " */");
}

std::string word_from(std::string_view text) {
    // Two of them and an ending stay within the 63 characters that C99 tells apart.
    constexpr size_t longest = 24;
    std::string word;
    for (const char byte : text) {
        if (is_letter_or_digit(byte))
            word += byte;
        else if (!word.empty() && word.back() != '_')
            word += '_';
        if (word.size() == longest) break;
    }
    if (word.ends_with('_')) word.pop_back();
    return word;
}

std::string in_capitals(std::string word) {
    for (char &letter : word)
        if (letter >= 'a' && letter <= 'z') letter += 'A' - 'a';
    return word;
}

std::multiset<std::string> words_in(std::string_view code) {
    std::multiset<std::string> words;
    for (size_t at = 0; at < code.size();) {
        size_t end = at;
        while (end < code.size() && (is_letter_or_digit(code[end]) || code[end] == '_')) ++end;
        if (end != at) words.emplace(code.substr(at, end - at));
        at = code.substr(end).starts_with("/*") ? code.find("*/", end) + 2 : end + 1;
    }
    return words;
}

std::string Identifiers::take(const std::string &wanted) {
    std::string name = wanted;
    for (int number = 2; !taken_.insert(in_capitals(name)).second; ++number)
        name = concat(wanted, "_", number);
    return name;
}

Index &Index::add(std::string_view variable, int64_t stride) {
    if (stride != 0) terms_.emplace_back(variable, stride);
    return *this;
}

Index &Index::add(const Index &other) {
    terms_.insert(terms_.end(), other.terms_.begin(), other.terms_.end());
    return *this;
}

std::string Index::text(int64_t offset) const {
    std::string sum;
    const auto add_sign = [&](int64_t number) {
        sum += number < 0 ? (sum.empty() ? "-" : " - ") : (sum.empty() ? "" : " + ");
    };
    for (const auto &[variable, stride] : terms_) {
        add_sign(stride);
        sum += std::abs(stride) == 1 ? variable : concat(variable, " * ", std::abs(stride));
    }
    if (offset == 0 && !sum.empty()) return sum;
    add_sign(offset);
    return concat(sum, std::abs(offset));
}

void Code::otherwise() {
    --depth_;
    open("} else");
}

void Code::close(std::string_view after) {
    --depth_;
    line("}", after);
}

void Code::close_to(int depth) {
    while (depth_ > depth) close();
}

void Code::add_line(std::string_view rest) {
    constexpr size_t columns = 100;
    const bool is_comment = rest.starts_with("/*");
    const size_t first_indent = rest.empty() ? 0 : size_t{4} * depth_;
    for (size_t indent = first_indent;; indent = first_indent + (is_comment ? 3 : 8)) {
        const size_t room = columns - std::min(indent, columns / 2);
        size_t end = std::string_view::npos;
        if (rest.size() > room && !rest.starts_with('#')) {
            const size_t gap = is_comment ? rest.rfind(' ', room) : rest.rfind(", ", room - 1);
            if (gap != std::string_view::npos) end = gap + (is_comment ? 0 : 1);
        }
        text_.append(indent, ' ').append(rest.substr(0, end)) += '\n';
        if (end == std::string_view::npos) return;
        rest.remove_prefix(end + 1);
    }
}

} // namespace rnnc::exporter
