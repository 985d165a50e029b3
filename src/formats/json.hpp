// JSON as Python writes it, which has NaN and Infinity too. A document is one flat list, so no
// depth of nesting recurses, and a number takes 16 bytes.
#pragma once

#include "model/network.hpp"

namespace rnnc {

// Dense, with the last axis running fastest.
struct FloatArray {
    graph::Shape shape;
    std::vector<float> values;
};

class JsonDocument;

// One value of a document, which must outlive it. Asking for another kind than it has is refused
// as a fault of the file, with the key that it was found under.
class Json {
public:
    enum class Kind : uint8_t { null, flag, number, text, list, object };

    Json() = default;
    Json(const JsonDocument *document, uint32_t index, std::string_view key)
        : document_(document), index_(index), key_(key) {}

    Kind kind() const;
    bool is(Kind wanted) const { return kind() == wanted; }
    explicit operator bool() const { return !is(Kind::null); }
    std::string_view key() const { return key_; }

    // Null if this is no object, or has no such member.
    Json operator[](std::string_view key) const;
    // Of a list, or the values of an object. Null has none.
    std::vector<Json> items() const;

    // The first three take true and false as 1 and 0. Null gives `otherwise`, if there is one.
    double number(std::optional<double> otherwise = {}) const;
    int64_t integer(int64_t least, int64_t most, std::optional<int64_t> otherwise = {}) const;
    bool flag(bool otherwise = false) const { return integer(0, 1, otherwise ? 1 : 0) == 1; }
    std::string_view text(std::optional<std::string_view> otherwise = {}) const;
    // Lists within lists, all of one length at each depth.
    FloatArray array() const;

    [[noreturn]] void refuse(std::string_view expected) const;

private:
    void append_to(FloatArray &array, size_t depth) const;

    const JsonDocument *document_ = nullptr;
    uint32_t index_ = 0;
    std::string_view key_;
};

class JsonDocument {
public:
    static constexpr int64_t max_bytes = int64_t{1} << 26;
    // This bounds the time of a search by key.
    static constexpr int64_t max_members = 1024;

    explicit JsonDocument(std::string_view text);
    JsonDocument(const JsonDocument &) = delete;
    JsonDocument &operator=(const JsonDocument &) = delete;

    Json root() const { return {this, 0, ""}; }

private:
    friend Json;
    class Reader;

    // A list is followed by its items, and an object by a text and a value for each member.
    struct Entry {
        Json::Kind kind;
        uint32_t end;  // past its last item
        double number; // of a text, where it starts in texts_
    };

    const char *text_at(uint32_t index) const {
        return &texts_[static_cast<size_t>(entries_[index].number)];
    }

    std::vector<Entry> entries_;
    std::string texts_; // each ends in a zero
};

} // namespace rnnc
