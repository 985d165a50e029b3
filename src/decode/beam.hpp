// The books of a beam search over tokens. Each sequence that is alive has a row of the model's
// states. Its best continuation stays in that row, so only a further one costs a copy.
#pragma once

#include "decode/leaders.hpp"

namespace rnnc::decode {

struct BeamSettings {
    int64_t width;
    int64_t results;
    int64_t most_tokens;
    int32_t stop_token; // or -1
    double length_penalty;
};

class Beam {
public:
    struct Copy {
        int64_t from;
        int64_t to;
    };

    // At first only row 0 is alive.
    explicit Beam(const BeamSettings &settings);

    bool is_alive(int64_t row) const { return rows_[row] != none; }
    // Gives the scores of a row that is alive, whose largest is finite.
    void take_scores(int64_t row, std::span<const float> scores, float largest);
    // Once each has given them. Returns false if the search is over.
    bool extend();
    // What the model must then do: copy these rows' states, and run a token in each row.
    const std::vector<Copy> &copies() const { return copies_; }
    std::span<const int32_t> next_tokens() const { return next_tokens_; }

    // [results, most_tokens] and [results]. Those that it has not found are empty, and impossible.
    void write_results(std::span<int32_t> tokens, std::span<float> log_probabilities);

private:
    static constexpr int64_t none = -1;

    double rank_of(double log_probability, int64_t length) const;
    int64_t add_node(const Candidate &candidate);
    void seat(std::span<const Candidate> survivors);

    BeamSettings settings_;
    int64_t length_ = 0;
    // A tree of all the sequences, with their log-probabilities. The empty one is first.
    std::vector<Candidate> nodes_{{0, none, 0}};
    std::vector<int64_t> rows_; // each one's node
    Leaders candidates_;        // whose parents are rows
    Leaders finished_;          // whose parents are their own nodes
    std::vector<Copy> copies_;
    std::vector<int32_t> next_tokens_;
    std::vector<float> weights_;
};

} // namespace rnnc::decode
