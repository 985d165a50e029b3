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
        other,      // None, an integer past 64 bits, or a float that is no "eps"
        integer,    // or a bool
        number,     // a float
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
    int64_t integer = 0; // or the bits of a float
    std::string_view text{};
    std::vector<const Object *> items{};
    const Object *callable = nullptr;
    const Object *arguments = nullptr;
    const Object *state = nullptr; // what __setstate__ would get
};

// An object takes a few bytes of an honest file, and 80 here.
constexpr int64_t most_objects(int64_t file_size) { return (int64_t{1} << 21) + file_size / 4; }
constexpr int64_t most_instructions(int64_t file_size) { return (int64_t{1} << 24) + file_size; }

class Pickle {
public:
    // Takes one pickle from the start of the bytes, which must outlive this.
    Pickle(std::string_view &bytes, int64_t file_size);
    Pickle(const Pickle &) = delete;
    Pickle &operator=(const Pickle &) = delete;

    const Object &root() const { return *root_; }
    const std::deque<Object> &objects() const { return objects_; }

private:
    std::deque<Object> objects_;
    const Object *root_;
};

} // namespace rnnc::importer::torch
