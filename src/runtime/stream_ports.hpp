// The ports of a graph with a step axis. A chunk is run in *pieces*, each of a size for which there
// is a program: that keeps a long one in cache, lets a short one use what was prepared, and lets
// each row start and stop at its own step.
#pragma once

#include "runtime/graph_ports.hpp"
#include "runtime/stream_state.hpp"

namespace rnnc {

class StreamPorts final : public GraphPorts {
public:
    explicit StreamPorts(const Plan &plan);

    void reset(int64_t rows) override;
    void reset_row(int64_t row) override;
    void transfer(StateArchive &archive, std::optional<int64_t> row) override;
    void prepare(Session &session) override;
    void run(Session &session, int32_t flags) override;
    const graph::PortValue &result(size_t index) const override;
    const stream::Form *form() const override { return state_ ? &state_->form() : nullptr; }
    int64_t bytes() const override;

    // These two are in stream_execute.cpp, for rnn_session_reserve and rnn_execute.
    void reserve(int64_t steps, int64_t batch);
    void execute(Session &session, const Tensor &input, const Tensor &output, int32_t flags);

private:
    void stage_sequence(int64_t steps, int64_t batch);

    // Its periods, and whether it is at one of a stream's ends.
    using Size = std::pair<int64_t, bool>;

    // ---- stream_ports.cpp ----
    void transfer_form(StateArchive &archive);
    // Stages the bound inputs, and returns their steps.
    int64_t take_inputs();
    void stage_input(size_t index, const graph::Shape &shape);
    // Runs the staged inputs, and then calls `deliver`. A failure leaves the states as they were.
    template <class Check, class Deliver>
    void run_staged(Session &session, int64_t steps, int64_t rows, int32_t flags, bool may_fail,
                    Check check, Deliver deliver);
    void start_run(Session &session, int64_t steps, int64_t rows, int32_t flags, bool may_fail);
    void provide_state();
    void provide_state_without_inputs();
    void shape_outputs(int64_t steps);
    void prepare_staged(int64_t steps, int64_t rows);
    void remember();
    void recall();

    // ---- stream_pieces.cpp ----
    void run_chunk();
    void take_samples();
    void compute_initial_pasts();
    int64_t piece_within(int64_t periods) const;
    const GraphExecutor::Bound &program_for(Size size);
    void run_piece(int64_t periods, std::optional<int64_t> first);
    void carry_outputs(std::span<const graph::PortValue> results);
    void take_piece_of_inputs(int64_t periods, std::optional<int64_t> first);
    void give_piece_of_outputs(const graph::FixedProgram &program, int64_t periods, int64_t first);

    std::vector<graph::Shape> shapes_; // of the inputs, with no steps
    std::vector<StagedPort> staged_;   // for each input; those with steps use it
    std::vector<StagedPort> outputs_;  // likewise
    std::vector<int64_t> samples_;     // for each input of integers, one that it has had
    StagedPort flat_input_;
    StagedPort flat_output_;

    std::unique_ptr<StreamState> state_;
    bool has_begun_ = false;
    std::vector<std::byte> earlier_; // the states, while a run may yet fail
    bool has_earlier_ = false;

    std::map<Size, GraphExecutor::Bound> programs_;
    std::vector<AlignedBuffer> pieces_; // for each input
    int64_t piece_room_ = 0;            // in periods, like the next
    int64_t prepared_ = 0;
    bool programs_may_fail_ = false;

    // Of the run at hand.
    int64_t periods_ = 0;
    const int32_t *lengths_ = nullptr;
    bool flushes_ = false;
    std::vector<uint8_t> is_active_;
    const graph::FixedProgram *only_piece_ = nullptr; // whose outputs then need no copy
};

template <class Check, class Deliver>
void StreamPorts::run_staged(Session &session, int64_t steps, int64_t rows, int32_t flags,
                             bool may_fail, Check check, Deliver deliver) {
    has_earlier_ = false;
    try {
        start_run(session, steps, rows, flags, may_fail);
        check();
        run_chunk();
        deliver();
    } catch (...) {
        if (has_earlier_) recall();
        throw;
    }
    fixed_rows_ = has_rows() ? rows : 0;
    has_set_state_ = false;
    has_begun_ = true;
    results_ = Results::computed;
}

} // namespace rnnc
