#include "formats/onnx/chain.hpp"

#include <algorithm>

namespace rnnc::onnx {
namespace {

bool is_in_order(std::span<const Element> row, int64_t width) {
    int64_t unit = 0;
    for (const Element &element : row)
        if (element.origin != row.front().origin || element.value != unit++) return false;
    return unit == width;
}

} // namespace

Symbolic Chain::traced(int32_t origin, Axes axes, Moment moment) {
    spend_on(budget_, Symbolic::Kind::traced, axes);
    std::vector<Element> elements(count_of(axes));
    for (int64_t unit = 0; unit < std::ssize(elements); ++unit)
        elements[unit] = {.value = unit, .moment = moment, .origin = origin};
    return {Symbolic::Kind::traced, std::move(axes), std::move(elements)};
}

Symbolic Chain::trace(Origin origin, Axes axes, Moment moment) {
    origins_.push_back(std::move(origin));
    return traced(static_cast<int32_t>(origins_.size()) - 1, std::move(axes), moment);
}

Symbolic Chain::advance(Axes axes, Moment moment, std::optional<Direction> direction) {
    tip_ = static_cast<int32_t>(origins_.size());
    origins_.push_back({Origin::Kind::layer, count_of(axes), direction});
    return tip_at(std::move(axes), moment);
}

Symbolic Chain::tip_at(Axes axes, Moment moment) { return traced(tip_, std::move(axes), moment); }

Symbolic Chain::apply(Formula formula, Axes axes, Moment moment) {
    // Token ids are no numbers to a model, so their arithmetic must come to nothing in the end.
    if (tip_is_tokens && formula.is_variable()) return tip_at(std::move(axes), moment);
    if (const auto affine = tip_is_tokens ? std::nullopt : formula.as_affine()) {
        drafts.add_affine(*affine, width());
        return advance(std::move(axes), moment);
    }
    const int64_t count = count_of(axes);
    return trace({Origin::Kind::formula, count, std::nullopt, tip_, std::move(formula)},
                 std::move(axes), moment);
}

bool Chain::is_all(const Symbolic &tensor, Origin::Kind kind) const {
    return tensor.is_traced() && std::ranges::all_of(tensor.elements(), [&](const Element &each) {
               return origin_of(each).kind == kind;
           });
}

bool Chain::holds_steps(const Axis &axis) const {
    return layout && !axis.sized_by().empty() && axis.sized_by() == layout->steps.sized_by();
}

Moment Chain::common_moment(std::span<const Element> row) const {
    if (!layout || layout->is_one_frame) return Moment::every_step;
    const auto all_at = [&](Moment moment) {
        return std::ranges::count(row, moment, &Element::moment) == std::ssize(row);
    };
    if (all_at(Moment::every_step)) return Moment::every_step;
    if (all_at(Moment::final_state)) return Moment::final_state;
    if (uses_lengths.value_or(false))
        refuse("it picks a step by its number, which for a shorter row is padding; take the "
               "recurrent node's final state instead");
    if (all_at(Moment::last_step)) return Moment::last_step;

    // A direction's final state is its output at the step where it ends.
    const Origin &origin = origin_of(row.front());
    const auto is_final = [&](const Element &element) {
        const bool is_reverse =
            origin.direction == Direction::reverse ||
            (origin.direction == Direction::concat && element.value >= origin.width / 2);
        return element.moment == Moment::final_state ||
               element.moment == (is_reverse ? Moment::first_step : Moment::last_step);
    };
    if (!origin.direction || !std::ranges::all_of(row, is_final))
        refuse("it picks steps that are neither the last one nor those of the final state");
    return Moment::final_state;
}

Row Chain::row_of(const Symbolic &tensor) const {
    if (!tensor.is_traced() || tensor.count() == 0)
        refuse("it computes from a constant, where a layer would read the one before");
    const std::span<const Element> row = tensor.elements();
    const Origin &origin = origin_of(row.front());
    if (origin.kind != Origin::Kind::layer && origin.kind != Origin::Kind::formula)
        refuse("it computes from ",
               origin.kind == Origin::Kind::final_cell ? "a cell state" : "a second input",
               ", where a layer would read the one before");
    if (!is_in_order(row, origin.width))
        refuse("it takes a part of a layer's output, reorders it or joins it to another");
    if ((origin.kind == Origin::Kind::layer ? row.front().origin : origin.layer_origin) != tip_)
        refuse("it reaches back past a later layer, as a residual connection or a second branch "
               "does, but a model is one chain of layers");
    return {origin.formula, common_moment(row), origin.width};
}

Moment Chain::moment_of_tip(const Symbolic &tensor) const {
    const Moment moment = row_of(tensor).moment;
    if (!is_tip(tensor.elements().front()))
        refuse("it reads arithmetic that is neither a scale and shift nor a layer normalization");
    return moment;
}

std::optional<Symbolic> Chain::add_directions(const Symbolic &left, const Symbolic &right) {
    if (!left.is_traced() || !right.is_traced() || left.axes() != right.axes() || left.count() == 0)
        return std::nullopt;
    const bool starts_left = left.elements().front().value == 0;
    std::vector<Element> row;
    for (const Symbolic *half : {starts_left ? &left : &right, starts_left ? &right : &left})
        row.insert(row.end(), half->elements().begin(), half->elements().end());
    if (!is_tip(row.front()) || !is_in_order(row, width()) ||
        origin_of(row.front()).direction != Direction::concat)
        return std::nullopt;
    const Moment moment = common_moment(row);
    drafts.add_directions();
    return advance(left.axes(), moment);
}

} // namespace rnnc::onnx
