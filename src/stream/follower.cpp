#include "stream/follower.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <ranges>

namespace rnnc::stream {

using Kind = Fact::Kind;

Axes axes_that_differ(const Shape &left, const Shape &right) {
    if (left.size() != right.size()) return {0, 1};
    Axes axes;
    for (size_t axis = 0; axis < left.size(); ++axis)
        if (left[axis] != right[axis]) axes.push_back(axis);
    return axes;
}

bool are_same_constants(const Value &left, const Value &right) {
    if (left.shape != right.shape || !left.is_constant() || !right.is_constant()) return false;
    if (left.view() == right.view()) return true;
    graph::Builder builder;
    const Value one = builder.dense(left);
    const Value other = builder.dense(right);
    const auto start = [](const Value &value) {
        return graph::PortValue{value.type, {}, value.view().block, value.view().offset}.start();
    };
    return std::memcmp(start(one), start(other), graph::Block(one.type, one.count()).bytes()) == 0;
}

std::optional<float> single_number(const Value &value) {
    if (!value.is_constant() || value.count() == 0) return std::nullopt;
    Value distinct = value;
    for (size_t axis = 0; axis < value.rank(); ++axis)
        if (value.view().strides[axis] == 0) distinct.shape[axis] = 1;
    const std::vector<float> numbers = graph::Builder().known_numbers(distinct);
    const bool is_exact = !is_wide_integer(value.type) || std::abs(numbers.front()) < 0x1p24F;
    if (!is_exact || std::ranges::count(numbers, numbers.front()) != std::ssize(numbers))
        return std::nullopt;
    return numbers.front();
}

Follower::Follower(const graph::PlanMemory &plan, Probes probes, Form &form)
    : plan_(plan), probes_(probes), form_(form), facts_(plan.resolved.readers.size()) {
    for (size_t index = 0; index < form.inputs.size(); ++index) {
        Fact &fact = facts_[plan.resolved.graph.inputs[index]] = {form.inputs[index]};
        fact.kind = fact.timing ? Kind::steps : Kind::fixed;
        if (std::ranges::count(plan.model->carried, index, &graph::Carry::input) != 0)
            fact.carried = {index};
        if (fact.timing)
            most_elements_ = std::max(most_elements_, graph::count_of(fact.shape_for(1)));
    }
}

void Follower::run() {
    constexpr int64_t cached_elements = 1 << 18;
    constexpr int64_t least_piece = 64; // which a large product needs to be efficient
    form_.longest_piece = INT64_MAX;
    is_needed_.resize(facts_.size());
    find_needed(plan_.resolved.graph);
    follow(plan_.resolved.graph);
    for (const Probe *probe : {&probes_.shorter, &probes_.longer})
        if (probe->failure) throw ProbesFailed{*probe->failure};
    take_outputs();
    form_.lead = needs_lead_ ? lead_ : 0;
    // The states have then run before their first step.
    if (form_.lead != 0) form_.settling = std::max<int64_t>(form_.settling, 1);
    const int64_t piece = std::min({form_.longest_piece, probes_.periods * 1024,
                                    graph::max_tensor_elements / 4 / most_elements_,
                                    std::max(cached_elements / most_elements_, least_piece)});
    form_.longest_piece =
        static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(piece, 1)));
}

void Follower::follow(const graph::ResolvedGraph &graph) {
    for (const Step &step : graph.steps) {
        graph_ = &graph;
        step_ = &step;
        shorter_ = probes_.shorter.record_of(*step.node);
        longer_ = probes_.longer.record_of(*step.node);
        // The first probe has left its result with the plan.
        if (longer_ == nullptr && (shorter_ == nullptr || !shorter_->has_failed)) continue;
        if (shorter_ == nullptr || longer_ == nullptr) fail_as_probes_did();
        if (!shorter_->has_failed && !is_needed(step)) {
            skip_node();
            continue;
        }
        node().is("If") ? follow_branch() : follow_node();
    }
}

// From the outputs back, all whose elements are read, and not only their shapes.
void Follower::find_needed(const graph::ResolvedGraph &graph) {
    for (const int tensor : graph.outputs) is_needed_[tensor] = true;
    for (const Step &step : std::views::reverse(graph.steps)) {
        if (!is_needed(step) || step.node->is("Shape") || step.node->is("Size")) continue;
        for (const int tensor : step.inputs)
            if (tensor != graph::ResolvedGraph::left_out) is_needed_[tensor] = true;
        for (const graph::ResolvedGraph &inner : step.graphs) find_needed(inner);
    }
}

bool Follower::is_needed(const Step &step) const {
    return std::ranges::any_of(step.outputs, [&](int tensor) {
        return tensor != graph::ResolvedGraph::left_out && is_needed_[tensor];
    });
}

// Only its shapes are read, so it needs no states, and need not be causal.
void Follower::skip_node() {
    std::vector<Layout> layouts;
    for (const Value &value : shorter_->outputs) layouts.push_back({value.type, value.shape});
    rewrite([layouts](Chunk &chunk, auto &&...) {
        Values outputs;
        for (const Layout &layout : layouts)
            outputs.push_back(chunk.builder.allocate(layout.type, layout.shape, {}, false));
        return outputs;
    });
}

void Follower::follow_branch() {
    const Step &step = *step_;
    if (input(0).kind != Kind::fixed || input(0).follows_length)
        prevent("chooses its branch by the steps");
    if (!single_number(shorter_->inputs.front())) fail_as_probes_did();
    const graph::ResolvedGraph &branch = graph::graph_named(
        *step.node, step.graphs,
        single_number(shorter_->inputs.front()) != 0 ? "then_branch" : "else_branch");
    follow(branch);
    for (size_t index = 0; index < std::min(step.outputs.size(), branch.outputs.size()); ++index)
        if (step.outputs[index] != graph::ResolvedGraph::left_out)
            facts_[step.outputs[index]] = facts_[branch.outputs[index]];
}

void Follower::check_captures(const graph::ResolvedGraph &body, const std::set<int> &others) const {
    const auto check = [&](int tensor) {
        if (tensor == graph::ResolvedGraph::left_out) return;
        const Fact &fact = facts_[tensor];
        if (fact.kind != Kind::fixed || fact.follows_length || !fact.carried.empty() ||
            others.contains(tensor))
            prevent("reads all the steps, their number or a carried port from within its body");
    };
    std::ranges::for_each(body.outputs, check);
    for (const Step &step : body.steps) {
        std::ranges::for_each(step.inputs, check);
        for (const graph::ResolvedGraph &inner : step.graphs) check_captures(inner, others);
    }
}

void Follower::follow_node() {
    if (node().is("Reshape") && has_steps(0) && probes_.exported_steps != 0) open_exported_length();
    if (shorter_->has_failed || longer_->has_failed) fail_as_probes_did();
    check_rows_stay_apart();
    if (node().is("Loop")) return looping();
    for (const graph::ResolvedGraph &body : step_->graphs) check_captures(body, {});
    const bool reads_steps = !tracks_of_inputs().empty();
    if (node().is("Shape") || node().is("Size")) {
        // Every use of the length is rewritten, so the probe's will do.
        if (reads_steps) rewrite([sizes = shorter_->outputs](auto &&...) { return sizes; });
        return follow_without_steps();
    }
    const bool spreads = node().is("ConstantOfShape") || node().is("Expand") || node().is("Tile");
    if (!reads_steps && !(spreads && growth_of(0))) return follow_without_steps();
    const bool has_states = rule_of_node() == &Follower::recurring || node().is("Scan");
    for (size_t index = 0; index < step_->inputs.size(); ++index) {
        if (input(index).kind == Kind::summary)
            prevent("gives every step what the ", input(index).origin->mention(),
                    " has made of the last one");
        if (!input(index).carried.empty() && !has_states)
            prevent("mixes a carried port into the steps, so that the result would depend on the "
                    "chunks; a model that keeps its own past needs no step axis");
    }
    const Rule rule = rule_of_node();
    if (rule == nullptr) prevent("works on all the steps at once");
    (this->*rule)();
}

// A reshape that groups the steps fails unless the period holds whole groups.
void Follower::fail_as_probes_did() {
    if (node().is("Reshape") && has_steps(0) && shorter_ != nullptr && longer_ != nullptr) {
        const Shape sizes = probes_.shorter.call_of(node()).integers(1).value_or(Shape{});
        const Shape others = probes_.longer.call_of(node()).integers(1).value_or(Shape{});
        if (sizes == others && std::ranges::count(sizes, -1) == 0)
            prevent("has a fixed number of steps in its shape; ", export_advice);
        int64_t group = 1;
        for (size_t axis = 0; axis < std::min(sizes.size(), others.size()); ++axis) {
            const auto size_in = [&](const Shape &given, const Record &record) {
                const Shape &old = record.inputs.front().shape;
                return given[axis] == 0 && axis < old.size() ? old[axis] : given[axis];
            };
            if (const int64_t size = size_in(sizes, *shorter_);
                size > 0 && size == size_in(others, *longer_))
                group = std::min(checked_product(group, size), graph::max_tensor_elements);
        }
        const int64_t factor = group / std::gcd(group, graph::count_of(input(0).shape_for(1)));
        if (factor > 1 && factor * form_.period <= max_period) throw NeedsLongerPeriod{factor};
        if (sizes != others)
            throw NeedsLongerPeriod{
                0, refusal("has a shape that does not suit every number of steps")};
    }
    const std::optional<Error> &failure =
        probes_.shorter.failure ? probes_.shorter.failure : probes_.longer.failure;
    throw ProbesFailed{failure.value_or(
        Error(RNN_UNSUPPORTED, concat("the ", node().mention(), " leaves no steps")))};
}

const Fact &Follower::input(size_t index) const {
    static const Fact none;
    return index < step_->inputs.size() && step_->inputs[index] != graph::ResolvedGraph::left_out
               ? facts_[step_->inputs[index]]
               : none;
}

std::optional<std::pair<size_t, int64_t>> Follower::growth_of(size_t index) const {
    const Shape &shape = shorter_->outputs[index].shape;
    const Shape &other = longer_->outputs[index].shape;
    const Axes axes = axes_that_differ(shape, other);
    if (axes.empty()) return std::nullopt;
    if (axes.size() != 1) prevent("pairs each step with every other");
    const int64_t growth = other[axes.front()] - shape[axes.front()];
    if (growth % probes_.distance != 0)
        throw NeedsLongerPeriod{0, refusal("takes a share of all the steps")};
    return std::pair(axes.front(), growth / probes_.distance);
}

void Follower::give(size_t index, Fact fact) {
    if (index < step_->outputs.size() && step_->outputs[index] != graph::ResolvedGraph::left_out)
        facts_[step_->outputs[index]] = std::move(fact);
}

void Follower::give_steps(size_t index, const Fact &source, std::optional<float> head) {
    Timing timing = source.timing.value_or(Timing{});
    const auto growth = growth_of(index);
    if (!growth || growth->second != timing.outer * timing.rate)
        prevent("works on all the steps at once");
    Fact fact = output(index);
    timing.axis = growth->first;
    timing.extra = fact.shape[timing.axis] / timing.outer - timing.rate * probes_.periods;
    fact.kind = Kind::steps;
    fact.timing = timing;
    fact.origin = timing.delay > 0 && source.origin == nullptr ? &node() : source.origin;
    if (timing.delay <= 0) fact.origin = nullptr;
    fact.is_uniform = source.is_uniform;
    fact.head = head;
    lead_ = std::max(lead_, divide_up(std::max<int64_t>(-timing.delay, 0), timing.rate));
    most_elements_ = std::max(most_elements_, graph::count_of(fact.shape_for(1)));
    give(index, std::move(fact));
}

void Follower::give_summary(size_t index, const Fact &source, bool is_state) {
    const Timing timing = source.timing.value_or(Timing{});
    if (growth_of(index)) prevent("works on all the steps at once");
    Fact fact = output(index);
    fact.kind = Kind::summary;
    fact.origin = &node();
    fact.is_current = timing.delay + timing.extra == 0;
    fact.is_rearranged = is_state;
    fact.final_states = {{&node(), index}};
    give(index, std::move(fact));
}

void Follower::allow_lengths(std::initializer_list<size_t> indices) const {
    for (size_t index = 0; index < step_->inputs.size(); ++index)
        if (std::ranges::count(indices, index) == 0) check_is_no_length(input(index), true);
}

void Follower::allow_fixed_sizes() const {
    for (size_t index = 0; index < step_->inputs.size(); ++index)
        check_is_no_length(input(index), index != 1);
}

void Follower::check_is_no_length(const Fact &fact, bool is_number) const {
    if (fact.kind == Kind::length || (fact.follows_length && is_number))
        prevent("depends on the number of steps, which the ", fact.origin->mention(), " has taken");
}

} // namespace rnnc::stream
