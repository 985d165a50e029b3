// What the ports of every graph have: its inputs' memory, the carried states and their rows.
#pragma once

#include "runtime/port_memory.hpp"
#include "runtime/ports.hpp"

namespace rnnc {

class GraphPorts : public Ports {
public:
    void set_carried(std::string_view name, const Tensor &value) override;
    void get_carried(std::string_view name, const Tensor &value) override;
    void reset(int64_t rows) override;
    bool has_rows() const override;
    int64_t rows() const override { return fixed_rows_; }
    void reset_row(int64_t row) override;
    void transfer(StateArchive &archive, std::optional<int64_t> row) override;

    GraphExecutor *executor() const override { return executor_.get(); }
    int64_t bytes() const override;

protected:
    struct Input {
        PortMemory memory;
        bool is_carried = false;
        bool is_initial = true; // it stands for zeros, whatever its memory holds
        std::optional<graph::Shape> initial_shape{};
    };

    explicit GraphPorts(const Plan &plan);

    // Of the bound inputs, or else of the states.
    int64_t bound_rows() const;
    // Refuses a run that would lose a state, or continue with other rows.
    void check_continuity(int64_t rows, int32_t flags) const;
    // States for another number of rows start anew.
    virtual void use_rows(int64_t rows);
    const graph::PortValue &state_of(size_t index);
    RowRuns row_runs_of(size_t index);
    void check_carried(const graph::FixedProgram &program) const;
    // Refuses a bound tensor that the result does not suit.
    void check_outputs() const;
    void store_outputs() const;

    std::unique_ptr<GraphExecutor> executor_;
    std::vector<Input> inputs_;
    int64_t fixed_rows_ = 0; // while it is 0, a run may choose
    int64_t rows_ = 1;       // that the states have
    bool has_set_state_ = false;
};

} // namespace rnnc
