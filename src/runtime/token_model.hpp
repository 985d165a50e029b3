// A session as generating sees it: rows of states, each of which takes a token and gives the scores
// of the next. Its rows are the session's where rnn_execute can run it. Any other graph runs
// through its ports, one row after another, and the rows that wait are saved states.
#pragma once

#include "runtime/plan.hpp"

namespace rnnc {

class Session;

class TokenModel {
public:
    // Whether it can generate, and rnn_execute runs it.
    static bool executes(const Plan &plan);
    // Refuses a model that cannot run on its own output.
    explicit TokenModel(Session &session);

    // How many tokens it scores. A graph's ports must be bound for this.
    int64_t classes();
    // Leaves the session with one row.
    void start(std::span<const int32_t> prompt, int32_t flags);
    // Makes so many of that row.
    void spread(int64_t rows);
    void copy_row(int64_t from, int64_t to);
    // With a token for each row.
    void advance(std::span<const int32_t> tokens) { run(tokens, RNN_CONTINUE); }

    struct Scores {
        std::span<const float> values;
        float largest;
    };
    // Once for each row after a step. Refuses any that no token could be chosen from.
    Scores scores_of(int64_t row);

    int64_t bytes() const;

private:
    void find_output();
    // For each call, since it depends on what is bound.
    void find_input();
    void run(std::span<const int32_t> tokens, int32_t flags);
    void execute(std::span<const int32_t> tokens, int64_t steps, int32_t flags);
    void run_ports(int32_t token, float *scores, int32_t flags);
    // Calls `work` while the graph's input is bound to token_.
    template <class Work>
    void with_token_bound(Work work);

    Session &session_;
    const Plan &plan_;
    bool executes_;
    bool has_rows_ = true;
    bool gives_probabilities_;
    int64_t classes_ = 0;
    int64_t vocabulary_ = max_vocabulary;
    std::vector<float> scores_;
    std::vector<float> one_hot_; // empty unless the model takes such vectors
    std::vector<std::vector<std::byte>> saved_rows_;
    std::vector<std::byte> moving_row_;

    size_t input_port_ = 0;
    size_t output_port_ = 0;
    int64_t wide_token_ = 0;
    int32_t token_ = 0;
    std::shared_ptr<Tensor> token_tensor_;
};

} // namespace rnnc
