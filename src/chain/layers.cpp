// The part of Tracer that turns arithmetic into layers.
#include "chain/tracer.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

namespace rnnc::chain {
namespace {

using graph::broadcast_shape;
using Function = graph::Map::Function;

// In a tensor that has this many more axes before them.
Places moved(Places places, size_t more) {
    for (std::optional<Place> &place : places)
        if (place) place->axis += more;
    return places;
}

// Whether its result would be the same for any sizes in place of these.
bool holds_for_any_size(Function function, int64_t left, int64_t right) {
    if (function == Function::divide) return right > 0 && left % right == 0;
    if (function == Function::equal && left == right) return true;
    if (function == Function::equal || function == Function::less) return (left < 0) != (right < 0);
    return function <= Function::multiply || function >= Function::checked_index;
}

} // namespace

struct Tracer::Operands {
    std::vector<Formula> formulas;
    Shape shape;
    Places places;
    Moment moment = Moment::every_step;
};

void Tracer::add_layer(LayerDraft layer) {
    check_size("the number of layers", std::ssize(layers) + 1, 1, max_layers);
    check_size("the layer's width", layer.unit_count, 1, max_width);
    layers.push_back(std::move(layer));
}

bool Tracer::ends_linearly() const {
    return !layers.empty() && layers.back().options.empty() &&
           (layers.back().kind == LayerKind::dense || layers.back().kind == LayerKind::scaling);
}

void Tracer::add_activation(const Activation &activation) {
    if (!ends_linearly()) add_layer({LayerKind::activation, width(), width()});
    graph::add_activation(layers.back().options, 0, RNN_LAYER_OUTPUT_ACTIVATION, activation);
}

void Tracer::add_affine(const Formula::Affine &affine) {
    const auto &[scale, shift, epsilon] = affine;
    if (epsilon)
        add_layer({.kind = LayerKind::normalization,
                   .input_size = width(),
                   .unit_count = width(),
                   .options = {{0, RNN_LAYER_EPSILON, *epsilon}}});
    // In (x - mean) / deviation the difference is exact, and x / deviation - that would not be.
    const auto has_shift = [](const LayerDraft &layer) {
        return layer.kind == LayerKind::scaling &&
               std::ranges::count(layer.shifts, 0.0) != layer.unit_count;
    };
    if (layers.empty() || (layers.back().kind != LayerKind::normalization &&
                           (!ends_linearly() || has_shift(layers.back())))) {
        if (scale.size() == 1 && shift.size() == 1 &&
            std::max(std::abs(scale.front()), std::abs(shift.front())) <= FLT_MAX) {
            Activation activation(ActivationKind::affine);
            activation.alpha = static_cast<float>(scale.front());
            activation.beta = static_cast<float>(shift.front());
            if (activation.alpha != 1 || activation.beta != 0) add_activation(activation);
            return;
        }
        add_layer({LayerKind::scaling, width(), width()});
    }
    LayerDraft &layer = layers.back();
    layer.scales.resize(width(), 1);
    layer.shifts.resize(width());
    for (int64_t unit = 0; unit < width(); ++unit) {
        layer.scales[unit] *= scale[unit % scale.size()];
        layer.shifts[unit] =
            layer.shifts[unit] * scale[unit % scale.size()] + shift[unit % shift.size()];
    }
}

Row Tracer::row_of_numbers(const Value &value) {
    if (tip_is_tokens) refuse("it computes with token ids");
    return tip_in(trace_of(value));
}

Formula Tracer::constant_in(const Value &constant, const Shape &shape) {
    Value own = constant.broadcast_to(shape);
    bool must_be_even = false;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (!probe.is_free(shape[axis])) continue;
        if (own.view().strides[axis] == 0) own.shape[axis] = 1;
        must_be_even = must_be_even || own.shape[axis] != 1;
    }
    budget_.spend(own.count());
    const bool noted = std::exchange(notes_witnesses, false);
    const std::vector<float> numbers = known_numbers(own);
    notes_witnesses = noted;
    if (must_be_even && std::ranges::count(numbers, numbers.front()) != std::ssize(numbers))
        refuse("it treats the steps or the rows each in its own way");
    if (tip_is_tokens && numbers.front() != std::trunc(numbers.front()))
        refuse("it computes with token ids");
    return Formula::constant({numbers.begin(), must_be_even ? numbers.begin() + 1 : numbers.end()});
}

Tracer::Operands Tracer::operands_of(const Values &values) {
    Operands operands;
    for (const Value &value : values) operands.shape = broadcast_shape(operands.shape, value.shape);
    int64_t count = 1;
    for (const int64_t size : operands.shape) count *= probe.is_free(size) ? 1 : size;
    if (count == 0) refuse("its input is empty");
    bool is_first = true;
    for (const Value &value : values) {
        if (value.is_constant()) {
            operands.formulas.push_back(constant_in(value, operands.shape));
            continue;
        }
        // A statistic may have been broadcast over the features already.
        Value own = value;
        for (size_t axis = 0; axis < own.rank(); ++axis)
            if (own.view().strides[axis] == 0 && !probe.is_free(own.shape[axis]))
                own.shape[axis] = 1;
        Row row = row_of(trace_of(own));
        const Places places = moved(row.places, operands.shape.size() - value.rank());
        if (!std::exchange(is_first, false) &&
            (operands.places != places || operands.moment != row.moment))
            refuse("it combines different steps or rows");
        if (count != width() && count != row.width)
            refuse("its inputs do not have one number for each feature");
        operands.places = places;
        operands.moment = row.moment;
        operands.formulas.push_back(std::move(row.formula));
    }
    for (size_t axis = 0; axis < operands.shape.size(); ++axis)
        if (probe.is_free(operands.shape[axis]) &&
            std::ranges::none_of(operands.places,
                                 [&](const auto &place) { return place && place->axis == axis; }))
            refuse("it repeats what the model computes over the steps or the rows");
    return operands;
}

// Keras keeps rounding from making a variance negative, and counts a negative token id from the
// end. rnn_execute_tokens refuses such an id, and the ports take the graph's own indices.
bool Tracer::is_at_most(const Formula &left, const Formula &right) const {
    const std::optional<double> bound = left.as_number();
    if (const std::optional<double> other = right.as_number(); bound && other)
        return *bound <= *other;
    if (bound != 0.0 || !(right.is_variance() || (tip_is_tokens && right.is_variable())))
        refuse("no layer does what it does");
    return true;
}

Formula Tracer::evaluated(const Graph &graph, int node, const Operands &operands) {
    const Node &own = graph.nodes()[node];
    const auto operand = [&](size_t index) {
        Formula formula = evaluated(graph, own.operands.at(index), operands);
        budget_.spend(width() * (formula.term_count() + 1));
        return formula;
    };
    if (tip_is_tokens && own.operation == Operation::divide) refuse("it computes with token ids");
    switch (own.operation) {
    case Operation::input: return operands.formulas[own.input];
    case Operation::constant: return Formula::constant({own.constant});
    case Operation::add: return operand(0) + operand(1);
    case Operation::subtract: return operand(0) - operand(1);
    case Operation::multiply: return operand(0) * operand(1);
    case Operation::multiply_add: return operand(0) * operand(1) + operand(2);
    case Operation::divide: return operand(0) / operand(1);
    case Operation::square_root: return operand(0).root();
    case Operation::if_at_most: return operand(is_at_most(operand(0), operand(1)) ? 2 : 3);
    case Operation::maximum: return operand(is_at_most(operand(0), operand(1)) ? 1 : 0);
    default: refuse("no layer does what it does");
    }
}

// A layer's output if the formula is complete, and else the formula.
Value Tracer::apply(Formula formula, const Operands &operands) {
    const auto &[formulas, shape, places, moment] = operands;
    // Token ids are no numbers to a model, so their arithmetic must come to nothing in the end.
    if (tip_is_tokens && formula.is_variable()) return tip_at(shape, places, moment);
    if (const std::optional<double> number = formula.as_number(); number && tip_is_tokens)
        return graph::scalar(*number).broadcast_to(shape);
    if (const auto affine = tip_is_tokens ? std::nullopt : formula.as_affine()) {
        add_affine(*affine);
        return advance(shape, places, moment);
    }
    return trace({Origin::Kind::formula, 0, std::nullopt, tip_, std::move(formula)}, shape, places,
                 moment);
}

// Empty unless these are the halves of a bidirectional tip.
std::optional<Value> Tracer::sum_of_directions(const Value &left, const Value &right) {
    if (left.is_constant() || right.is_constant() || left.shape != right.shape ||
        origins_[tip_].direction != Direction::concat)
        return std::nullopt;
    Trace whole = trace_of(left);
    const Trace other = trace_of(right);
    if (2 * std::ssize(whole.elements) != width() || whole.places != other.places ||
        !is_tip(whole.elements.front()))
        return std::nullopt;
    whole.elements.insert(whole.elements.front().unit == 0 ? whole.elements.end()
                                                           : whole.elements.begin(),
                          other.elements.begin(), other.elements.end());
    const Moment moment = tip_in(whole).moment;
    layers.back().direction = Direction::sum;
    return advance(left.shape, whole.places, moment);
}

Value Tracer::combine(graph::DataType type, const graph::ValueRefs &given,
                      const graph::Formula &formula) {
    Values values;
    for (const graph::ValueRef value : given) values.push_back(*value);
    if (std::ranges::all_of(values, &Value::is_constant))
        return Builder::combine(type, given, formula);
    Graph graph;
    std::vector<Expr> inputs;
    while (inputs.size() < values.size()) inputs.push_back(graph.add_input());
    graph.add_output(formula(inputs));
    const Node &last = graph.nodes()[graph.outputs().front()];
    if (values.size() == 2 && graph.nodes().size() == 3 && last.operation == Operation::add)
        if (const std::optional<Value> sum = sum_of_directions(values[0], values[1])) return *sum;

    const Operands operands = operands_of(values);
    // A scale and a shift each make a layer or join one, as they do when two nodes hold them.
    if (values.size() == 3 && last.operation == Operation::multiply_add &&
        values[1].is_constant() && values[2].is_constant() && graph.nodes().size() <= 5 &&
        operands.formulas[0].is_variable() && !tip_is_tokens)
        return arithmetic(*this, Function::add,
                          arithmetic(*this, Function::multiply, values[0], values[1]), values[2]);
    return apply(evaluated(graph, graph.outputs().front(), operands), operands).with_type(type);
}

void Tracer::witness_pairs(Function function, const Value &first, const Value &second) {
    const Shape shape = broadcast_shape(first.shape, second.shape);
    const Shape left = known_integers(first.broadcast_to(shape));
    const Shape right = known_integers(second.broadcast_to(shape));
    for (size_t at = 0; at < left.size(); ++at)
        if (!holds_for_any_size(function, left[at], right[at])) witness({left[at], right[at]});
}

Value Tracer::logarithm(const Value &value) {
    const Row row = row_of_numbers(value);
    if (layers.empty() || layers.back().options.empty() ||
        layers.back().options.back().key != RNN_LAYER_OUTPUT_ACTIVATION ||
        layers.back().options.back().value != double{RNN_SOFTMAX})
        refuse("it does not follow a softmax");
    layers.back().options.back().value = RNN_LOG_SOFTMAX;
    return advance(value.shape, row.places, row.moment);
}

Value Tracer::map(Function function, const Value &first, const Value &second) {
    if (first.is_constant() && (!second.exists() || second.is_constant())) {
        if (notes_witnesses && second.exists() && is_wide_integer(first.type))
            witness_pairs(function, first, second);
        return Builder::map(function, first, second);
    }
    // The model computes in f32, whichever floating-point type its file does.
    const bool rounds = function == Function::round_to_f16 || function == Function::round_to_bf16;
    if (rounds ? !tip_is_tokens
               : function == Function::wrap_signed && known_integers(second) == Shape{32})
        return first;
    if (function == Function::logarithm) return logarithm(first);
    if (!tip_is_tokens || (function != Function::less && function > Function::multiply))
        refuse("no layer does what it does");
    const Operands operands = operands_of({first, second});
    const Formula &left = operands.formulas[0];
    const Formula &right = operands.formulas[1];
    return cast(apply(function == Function::add        ? left + right
                      : function == Function::subtract ? left - right
                      : function == Function::multiply
                          ? left * right
                          : Formula::constant({is_at_most(right, left) ? 0.0 : 1.0}),
                      operands),
                graph::DataType::s64);
}

Value Tracer::contract(Value left, Value right, size_t depth_rank) {
    if (left.is_constant() && right.is_constant())
        return Builder::contract(std::move(left), std::move(right), depth_rank);
    if (left.is_constant()) std::swap(left, right);
    if (!right.is_constant() || !is_floating(right.type))
        refuse("its weights are not a floating-point constant");
    const Row row = row_of_numbers(left);
    Shape shape = broadcast_shape(left.shape, right.shape);
    const Places places = moved(row.places, shape.size() - left.rank());
    Value weights = right.broadcast_to(shape);
    int64_t depth = 1;
    for (size_t axis = shape.size(); axis-- > 0;) {
        const bool is_summed = axis + depth_rank >= weights.rank();
        if (is_summed) depth *= shape[axis], shape.pop_back();
        if (!probe.is_free(weights.shape[axis])) continue;
        if (is_summed || weights.view().strides[axis] != 0)
            refuse("it works across the steps or the rows");
        weights.shape[axis] = 1;
    }
    if (depth != row.width || graph::count_of(std::span(left.shape).last(depth_rank)) != depth)
        refuse("it does not take all of a step's features");
    LayerDraft layer{LayerKind::dense, depth, weights.count() / depth};
    layer.parts.push_back({0, Role::input_weights, std::move(weights)});
    add_layer(std::move(layer));
    return advance(shape, places, row.moment);
}

Value Tracer::reduce(graph::Reduce::Kind kind, const Value &value, int64_t kept) {
    if (value.is_constant()) return Builder::reduce(kind, value, kept);
    const size_t last = value.rank() - 1;
    if (probe.is_free(value.shape[last])) refuse("it pools across the steps or the rows");
    if (kind != graph::Reduce::Kind::sum || tip_is_tokens) refuse("no layer does what it does");
    // With one unit in each direction, this may as well be the start of a normalization.
    if (value.shape[last] == 2 && width() > 2)
        if (const auto sum = sum_of_directions(value.picked(last, 0), value.picked(last, 1)))
            return *sum;
    const Row row = row_of(trace_of(value));
    if (row.width != value.shape[last]) refuse("it does not take all of a step's features");
    return apply(row.formula.mean() * Formula::constant({static_cast<double>(row.width)}),
                 {{}, value.picked(last, 0).shape, row.places, row.moment});
}

Value Tracer::activated(const Value &value, const Activation &activation) {
    if (value.is_constant()) return Builder::activated(value, activation);
    const Row row = row_of_numbers(value);
    add_activation(activation);
    return advance(value.shape, row.places, row.moment);
}

Value Tracer::softmax(const Value &value, const graph::Axes &axes, bool takes_logarithm) {
    if (value.is_constant()) return Builder::softmax(value, axes, takes_logarithm);
    int64_t count = 1;
    for (const size_t axis : axes) count *= value.shape[axis];
    if (probe.is_free(count)) refuse("it works across the steps or the rows");
    if (count != row_of_numbers(value).width) refuse("it does not take all of a step's features");
    return activated(
        value, Activation(takes_logarithm ? ActivationKind::log_softmax : ActivationKind::softmax));
}

Value Tracer::gathered(const Value &data, size_t axis, const Value &indices) {
    if (indices.is_constant()) return Builder::gathered(data, axis, indices);
    if (!tip_is_tokens || !data.is_constant() || !is_floating(data.type) || data.rank() != 2 ||
        axis != 0 || !is_wide_integer(indices.type))
        refuse("it picks by indices that are no constants, and is not an embedding");
    const Row row = tip_in(trace_of(indices));
    LayerDraft layer{LayerKind::embedding, data.shape[0], data.shape[1]};
    check_size("the size of its table", layer.input_size, 1, max_vocabulary);
    layer.parts.push_back({0, Role::embedding_weights, data});
    add_layer(std::move(layer));
    tip_is_tokens = false;
    token_places = row.places;
    Shape shape = indices.shape;
    shape.push_back(data.shape[1]);
    return advance(shape, row.places, row.moment);
}

} // namespace rnnc::chain
