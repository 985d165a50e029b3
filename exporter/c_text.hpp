// The spelling of C: lines and blocks, numbers, and whatever is made of a model's own names.
#pragma once

#include "base/text.hpp"

#include <cstdint>
#include <set>

namespace rnnc::exporter {

struct CType {
    const char *name;
    int64_t bytes;

    bool operator==(const CType &other) const { return std::string_view(name) == other.name; }
};
inline constexpr CType float_type{"float", 4};
inline constexpr CType int8_type{"int8_t", 1};
inline constexpr CType int16_type{"int16_t", 2};
inline constexpr CType int32_type{"int32_t", 4};
inline constexpr CType int64_type{"int64_t", 8};

// Each gives exactly that number.
std::string literal(float number);
std::string literal(int64_t number);

// A whole comment, which no text can end early or carry on to the next line.
std::string comment(std::string_view text);

// Its ASCII letters and digits, with one underscore for each gap. It is short, and may be empty.
std::string word_from(std::string_view text);
std::string in_capitals(std::string word);

// The identifiers and numbers of some C, outside of its comments.
std::multiset<std::string> words_in(std::string_view code);

// Hands out identifiers that differ from each other, even in capitals.
class Identifiers {
public:
    std::string take(const std::string &wanted);

private:
    std::set<std::string> taken_;
};

// "i0 * 16 + i1 - 2"
class Index {
public:
    Index &add(std::string_view variable, int64_t stride);
    Index &add(const Index &other);
    bool is_zero() const { return terms_.empty(); }
    std::string text(int64_t offset = 0) const;

private:
    std::vector<std::pair<std::string, int64_t>> terms_;
};

// Indented lines, which are broken where they would be too long.
class Code {
public:
    explicit Code(int depth = 0) : depth_(depth) {}

    template <class... Parts>
    void line(const Parts &...parts) {
        add_line(concat(parts...));
    }
    template <class... Parts>
    void open(const Parts &...parts) {
        line(parts..., " {");
        ++depth_;
    }
    void otherwise();
    void close(std::string_view after = "");
    int depth() const { return depth_; }
    void close_to(int depth);

    template <class Count>
    void open_loop(std::string_view variable, const Count &count) {
        open("for (int32_t ", variable, " = 0; ", variable, " < ", count, "; ++", variable, ")");
    }

    const std::string &text() const { return text_; }

private:
    void add_line(std::string_view rest);

    int depth_;
    std::string text_;
};

} // namespace rnnc::exporter
