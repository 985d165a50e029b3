// A *path* has a class for each step. Its labels are what is left once repeats have been merged and
// blanks dropped.
#include "decode/labelling.hpp"
#include "decode/leaders.hpp"

namespace rnnc::decode {
namespace {

double log_of_sum(double left, double right) {
    const double most = std::max(left, right);
    return most == -HUGE_VAL ? most : most + std::log(1 + std::exp(-std::abs(left - right)));
}

// What turns the sum of a path's scores into its log-probability.
double log_of_denominators(ScoreBatch &scores, int64_t row) {
    std::vector<float> weights(scores.classes);
    double sum = 0;
    for (int64_t step = 0; step < scores.length_of(row); ++step) {
        const float largest = scores.largest_at(step, row);
        sum += largest + std::log(exponentials(scores.at(step, row), largest, weights.data()));
    }
    return sum;
}

// This and PrefixSearch::run return the score of what they have found.
double take_best_path(ScoreBatch &scores, int64_t row, int32_t blank, int32_t *labels) {
    double score = 0;
    int32_t last = blank;
    for (int64_t step = 0; step < scores.length_of(row); ++step) {
        const int32_t best = index_of(scores.at(step, row), scores.largest_at(step, row));
        if (best != blank && best != last) *labels++ = best;
        last = best;
        score += scores.largest_at(step, row);
    }
    return score;
}

class PrefixSearch {
public:
    // Of a prefix's continuations, only those by the best `width` classes can stay in the beam,
    // beside the blank and its own last label, which are special.
    PrefixSearch(int32_t blank, int64_t width)
        : blank_(blank), best_classes_(width + 2), best_(width) {}

    double run(ScoreBatch &scores, int64_t row, int32_t *labels) {
        nodes_.assign(1, {.parent = none, .label = blank_, .seat = 0});
        beam_.assign(1, {0, 0, -HUGE_VAL, 0});
        for (int64_t step = 0; step < scores.length_of(row); ++step) advance(scores.at(step, row));
        int32_t *end = labels;
        for (int64_t node = beam_.front().node; node != 0; node = nodes_[node].parent)
            *end++ = nodes_[node].label;
        std::reverse(labels, end);
        return beam_.front().score;
    }

private:
    static constexpr int64_t none = -1;

    // The prefixes that have ever been in the beam make a tree, so that each has one node.
    struct Node {
        int64_t parent;
        int32_t label;
        int64_t seat = none; // in the beam
        int64_t first_child = none;
        int64_t next_sibling = none;
    };
    // With the scores of its paths: those that end in a blank, the others, and all.
    struct Prefix {
        int64_t node;
        double closed;
        double open;
        double score;
    };

    int64_t find_child(int64_t parent, int32_t label) const {
        int64_t child = nodes_[parent].first_child;
        while (child != none && nodes_[child].label != label) child = nodes_[child].next_sibling;
        return child;
    }
    int64_t child_of(int64_t parent, int32_t label) {
        if (const int64_t child = find_child(parent, label); child != none) return child;
        nodes_.push_back({parent, label, none, none, nodes_[parent].first_child});
        return nodes_[parent].first_child = std::ssize(nodes_) - 1;
    }

    // A label can only be doubled across a blank.
    double extended(const Prefix &prefix, int32_t label, std::span<const float> scores) const {
        return (label == nodes_[prefix.node].label ? prefix.closed : prefix.score) + scores[label];
    }

    // The same labels one step later, where its parent in the beam may add paths.
    Prefix kept(const Prefix &prefix, std::span<const float> scores) const {
        const Node &node = nodes_[prefix.node];
        const double closed = prefix.score + scores[blank_];
        double open = prefix.open + scores[node.label];
        if (node.parent != none && nodes_[node.parent].seat != none)
            open = log_of_sum(open, extended(beam_[nodes_[node.parent].seat], node.label, scores));
        return {prefix.node, closed, open, log_of_sum(closed, open)};
    }

    void offer_longer(int64_t seat, const std::vector<Candidate> &classes,
                      std::span<const float> scores) {
        const Prefix &prefix = beam_[seat];
        for (const Candidate &each : classes) {
            if (prefix.score + each.score < best_.bar()) return;
            if (each.token == blank_) continue;
            if (const int64_t child = find_child(prefix.node, each.token);
                child == none || nodes_[child].seat == none)
                best_.offer({extended(prefix, each.token, scores), seat, each.token});
        }
    }

    void advance(std::span<const float> scores) {
        kept_.clear();
        for (const Prefix &prefix : beam_) {
            kept_.push_back(kept(prefix, scores));
            best_.offer({kept_.back().score, std::ssize(kept_) - 1, blank_});
        }
        best_classes_.offer_each(0, 0, scores);
        const std::vector<Candidate> &classes = best_classes_.take();
        for (int64_t seat = 0; seat < std::ssize(beam_); ++seat)
            offer_longer(seat, classes, scores);

        for (const Prefix &prefix : beam_) nodes_[prefix.node].seat = none;
        beam_.clear();
        for (const auto &[score, seat, label] : best_.take()) {
            beam_.push_back(label == blank_ ? kept_[seat]
                                            : Prefix{child_of(kept_[seat].node, label), -HUGE_VAL,
                                                     score, score});
            nodes_[beam_.back().node].seat = std::ssize(beam_) - 1;
        }
    }

    int32_t blank_;
    Leaders best_classes_;
    Leaders best_; // whose parents are seats; with the blank, a prefix stays as it is
    std::vector<Node> nodes_;
    std::vector<Prefix> beam_; // from the best on
    std::vector<Prefix> kept_;
};

} // namespace

void ctc_decode(ScoreBatch &scores, int32_t blank, int64_t beam_width, std::span<int32_t> labels,
                std::span<float> log_probabilities) {
    scores.check_class("blank", blank);
    check_size("beam_width", beam_width, 0, max_beam_width);
    scores.check_per_step("label_count", labels.size());
    scores.check_apart("labels", std::as_bytes(labels));
    scores.check_log_probabilities(log_probabilities);
    std::ranges::fill(labels, -1);
    PrefixSearch search(blank, beam_width);
    for (int64_t row = 0; row < scores.batch; ++row) {
        int32_t *own = labels.data() + row * scores.steps;
        const double score = beam_width == 0 ? take_best_path(scores, row, blank, own)
                                             : search.run(scores, row, own);
        if (!log_probabilities.empty())
            log_probabilities[row] = static_cast<float>(score - log_of_denominators(scores, row));
    }
}

} // namespace rnnc::decode
