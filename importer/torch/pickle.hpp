// Reads Python's pickle as data. Where Python would import a name or call it, this only notes
// which, and with what. Objects may be shared and may form cycles, as in Python.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

namespace rnnc::importer::torch {

struct Object {
    enum class Kind : uint8_t {
        other,      // None, a float, or an integer past 64 bits
        integer,    // or a bool
        text,       // or bytes
        sequence,   // a list, a tuple or a set
        dict,       // its items are keys and values in turn
        name,       // of a class or a function; its items are the module's name and its own
        call,       // what a call would give, which may then have taken items as a dict does
        persistent, // a reference to something outside the pickle; its arguments say to what
    };

    bool is(Kind wanted) const { return kind == wanted; }
    // These three give an object of the kind `other` if there is none.
    const Object &item(size_t index) const;
    const Object &argument(size_t index) const;
    const Object &value_of(std::string_view key) const;
    // "torch.FloatStorage" for a name, and empty for anything else.
    std::string full_name() const;

    Kind kind = Kind::other;
    int64_t integer = 0;
    std::string_view text{};
    std::vector<const Object *> items{};
    const Object *callable = nullptr;
    const Object *arguments = nullptr;
    const Object *state = nullptr; // what __setstate__ would get
};

class Pickle {
public:
    static constexpr int64_t max_objects = int64_t{1} << 21;
    static constexpr int64_t max_instructions = int64_t{1} << 24;

    // Takes one pickle from the start of the bytes, which must outlive this.
    explicit Pickle(std::string_view &bytes);
    Pickle(const Pickle &) = delete;
    Pickle &operator=(const Pickle &) = delete;

    const Object &root() const { return *root_; }
    const std::deque<Object> &objects() const { return objects_; }

private:
    std::deque<Object> objects_;
    const Object *root_;
};

} // namespace rnnc::importer::torch
