#include "formats/onnx/symbolic.hpp"

#include <algorithm>

namespace rnnc::onnx {
namespace {

// An empty tensor's other axes count too, since loops run along them.
int64_t checked_extent(const Axes &axes) {
    check_size("a tensor's rank", std::ssize(axes), 0, max_rank);
    int64_t extent = 1;
    for (const Axis &axis : axes) {
        check_size("the size of an axis", axis.size, 0, max_elements);
        extent = checked_product(extent, std::max<int64_t>(axis.size, 1));
    }
    return extent;
}

template <class Item> // NOLINTNEXTLINE(misc-no-recursion): one level an axis
Item *gather(const Item *from, std::span<const std::vector<int64_t>> offsets, Item *to) {
    if (offsets.empty()) return *to = *from, to + 1;
    if (offsets.size() == 1)
        for (const int64_t offset : offsets.front()) *to++ = from[offset];
    else
        for (const int64_t offset : offsets.front())
            to = gather(from + offset, offsets.subspan(1), to);
    return to;
}

template <class Item>
std::vector<Item> gathered_from(std::span<const Item> from, const Symbolic::Offsets &offsets,
                                int64_t count) {
    std::vector<Item> items(count);
    if (count != 0) gather(from.data(), offsets, items.data());
    return items;
}

} // namespace

int64_t count_of(std::span<const Axis> axes) {
    int64_t count = 1;
    for (const Axis &axis : axes) count = checked_product(count, axis.size);
    return count;
}

bool has_free_axis(std::span<const Axis> axes) { return std::ranges::any_of(axes, &Axis::is_free); }

size_t checked_axis(int64_t axis, size_t rank) {
    const auto count = static_cast<int64_t>(rank);
    if (axis < -count || axis >= count)
        fail(RNN_BAD_FILE, "it names axis ", axis, " of a tensor of rank ", rank);
    return axis < 0 ? axis + count : axis;
}

Element product_of(Element left, Element right) {
    if ((left.symbol_bits & right.symbol_bits) != 0 || left.is_last_index || right.is_last_index)
        refuse("it computes with the number of steps or of rows");
    if (__builtin_mul_overflow(left.value, right.value, &left.value))
        fail(RNN_BAD_FILE, "its integers overflow");
    left.symbol_bits = left.value == 0 ? 0 : left.symbol_bits | right.symbol_bits;
    return left;
}

std::optional<Element> quotient_of(Element left, Element right) {
    if (left.is_last_index || right.is_last_index || right.value <= 0 ||
        left.value % right.value != 0 || (right.symbol_bits & ~left.symbol_bits) != 0)
        return std::nullopt;
    return Element{left.value / right.value,
                   static_cast<uint8_t>(left.symbol_bits & ~right.symbol_bits)};
}

void spend_on(Budget &budget, Symbolic::Kind kind, const Axes &axes) {
    budget.spend(checked_extent(axes),
                 kind == Symbolic::Kind::numbers ? sizeof(float) : sizeof(Element));
}

Symbolic::Symbolic(Axes axes, std::vector<float> numbers)
    : kind_(Kind::numbers), axes_(std::move(axes)),
      storage_(std::make_shared<Storage>(Storage{std::move(numbers), {}})) {}

Symbolic::Symbolic(Kind kind, Axes axes, std::vector<Element> elements)
    : kind_(kind), axes_(std::move(axes)),
      storage_(std::make_shared<Storage>(Storage{{}, std::move(elements)})) {}

std::vector<float> Symbolic::take_numbers() && {
    const std::shared_ptr<Storage> storage = std::move(storage_);
    if (storage.use_count() == 1) return std::move(storage->numbers);
    return storage->numbers;
}

Symbolic Symbolic::with_axes(Axes axes) const {
    checked_extent(axes);
    if (count_of(axes) != count())
        fail(RNN_BAD_FILE, "it makes ", count_of(axes), " elements of ", count());
    Symbolic result = *this;
    result.axes_ = std::move(axes);
    return result;
}

Symbolic Symbolic::gathered(Axes axes, const Offsets &offsets, Budget &budget) const {
    spend_on(budget, kind_, axes);
    const int64_t count = count_of(axes);
    if (kind_ == Kind::numbers) return {std::move(axes), gathered_from(numbers(), offsets, count)};
    return {kind_, std::move(axes), gathered_from(elements(), offsets, count)};
}

Symbolic::Offsets Symbolic::offsets(Budget &budget) const {
    Offsets offsets(rank());
    int64_t stride = 1;
    for (size_t axis = rank(); axis-- > 0; stride *= axes_[axis].size) {
        budget.spend(axes_[axis].size, sizeof(int64_t));
        offsets[axis].resize(axes_[axis].size);
        for (int64_t at = 0; at < axes_[axis].size; ++at) offsets[axis][at] = at * stride;
    }
    return offsets;
}

Symbolic Symbolic::broadcast_to(Axes axes, Budget &budget) const {
    if (count_of(axes) == count()) return with_axes(std::move(axes));
    Offsets spread = offsets(budget);
    spread.insert(spread.begin(), axes.size() - rank(), {0});
    for (size_t axis = 0; axis < axes.size(); ++axis) {
        budget.spend(axes[axis].size, sizeof(int64_t));
        spread[axis].resize(axes[axis].size);
    }
    return gathered(std::move(axes), spread, budget);
}

Symbolic scalar(float number) { return {{}, {number}}; }

bool is_scalar(const Symbolic &tensor, int value, size_t most_rank) {
    if (tensor.is_traced() || tensor.count() != 1 || tensor.rank() > most_rank ||
        has_free_axis(tensor.axes()))
        return false;
    return tensor.elements().empty() ? tensor.numbers().front() == static_cast<float>(value)
                                     : tensor.elements().front() == Element{value};
}

Axes broadcast_axes(const Axes &left, const Axes &right) {
    Axes axes = left.size() >= right.size() ? left : right;
    const Axes &shorter = left.size() >= right.size() ? right : left;
    auto axis = axes.end() - std::ssize(shorter);
    for (const Axis &other : shorter) {
        if (*axis == Axis{} && (other != Axis{} || axis->lineage.empty())) *axis = other;
        if (other != *axis && other != Axis{})
            refuse(other.is_free() || axis->is_free()
                       ? "it treats the steps, or the rows, each in its own way"
                       : "the shapes of its inputs do not fit each other");
        ++axis;
    }
    return axes;
}

} // namespace rnnc::onnx
