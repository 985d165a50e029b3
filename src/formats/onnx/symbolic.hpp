// What the importer knows of a tensor while it follows the graph.
//
// The input's steps and rows may have any number, so they are *free axes*: symbols that stand for
// its first and its second axis. Along a free axis a tensor holds one slice, which stands for all.
// What the model computes is *traced*: each element says which unit of which layer it is. Operators
// that only move data treat both as they treat constants, whatever pattern an exporter chose.
//
// An axis stays free where the file fixes its size, since the model takes any. One that is fixed at
// 1 cannot be free, because exporters add, drop and move such axes at will; it only has a lineage.
#pragma once

#include "formats/onnx/limits.hpp"

#include <memory>
#include <vector>

namespace rnnc::onnx {

inline constexpr int symbol_count = 2;

struct Axis {
    int64_t size = 1;
    std::vector<int> symbols{}; // the free axes that it runs through, outermost first; size is 1
    // The same, together with the input's axes of size 1, as far as those could be followed.
    std::vector<int> lineage = symbols;

    bool is_free() const { return !symbols.empty(); }
    // The symbols whose sizes make its own.
    const std::vector<int> &sized_by() const { return is_free() ? symbols : lineage; }
    bool operator==(const Axis &other) const {
        return size == other.size && symbols == other.symbols;
    }
};

using Axes = std::vector<Axis>;

// Of the elements that are held.
int64_t count_of(std::span<const Axis> axes);
bool has_free_axis(std::span<const Axis> axes);
// An axis may be counted from the end.
size_t checked_axis(int64_t axis, size_t rank);

enum class Moment : uint8_t { every_step, first_step, last_step, final_state };

struct Element {
    int64_t value = 0; // an integer, or the unit of a traced element
    // An integer is also multiplied by the size of each symbol whose bit is set here.
    uint8_t symbol_bits = 0;
    bool is_last_index = false; // of an axis of that size, and so one less
    Moment moment = Moment::every_step;
    int32_t origin = 0; // in chain.hpp

    bool operator==(const Element &) const = default;
};

// Of integers. The quotient is empty unless it is whole.
Element product_of(Element left, Element right);
std::optional<Element> quotient_of(Element left, Element right);

class Symbolic {
public:
    enum class Kind { numbers, integers, traced };

    Symbolic(Axes axes, std::vector<float> numbers);
    Symbolic(Kind kind, Axes axes, std::vector<Element> elements);

    Kind kind() const { return kind_; }
    bool is_traced() const { return kind_ == Kind::traced; }
    const Axes &axes() const { return axes_; }
    size_t rank() const { return axes_.size(); }
    int64_t count() const { return count_of(axes_); }
    // Each is empty for the other kinds.
    std::span<const float> numbers() const { return storage_->numbers; }
    std::span<const Element> elements() const { return storage_->elements; }

    // A copy, unless no other tensor shares them.
    std::vector<float> take_numbers() &&;

    // The same elements in the same order.
    Symbolic with_axes(Axes axes) const;

    // For each axis of the result, where its slices start among this tensor's elements.
    using Offsets = std::vector<std::vector<int64_t>>;
    Symbolic gathered(Axes axes, const Offsets &offsets, Budget &budget) const;
    // Those that would gather it as it is.
    Offsets offsets(Budget &budget) const;
    // `axes` come from broadcast_axes.
    Symbolic broadcast_to(Axes axes, Budget &budget) const;

private:
    struct Storage {
        std::vector<float> numbers;
        std::vector<Element> elements;
    };

    Kind kind_;
    Axes axes_;
    std::shared_ptr<Storage> storage_;
};

Symbolic scalar(float number);
// Whether it is a constant of that one value, in no more axes than that.
bool is_scalar(const Symbolic &tensor, int value, size_t most_rank);
Axes broadcast_axes(const Axes &left, const Axes &right);
// Refuses what is past a limit, before anything of that size is allocated.
void spend_on(Budget &budget, Symbolic::Kind kind, const Axes &axes);

template <class... Parts>
[[noreturn]] void refuse(const Parts &...parts) {
    fail(RNN_UNSUPPORTED, parts...);
}

} // namespace rnnc::onnx
