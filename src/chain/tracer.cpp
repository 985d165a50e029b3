// The part of Tracer that follows elements through views and copies.
#include "chain/tracer.hpp"

#include <algorithm>

namespace rnnc::chain {
namespace {

// Where a node has dropped an axis of one step, its tensor is a view of this step, which no file
// with one step can pick.
constexpr int64_t stands_for_all = 1;

[[noreturn]] void refuse_part() {
    refuse("it takes some of the steps or the rows; only the last step, or a final state, can be "
           "picked, and only after the last recurrent layer");
}

// Of a tensor that has only this step or row of its block's. Empty if that stands for all of them.
std::optional<Moment> picked(const Probe &probe, Free free, int64_t at) {
    const FreeAxis &axis = probe.axes[free];
    if (axis.is_single() && (free == rows || at == stands_for_all)) return std::nullopt;
    if (free == rows || (at != 0 && at != axis.prime - 1)) refuse_part();
    return at == 0 ? Moment::first_step : Moment::last_step;
}

bool is_in_order(std::span<const Element> row, int64_t width) {
    int64_t unit = 0;
    for (const Element &element : row)
        if (element.origin != row.front().origin || element.unit != unit++) return false;
    return unit == width;
}

} // namespace

// Calls visit(an index in the table, the step and the row there), for the first step and row of the
// tensor.
template <class Visit>
void Tracer::for_each_element(const Value &value, const Table &table, Visit visit) {
    Shape shape = value.shape;
    for (int64_t &size : shape)
        if (probe.is_free(size)) size = 1;
    budget_.spend(graph::count_of(shape) + 1);
    if (value.count() == 0) return;
    const Free outer = table.strides[steps] > table.strides[rows] ? steps : rows;
    graph::for_each_index<1>(shape, shape.size(), {value.view().strides.data()}, [&](auto offsets) {
        int64_t index = value.view().offset + offsets[0];
        std::array<int64_t, 2> at{};
        for (const Free free : {outer, outer == steps ? rows : steps}) {
            const int64_t stride = table.strides[free];
            if (stride == 0) continue;
            at[free] = index / stride % probe.axes[free].prime;
            index = index / (stride * probe.axes[free].prime) * stride + index % stride;
        }
        visit(index, at);
    });
}

Tracer::Table &Tracer::table_for(const Value &target, const Places &places) {
    std::array<int64_t, 2> strides{};
    int64_t count = target.view().block->count;
    for (const Free free : {steps, rows}) {
        const std::optional<Place> &place = places[free];
        if (!place) continue;
        strides[free] = target.view().strides[place->axis] * place->step;
        if (strides[free] <= 0 ||
            target.view().block->count % (strides[free] * probe.axes[free].prime) != 0)
            refuse("it joins or pads tensors along the steps or the rows");
        count /= probe.axes[free].prime;
    }
    Table &table = tables_.try_emplace(target.view().block, Table{strides, {}}).first->second;
    if (table.strides != strides) refuse("it joins different steps or rows");
    if (table.elements.empty()) budget_.spend(count);
    table.elements.resize(count);
    return table;
}

Value Tracer::traced(int32_t origin, const Shape &shape, const Places &places, Moment moment) {
    const Value value = allocate(graph::DataType::f32, shape, {}, false);
    Table &table = table_for(value, places);
    for (int32_t unit = 0; Element & element : table.elements) element = {origin, unit++, moment};
    table.follows_layers = !layers.empty() && origins_[origin].kind < Origin::Kind::given_state;
    origins_[origin].width = std::ssize(table.elements);
    return value;
}

Value Tracer::trace(Origin origin, const Shape &shape, const Places &places, Moment moment) {
    origins_.push_back(std::move(origin));
    return traced(static_cast<int32_t>(origins_.size()) - 1, shape, places, moment);
}

Value Tracer::advance(const Shape &shape, const Places &places, Moment moment,
                      std::optional<Direction> direction) {
    tip_ = static_cast<int32_t>(origins_.size());
    return trace({Origin::Kind::layer, 0, direction}, shape, places, moment);
}

Value Tracer::tip_at(const Shape &shape, const Places &places, Moment moment) {
    return traced(tip_, shape, places, moment);
}

Places Tracer::places_in(const Value &value, const Table &table) const {
    Places places;
    for (size_t axis = 0; axis < value.rank(); ++axis) {
        int64_t step = 1;
        // Where both share the axis, either may be the inner one.
        for (const Free free : {steps, rows, steps}) {
            const int64_t stride = value.view().strides[axis] * step;
            if (places[free] || stride == 0 || stride != table.strides[free] ||
                !probe.axes[free].is_in(value.shape[axis]))
                continue;
            places[free] = {axis, step};
            step *= probe.axes[free].prime;
        }
        if (probe.is_free(value.shape[axis]) && step != value.shape[axis])
            refuse("its input has the steps or the rows reversed, repeated or mixed with the "
                   "features");
    }
    return places;
}

Trace Tracer::trace_of(const Value &value) {
    if (value.is_constant())
        refuse("it computes from a constant, where a layer would read the one before");
    const auto found = tables_.find(value.view().block);
    if (found == tables_.end()) refuse("it reads an input that is no sequence, state or lengths");
    const Table &table = found->second;
    Trace trace{{}, places_in(value, table)};
    for_each_element(value, table, [&](int64_t index, std::array<int64_t, 2> at) {
        Element &element = trace.elements.emplace_back(table.elements[index]);
        if (element.origin < 0) refuse("it joins a constant to what the model computes");
        for (const Free free : {steps, rows}) {
            if (!trace.places[free] && table.strides[free] != 0)
                element.moment = picked(probe, free, at[free]).value_or(element.moment);
            else if (at[free] != 0)
                refuse_part();
        }
    });
    if (trace.elements.empty()) refuse("its input is empty");
    return trace;
}

Moment Tracer::common_moment(std::span<const Element> row) const {
    // Such a file takes one step and its states, so a longer call stands for several of its own.
    if (probe.axes[steps].prime == 1) return Moment::every_step;
    const auto all_at = [&](Moment moment) {
        return std::ranges::count(row, moment, &Element::moment) == std::ssize(row);
    };
    if (all_at(Moment::every_step)) return Moment::every_step;
    if (all_at(Moment::final_state)) return Moment::final_state;
    if (uses_lengths.value_or(false))
        refuse("it picks a step by its number, which for a shorter row is padding");
    if (all_at(Moment::last_step)) return Moment::last_step;

    // A direction's final state is its output at the step where it ends.
    const Origin &origin = origin_of(row.front());
    const auto is_final = [&](const Element &element) {
        const bool is_reverse =
            origin.direction == Direction::reverse ||
            (origin.direction == Direction::concat && element.unit >= origin.width / 2);
        return element.moment == Moment::final_state ||
               element.moment == (is_reverse ? Moment::first_step : Moment::last_step);
    };
    if (!origin.direction || !std::ranges::all_of(row, is_final))
        refuse("it picks steps that are neither the last one nor those of the final state");
    return Moment::final_state;
}

Row Tracer::row_of(const Trace &trace) const {
    const std::span<const Element> row = trace.elements;
    const Origin &origin = origin_of(row.front());
    if (origin.kind != Origin::Kind::layer && origin.kind != Origin::Kind::formula)
        refuse("it computes from ",
               origin.kind == Origin::Kind::final_cell ? "a cell state" : "a second input",
               ", where a layer would read the one before");
    if (!is_in_order(row, origin.width))
        refuse("it takes a part of a layer's output, reorders it or joins it to another");
    if ((origin.kind == Origin::Kind::layer ? row.front().origin : origin.layer_origin) != tip_)
        refuse(
            "it reaches back past a later layer, as a residual connection or a second branch does");
    return {origin.formula, common_moment(row), origin.width, trace.places};
}

Row Tracer::tip_in(const Trace &trace) const {
    Row row = row_of(trace);
    if (!is_tip(trace.elements.front()))
        refuse("it reads arithmetic that is neither a scale and shift nor a layer normalization");
    return row;
}

bool Tracer::is_given(const Value &value, Origin::Kind kind) {
    return !value.is_constant() &&
           std::ranges::all_of(trace_of(value).elements,
                               [&](const Element &each) { return origin_of(each).kind == kind; }) &&
           !tables_.at(value.view().block).follows_layers;
}

Value Tracer::reshaped_as_exported(const Value &value, const Shape &exported) {
    const Places places = trace_of(value).places;
    Shape runs;
    for (size_t axis = 0; axis < value.rank(); ++axis) {
        if (value.shape[axis] != 1 && !probe.is_free(value.shape[axis]))
            runs.push_back(value.shape[axis]);
        for (const bool is_outer : {true, false})
            for (const Free free : {steps, rows})
                if (const std::optional<Place> &place = places[free];
                    place && place->axis == axis && (place->step != 1) == is_outer)
                    runs.push_back(probe.axes[free].prime);
    }
    Value parted = reshaped(value, runs);
    const Shape shape =
        probe.stretched(exported, runs, value.rank() != 0 && !probe.is_free(value.shape.back()));
    for (size_t axis = runs.size(); axis-- > 0;)
        if (runs[axis] < 0) parted = parted.picked(axis, stands_for_all);
    return reshaped(parted, shape);
}

void Tracer::store(const Value &value, const Value &target) {
    if (target.count() == 0) return;
    const bool converts = is_wide_integer(value.type) != is_wide_integer(target.type);
    if (target.is_constant()) {
        if (converts && notes_witnesses)
            for (const int64_t each : is_wide_integer(value.type) ? known_integers(value) : Shape())
                witness({each});
        return Builder::store(value, target);
    }
    if (value.is_constant()) refuse("it joins a constant to what the model computes");
    if (converts && !tip_is_tokens && !is_given(value, Origin::Kind::lengths))
        refuse("it casts what the model computes to integers");
    const Trace trace = trace_of(value.broadcast_to(target.shape));
    Table &table = table_for(target, trace.places);
    table.follows_layers |= tables_.at(value.view().block).follows_layers;
    auto next = trace.elements.begin();
    for_each_element(target, table, [&](int64_t index, std::array<int64_t, 2> at) {
        if (at != std::array<int64_t, 2>{}) refuse("it joins different steps or rows");
        table.elements[index] = *next++;
    });
}

// A bound may reach the end of the probe's axis, and yet not that of a longer one.
Value Tracer::sliced(const Value &value, size_t axis, graph::Bounds bounds) {
    const auto [start, end, step] = bounds;
    const int64_t size = value.shape[axis];
    if (!probe.is_free(size))
        witness({start, end, step});
    else if (step != 1 || ((end != size && end < max_steps_or_rows && (start != 0 || end != 1)) ||
                           (start != 0 && start != -1 && start != size - 1)))
        refuse_part();
    return Builder::sliced(value, axis, bounds);
}

void Tracer::emit(graph::Instruction &&instruction) {
    Builder::emit(std::move(instruction));
    if (!instructions.empty()) refuse("no layer does what it does");
}

void Tracer::witness(std::initializer_list<int64_t> numbers) {
    budget_.spend(std::ssize(numbers));
    if (notes_witnesses)
        for (const int64_t number : numbers) witnesses.push_back(static_cast<double>(number));
}

} // namespace rnnc::chain
