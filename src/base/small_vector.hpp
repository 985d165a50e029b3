// A vector whose first few elements lie in the object itself. Lowering a graph copies thousands of
// short lists for each new shape, and would otherwise spend most of its time in the allocator.
//
// Unlike those of a std::vector, the elements may change their addresses when it is moved.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <new>
#include <span>
#include <utility>
#include <vector>

namespace rnnc {

template <class Element, size_t few>
class SmallVector {
public:
    using value_type = Element;

    SmallVector() {} // NOLINT(*-member-init): room for elements holds none yet
    explicit SmallVector(size_t count) : SmallVector() { resize(count); }
    SmallVector(size_t count, const Element &value) : SmallVector() { insert(end(), count, value); }
    template <std::forward_iterator Iterator>
    SmallVector(Iterator first, Iterator last) : SmallVector() {
        append(first, last);
    }
    SmallVector(std::initializer_list<Element> list) : SmallVector(list.begin(), list.end()) {}
    // NOLINTNEXTLINE(google-explicit-constructor)
    SmallVector(const std::vector<Element> &list) : SmallVector(list.begin(), list.end()) {}
    SmallVector(const SmallVector &other) : SmallVector() { copy(other); }
    SmallVector(SmallVector &&other) noexcept : SmallVector() { take(other); }
    ~SmallVector() { release(); }

    SmallVector &operator=(const SmallVector &other) {
        if (this == &other) return *this;
        clear();
        copy(other);
        return *this;
    }
    SmallVector &operator=(SmallVector &&other) noexcept {
        if (this == &other) return *this;
        clear();
        take(other);
        return *this;
    }

    size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }
    Element *data() { return data_; }
    const Element *data() const { return data_; }
    Element *begin() { return data_; }
    const Element *begin() const { return data_; }
    Element *end() { return data_ + size_; }
    const Element *end() const { return data_ + size_; }
    // Through a span, which a build with assertions checks.
    Element &operator[](size_t index) { return std::span(data_, size_)[index]; }
    const Element &operator[](size_t index) const { return std::span(data_, size_)[index]; }
    Element &front() { return (*this)[0]; }
    const Element &front() const { return (*this)[0]; }
    Element &back() { return (*this)[size_ - 1]; }
    const Element &back() const { return (*this)[size_ - 1]; }

    void reserve(size_t count) {
        if (count > capacity_) move_to_heap(std::max(count, size_t{2} * capacity_));
    }
    // By value, here and in insert(), since it may be one of the elements.
    void push_back(Element value) { emplace_back(std::move(value)); }
    template <class... Arguments>
    Element &emplace_back(Arguments &&...arguments) {
        reserve(size() + 1);
        std::construct_at(end(), std::forward<Arguments>(arguments)...);
        return data_[size_++];
    }
    void pop_back() { resize(size_ - 1); }
    void resize(size_t count) {
        reserve(count);
        for (; size_ > count; --size_) std::destroy_at(end() - 1);
        for (; size_ < count; ++size_) std::construct_at(end());
    }
    void clear() {
        std::destroy(begin(), end());
        size_ = 0;
    }
    template <class... Arguments>
    void assign(Arguments... arguments) {
        *this = SmallVector(arguments...);
    }

    Element *insert(const Element *place, Element value) {
        const size_t index = place - data_;
        emplace_back();
        for (size_t at = size_ - 1; at > index; --at) data_[at] = std::move(data_[at - 1]);
        data_[index] = std::move(value);
        return data_ + index;
    }
    void insert(const Element *place, size_t count, const Element &value) {
        // Each copy is made from the one before, since growing may move the given element.
        for (const Element *source = &value; count > 0; --count) {
            source = insert(place, *source);
            place = source + 1;
        }
    }
    // The range is no part of this vector.
    template <std::forward_iterator Iterator>
    void insert(const Element *place, Iterator first, Iterator last) {
        const size_t index = place - data_;
        const size_t old_size = size_;
        append(first, last);
        std::rotate(data_ + index, data_ + old_size, end());
    }
    Element *erase(Element *place) { return erase(place, place + 1); }
    Element *erase(Element *first, Element *last) {
        resize(std::move(last, end(), first) - data_);
        return first;
    }

    friend bool operator==(const SmallVector &left, const SmallVector &right) {
        if (left.size_ != right.size_) return false;
        for (size_t index = 0; index < left.size_; ++index)
            if (left.data_[index] != right.data_[index]) return false;
        return true;
    }
    friend bool operator<(const SmallVector &left, const SmallVector &right) {
        return std::ranges::lexicographical_compare(left, right);
    }

private:
    static constexpr bool is_plain = std::is_trivially_copyable_v<Element>;

    bool is_on_heap() const { return data_ != own_; }

    template <class Iterator>
    void append(Iterator first, Iterator last) {
        reserve(size() + (last - first));
        for (; first != last; ++first, ++size_) ::new (static_cast<void *>(end())) Element(*first);
    }
    // A copy of a fixed size takes a few instructions and no loop.
    static void copy_few(Element *to, const Element *from) {
        std::memcpy(static_cast<void *>(to), static_cast<const void *>(from), sizeof(Element[few]));
    }
    // This one is empty.
    void copy(const SmallVector &other) {
        if constexpr (is_plain) {
            if (other.size_ > few) return copy_many(other);
            if (!other.empty()) copy_few(data_, other.data_);
            size_ = other.size_;
        } else {
            append(other.begin(), other.end());
        }
    }
    [[gnu::noinline]] void copy_many(const SmallVector &other) {
        append(other.begin(), other.end());
    }
    // This one is empty, and the other will be.
    void take(SmallVector &other) {
        if (other.is_on_heap()) {
            release();
            data_ = std::exchange(other.data_, other.own_);
            capacity_ = std::exchange(other.capacity_, few);
        } else if constexpr (is_plain) {
            if (!other.empty()) copy_few(data_, other.own_);
        } else {
            std::uninitialized_move(other.begin(), other.end(), data_);
            std::destroy(other.begin(), other.end());
        }
        size_ = std::exchange(other.size_, 0);
    }
    [[gnu::noinline]] void move_to_heap(size_t capacity) {
        if (capacity > UINT32_MAX) throw std::bad_alloc();
        Element *const larger = std::allocator<Element>().allocate(capacity);
        std::uninitialized_move(begin(), end(), larger);
        release();
        data_ = larger;
        capacity_ = static_cast<uint32_t>(capacity);
    }
    void release() {
        std::destroy(begin(), end());
        if (is_on_heap()) std::allocator<Element>().deallocate(data_, capacity_);
    }

    Element *data_ = own_;
    uint32_t size_ = 0;
    uint32_t capacity_ = few;
    union {
        Element own_[few];
    };
};

} // namespace rnnc
