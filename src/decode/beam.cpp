#include "decode/beam.hpp"

namespace rnnc::decode {

// Each row offers the stop token once, so twice the width leaves enough that go on.
Beam::Beam(const BeamSettings &settings)
    : settings_(settings), rows_(settings.width, none), candidates_(2 * settings.width),
      finished_(settings.results), next_tokens_(settings.width) {
    rows_.front() = 0;
    if (settings.most_tokens == 0) finished_.offer({0, 0, 0});
}

double Beam::rank_of(double log_probability, int64_t length) const {
    return log_probability *
           std::exp(-settings_.length_penalty * std::log(static_cast<double>(length)));
}

int64_t Beam::add_node(const Candidate &candidate) {
    nodes_.push_back({std::min(candidate.score, 0.0), rows_[candidate.parent], candidate.token});
    return std::ssize(nodes_) - 1;
}

void Beam::take_scores(int64_t row, std::span<const float> scores, float largest) {
    weights_.resize(scores.size());
    const double total = exponentials(scores, largest, weights_.data());
    candidates_.offer_each(row, nodes_[rows_[row]].score - largest - std::log(total), scores);
}

bool Beam::extend() {
    const bool is_last = ++length_ >= settings_.most_tokens;
    if (length_ > settings_.most_tokens) return false;
    std::vector<Candidate> survivors;
    for (int64_t place = 0; const Candidate &candidate : candidates_.take()) {
        const bool is_in_beam = place++ < settings_.width;
        if (is_last || candidate.token == settings_.stop_token) {
            if (is_in_beam)
                finished_.offer({rank_of(candidate.score, length_), add_node(candidate), 0});
        } else if (std::ssize(survivors) < settings_.width) {
            survivors.push_back(candidate);
        }
    }
    // No further token makes a sequence likelier, but the greatest length may improve its rank.
    if (survivors.empty() ||
        rank_of(survivors.front().score, settings_.most_tokens) <= finished_.bar())
        return false;
    seat(survivors);
    return true;
}

void Beam::seat(std::span<const Candidate> survivors) {
    std::vector<int64_t> rows(rows_.size(), none);
    const auto take_row = [&](int64_t row, const Candidate &survivor) {
        rows[row] = add_node(survivor);
        next_tokens_[row] = survivor.token;
    };
    std::vector<Candidate> moving;
    for (const Candidate &survivor : survivors)
        rows[survivor.parent] == none ? take_row(survivor.parent, survivor)
                                      : moving.push_back(survivor);
    copies_.clear();
    for (int64_t free = 0; const Candidate &survivor : moving) {
        while (rows[free] != none) ++free;
        take_row(free, survivor);
        copies_.push_back({survivor.parent, free});
    }
    rows_.swap(rows);
}

void Beam::write_results(std::span<int32_t> tokens, std::span<float> log_probabilities) {
    std::ranges::fill(tokens, -1);
    std::ranges::fill(log_probabilities, -INFINITY);
    for (int64_t result = 0; const Candidate &found : finished_.take()) {
        const auto first = tokens.begin() + result * settings_.most_tokens;
        auto end = first;
        for (int64_t node = found.parent; node != 0; node = nodes_[node].parent)
            *end++ = nodes_[node].token;
        std::reverse(first, end);
        log_probabilities[result++] = static_cast<float>(nodes_[found.parent].score);
    }
}

} // namespace rnnc::decode
