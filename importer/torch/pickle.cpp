#include "importer/torch/pickle.hpp"

#include "base/sizes.hpp"

#include <cstring>

namespace rnnc::importer::torch {
namespace {

using Kind = Object::Kind;

const Object &nothing() {
    static const Object none;
    return none;
}

// Python's pickletools describes these. Those that only protocol 0 writes are left out.
enum class Opcode : unsigned char {
    mark = '(',
    stop = '.',
    discard = '0',
    pop_mark = '1',
    dup = '2',
    none = 'N',
    int_as_text = 'I',
    long_as_text = 'L',
    int4 = 'J',
    int1 = 'K',
    int2 = 'M',
    float8 = 'G',
    string4 = 'T',
    string1 = 'U',
    unicode4 = 'X',
    bytes4 = 'B',
    bytes1 = 'C',
    empty_list = ']',
    empty_tuple = ')',
    empty_dict = '}',
    tuple = 't',
    append = 'a',
    appends = 'e',
    set_item = 's',
    set_items = 'u',
    global = 'c',
    reduce = 'R',
    build = 'b',
    old_object = 'o',
    persistent_id = 'Q',
    get1 = 'h',
    get4 = 'j',
    put1 = 'q',
    put4 = 'r',
    protocol = 0x80,
    new_object,
    tuple1 = 0x85,
    tuple2,
    tuple3,
    new_true,
    new_false,
    long1,
    long4,
    unicode1,
    unicode8,
    bytes8,
    empty_set,
    add_items,
    frozen_set,
    new_object_with_keywords,
    stack_global,
    memoize,
    frame,
    byte_array8,
};

class Machine {
public:
    Machine(std::string_view &bytes, int64_t file_size, std::deque<Object> &objects)
        : rest_(bytes), size_(bytes.size()), file_size_(file_size), objects_(objects),
          other_(&objects.emplace_back()) {}

    const Object *run() {
        for (;; ++instructions_) {
            check_size("the number of the pickle's instructions", instructions_, 0,
                       most_instructions(file_size_));
            check_size("the depth of the pickle's stack", std::ssize(stack_) + std::ssize(marks_),
                       0, most_objects(file_size_));
            const auto opcode = static_cast<Opcode>(take_number(1));
            if (opcode == Opcode::stop) return pop();
            if (!push_constant(opcode) && !combine(opcode)) steer(opcode);
        }
    }

private:
    [[noreturn]] void refuse(std::string_view cause) const {
        fail(RNN_BAD_FILE, "its pickle is damaged at byte ", size_ - rest_.size(), ": ", cause);
    }

    std::string_view take(uint64_t count) {
        if (count > rest_.size())
            fail(RNN_BAD_FILE, "its pickle is cut off; copy or download the file again");
        const std::string_view taken = rest_.substr(0, count);
        rest_.remove_prefix(count);
        return taken;
    }
    uint64_t take_number(size_t byte_count) {
        uint64_t number = 0;
        std::memcpy(&number, take(byte_count).data(), byte_count);
        return number;
    }
    int64_t take_signed(size_t byte_count) {
        const size_t unused_bits = 64 - 8 * byte_count;
        if (byte_count == 0) return 0;
        return static_cast<int64_t>(take_number(byte_count) << unused_bits) >> unused_bits;
    }
    std::string_view take_line() {
        const std::string_view line = take(rest_.find('\n'));
        take(1);
        return line;
    }

    Object *make(Object object) {
        check_size("the number of the pickle's objects", std::ssize(objects_), 0,
                   most_objects(file_size_));
        return &objects_.emplace_back(std::move(object));
    }
    bool push(Object *object) {
        stack_.push_back(object);
        return true;
    }
    Object *text(std::string_view letters) { return make({.kind = Kind::text, .text = letters}); }
    bool push_text(size_t bytes_of_length) {
        return push(text(take(take_number(bytes_of_length))));
    }
    bool push_integer(int64_t value) { return push(make({Kind::integer, value})); }
    bool push_long(uint64_t byte_count) {
        if (byte_count <= sizeof(int64_t)) return push_integer(take_signed(byte_count));
        take(byte_count);
        return push(other_);
    }

    // A checkpoint may have millions, and only a module's epsilon matters.
    bool push_float() {
        const auto bits = static_cast<int64_t>(__builtin_bswap64(take_number(sizeof(double))));
        return push(!stack_.empty() && stack_.back()->text == "eps" ? make({Kind::number, bits})
                                                                    : other_);
    }

    size_t floor() const { return marks_.empty() ? 0 : marks_.back(); }
    Object *top() const {
        if (stack_.size() == floor()) refuse("its stack is empty");
        return stack_.back();
    }
    Object *pop() {
        Object *object = top();
        stack_.pop_back();
        return object;
    }
    std::vector<const Object *> pop_some(size_t count) {
        std::vector<const Object *> objects(count);
        while (count > 0) objects[--count] = pop();
        return objects;
    }
    std::vector<const Object *> pop_to_mark() {
        if (marks_.empty()) refuse("a mark is missing");
        std::vector<const Object *> objects = pop_some(stack_.size() - floor());
        marks_.pop_back();
        return objects;
    }

    bool push_constant(Opcode opcode) {
        using enum Opcode;
        switch (opcode) {
        case none: return push(other_);
        case float8: return push_float();
        case new_true: return push_integer(1);
        case new_false: return push_integer(0);
        case int1: return push_integer(static_cast<int64_t>(take_number(1)));
        case int2: return push_integer(static_cast<int64_t>(take_number(2)));
        case int4: return push_integer(take_signed(4));
        case long1: return push_long(take_number(1));
        case long4: return push_long(take_number(4));
        case int_as_text:
        case long_as_text: {
            const std::string_view line = take_line();
            const auto value = parse_number<int64_t>(line.substr(0, line.find('L')));
            return value ? push_integer(*value) : push(other_);
        }
        case string1:
        case bytes1:
        case unicode1: return push_text(1);
        case string4:
        case bytes4:
        case unicode4: return push_text(4);
        case bytes8:
        case unicode8:
        case byte_array8: return push_text(8);
        case empty_list:
        case empty_tuple:
        case empty_set: return push(make({Kind::sequence}));
        case empty_dict: return push(make({Kind::dict}));
        case global: {
            const Object *module = text(take_line());
            return push(make({.kind = Kind::name, .items = {module, text(take_line())}}));
        }
        default: return false;
        }
    }

    bool push_group(Kind kind, std::vector<const Object *> items) {
        return push(make({.kind = kind, .items = std::move(items)}));
    }
    bool push_call(const Object *callable, const Object *arguments) {
        Object *call = make({.kind = Kind::call, .callable = callable, .arguments = arguments});
        // Python 2 gives an OrderedDict its pairs at once, where Python 3 sets them afterwards.
        if (callable->full_name() == "collections.OrderedDict") {
            const std::vector<const Object *> &pairs = call->argument(0).items;
            instructions_ += std::ssize(pairs);
            for (const Object *pair : pairs)
                call->items.insert(call->items.end(), {&pair->item(0), &pair->item(1)});
        }
        return push(call);
    }
    // What is appended to the result of a call is no state dict's, and is dropped.
    bool add_to_top(Kind wanted, const std::vector<const Object *> &items) {
        Object *target = top();
        if (!target->is(wanted) && !target->is(Kind::call)) refuse("it adds to what has no items");
        if (wanted == Kind::dict && items.size() % 2 != 0) refuse("a key has no value");
        if (wanted == Kind::dict || target->is(wanted))
            target->items.insert(target->items.end(), items.begin(), items.end());
        return true;
    }

    bool combine(Opcode opcode) {
        using enum Opcode;
        switch (opcode) {
        case tuple1: return push_group(Kind::sequence, pop_some(1));
        case tuple2: return push_group(Kind::sequence, pop_some(2));
        case tuple3: return push_group(Kind::sequence, pop_some(3));
        case tuple:
        case frozen_set: return push_group(Kind::sequence, pop_to_mark());
        case stack_global: return push_group(Kind::name, pop_some(2));
        case append: return add_to_top(Kind::sequence, pop_some(1));
        case appends:
        case add_items: return add_to_top(Kind::sequence, pop_to_mark());
        case set_item: return add_to_top(Kind::dict, pop_some(2));
        case set_items: return add_to_top(Kind::dict, pop_to_mark());
        case new_object_with_keywords: pop(); [[fallthrough]];
        case new_object:
        case reduce: {
            const Object *arguments = pop();
            return push_call(pop(), arguments);
        }
        case old_object: pop_to_mark(); return push_call(other_, other_);
        case persistent_id: return push(make({.kind = Kind::persistent, .arguments = pop()}));
        case build: {
            const Object *state = pop();
            top()->state = state;
            return true;
        }
        default: return false;
        }
    }

    // Writers number their objects in turn, from 0 or 1.
    void remember(uint64_t index) {
        if (index > static_cast<uint64_t>(instructions_))
            refuse("it numbers an object out of turn");
        memo_.resize(std::max<size_t>(memo_.size(), index + 1));
        memo_[index] = top();
    }
    void recall(uint64_t index) {
        if (index >= memo_.size() || memo_[index] == nullptr) refuse("it refers to no object");
        push(memo_[index]);
    }

    void steer(Opcode opcode) {
        using enum Opcode;
        switch (opcode) {
        case protocol: take(1); break;
        case frame: take(8); break;
        case mark: marks_.push_back(stack_.size()); break;
        case pop_mark: pop_to_mark(); break;
        case discard: pop(); break;
        case dup: push(top()); break;
        case put1: remember(take_number(1)); break;
        case put4: remember(take_number(4)); break;
        case memoize: remember(memo_.size()); break;
        case get1: recall(take_number(1)); break;
        case get4: recall(take_number(4)); break;
        default: refuse(concat("torch.save writes no instruction ", static_cast<int>(opcode)));
        }
    }

    std::string_view &rest_;
    size_t size_;
    int64_t file_size_;
    std::deque<Object> &objects_;
    Object *other_; // which stands for all of its kind
    std::vector<Object *> stack_;
    std::vector<size_t> marks_;
    std::vector<Object *> memo_;
    int64_t instructions_ = 0;
};

} // namespace

const Object &Object::item(size_t index) const {
    return index < items.size() ? *items[index] : nothing();
}

const Object &Object::argument(size_t index) const {
    return arguments != nullptr ? arguments->item(index) : nothing();
}

const Object &Object::value_of(std::string_view key) const {
    if (is(Kind::dict) || is(Kind::call))
        for (size_t at = items.size(); at >= 2; at -= 2)
            if (items[at - 2]->text == key) return *items[at - 1];
    return nothing();
}

std::string Object::full_name() const {
    constexpr size_t longest = 200;
    if (!is(Kind::name)) return "";
    return concat(item(0).text.substr(0, longest), ".", item(1).text.substr(0, longest));
}

Pickle::Pickle(std::string_view &bytes, int64_t file_size)
    : root_(Machine(bytes, file_size, objects_).run()) {}

} // namespace rnnc::importer::torch
