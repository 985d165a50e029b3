#include "cpu/portable/cover.hpp"

#include "base/error.hpp"

#include <algorithm>
#include <bit>

namespace rnnc::cpu::portable {
namespace {

// A formula's graph, whose last node is its first result. Its inputs are in their order.
struct Pattern {
    struct Node {
        Operation operation;
        uint8_t readers; // within the formula
        // The operands; for a constant its bits, from the lowest byte up.
        std::array<uint8_t, 4> bytes;
    };

    std::span<const Node> nodes;
    int second_result; // or -1
    bool repeats_first_result;
};

#include "cpu/portable/formula_patterns.inc"

constexpr int unbound = -1;

class Matcher {
public:
    Matcher(const Graph &graph, std::span<const int> wanted)
        : nodes_(graph.nodes()), readers_(nodes_.size()), is_wanted_(nodes_.size()) {
        for (const int node : wanted) is_wanted_[node] = true;
        for (size_t index = nodes_.size(); index-- > 0;)
            if (is_wanted_[index] || readers_[index] != 0)
                for (int at = 0; at < nodes_[index].operand_count; ++at)
                    ++readers_[nodes_[index].operands[at]];
    }

    // The patterns are sorted by size, so the first to fit is the largest.
    Piece largest_piece_at(int root) {
        for (int formula = 0; formula < std::ssize(patterns); ++formula) {
            const Pattern &pattern = patterns[formula];
            const auto last = static_cast<int>(pattern.nodes.size()) - 1;
            if (pattern.nodes[last].operation != nodes_[root].operation) continue;
            bound_.assign(pattern.nodes.size(), unbound);
            if (!matches(pattern, last, root)) continue;
            Piece piece{formula, {}, {root}, pattern.repeats_first_result};
            for (int index = 0; index < last; ++index)
                if (pattern.nodes[index].operation == Operation::input)
                    piece.inputs.push_back(bound_[index]);
            if (pattern.second_result >= 0) piece.results.push_back(bound_[pattern.second_result]);
            return piece;
        }
        fail(RNN_INTERNAL_ERROR, "a graph has an operation without a formula");
    }

private:
    bool matches(const Pattern &pattern, int index, int candidate) {
        if (bound_[index] != unbound) return bound_[index] == candidate;
        const auto [operation, readers, bytes] = pattern.nodes[index];
        const Node &node = nodes_[candidate];
        if (operation != Operation::input && operation != node.operation) return false;
        if (operation == Operation::constant &&
            std::bit_cast<decltype(bytes)>(node.constant) != bytes)
            return false;
        const bool computes = operation != Operation::input && operation != Operation::constant;
        // What lies inside a formula is out of reach for the rest of the graph.
        if (computes && readers != 0 &&
            (readers_[candidate] != readers ||
             (is_wanted_[candidate] && index != pattern.second_result) ||
             is_computed_already(pattern, candidate)))
            return false;
        bound_[index] = candidate;
        for (int at = 0; computes && at < node.operand_count; ++at)
            if (!matches(pattern, bytes[at], node.operands[at])) return false;
        return true;
    }

    // By another node of the pattern, whose readers would then be counted twice.
    bool is_computed_already(const Pattern &pattern, int candidate) const {
        for (size_t index = 0; index < bound_.size(); ++index)
            if (bound_[index] == candidate && pattern.nodes[index].operation != Operation::input)
                return true;
        return false;
    }

    const std::vector<Node> &nodes_;
    std::vector<int> readers_;
    std::vector<bool> is_wanted_;
    std::vector<int> bound_; // for each node of the pattern at hand
};

} // namespace

std::vector<Piece> cover(const Graph &graph, std::span<const int> wanted) {
    Matcher matcher(graph, wanted);
    std::vector<bool> is_missing(graph.nodes().size());
    for (const int node : wanted) is_missing[node] = true;
    std::vector<Piece> pieces;
    for (auto node = static_cast<int>(is_missing.size()); node-- > 0;) {
        if (!is_missing[node] || graph.nodes()[node].operand_count == 0) continue;
        const Piece &piece = pieces.emplace_back(matcher.largest_piece_at(node));
        for (const int result : piece.results) is_missing[result] = false;
        for (const int input : piece.inputs) is_missing[input] = true;
    }
    std::ranges::reverse(pieces);
    return pieces;
}

} // namespace rnnc::cpu::portable
