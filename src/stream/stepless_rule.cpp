// The rule of a node that neither reads nor makes steps. It may still compute with their number,
// with a summary of the stream or with a carried port, and its outputs inherit that.
#include "stream/follower.hpp"

namespace rnnc::stream {
namespace {

using Kind = Fact::Kind;

bool only_rearranges(const graph::Node &node) {
    return std::ranges::any_of(std::array{"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze",
                                          "Transpose", "Slice", "Split", "Concat", "Gather"},
                               [&](const char *name) { return node.is(name); });
}

void inherit(Fact &sum, const Fact &each) {
    sum.carried.insert(each.carried.begin(), each.carried.end());
    sum.final_states.insert(each.final_states.begin(), each.final_states.end());
    if (each.kind == Kind::summary || !each.carried.empty())
        sum.is_rearranged = sum.is_rearranged && each.is_rearranged;
    sum.follows_length = sum.follows_length || each.follows_length;
    if ((each.kind == Kind::length || each.follows_length) && sum.origin == nullptr)
        sum.origin = each.origin;
    if (each.kind != Kind::summary) return;
    if (sum.is_current) sum.origin = each.origin;
    sum.kind = Kind::summary;
    sum.is_current = sum.is_current && each.is_current;
}

} // namespace

void Follower::follow_without_steps() {
    const bool reads_only_shapes = node().is("Shape") || node().is("Size");
    Fact sum;
    sum.is_rearranged = only_rearranges(node());
    bool reads_length = false;
    for (size_t index = 0; index < step_->inputs.size() && !reads_only_shapes; ++index) {
        inherit(sum, input(index));
        reads_length = reads_length || input(index).kind == Kind::length;
    }
    if (reads_length && computes_with_length()) sum.follows_length = true;
    for (size_t index = 0; index < shorter_->outputs.size(); ++index)
        give_without_steps(index, sum, reads_length);
}

// Of a node that reads a length. It may only move it, as when it picks the rows from a shape.
bool Follower::computes_with_length() const {
    std::vector<float> constants;
    bool only_moves_lengths = only_rearranges(node());
    for (size_t index = 0; index < shorter_->inputs.size(); ++index) {
        if (input(index).kind == Kind::length && index != 0 && !node().is("Concat"))
            only_moves_lengths = false;
        if (input(index).kind != Kind::fixed || !shorter_->inputs[index].exists()) continue;
        if (const std::optional<float> number = single_number(shorter_->inputs[index]))
            constants.push_back(*number);
    }
    if (node().is("Min") && !constants.empty()) prevent("limits the number of steps");
    // PyTorch asks whether an axis has the size 1 before it drops it, which no stream's has.
    const bool is_squeezing = node().is("Equal") && std::ranges::count(constants, 1.0F) != 0;
    return !only_moves_lengths && !is_squeezing;
}

void Follower::give_without_steps(size_t index, Fact fact, bool reads_length) {
    const Value &value = shorter_->outputs[index];
    static_cast<Layout &>(fact) = output(index);
    if (!value.is_constant()) {
        rule_of_node() == &Follower::reshaping || node().is("Expand") ? allow_fixed_sizes()
                                                                      : allow_lengths();
        fact.follows_length = false;
    } else if (!are_same_constants(value, longer_->outputs[index])) {
        fact.kind = Kind::length;
        fact.follows_length = fact.follows_length && !reads_length;
        if (fact.origin == nullptr) fact.origin = &node();
    } else if (node().is("ConstantOfShape") || node().is("Expand") || node().is("Reshape")) {
        fact.follows_length = !node().is("ConstantOfShape") && input(0).follows_length;
    }
    give(index, std::move(fact));
}

} // namespace rnnc::stream
