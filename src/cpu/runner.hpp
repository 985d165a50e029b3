// The CPU's one interpreter of programs: a thread's part in taking a group of rows through the
// instructions, each of which is a phase of its team.
//
// In inference a call has several teams that never meet, each with a few rows at a time. In
// training all the threads are one team with the whole batch, since the record and the order of
// the gradients' sums must not depend on how many threads there are.
#pragma once

#include "cpu/gradients.hpp"
#include "cpu/positions.hpp"
#include "cpu/schedule.hpp"

#include <cstring>

namespace rnnc::cpu {

// A token id lies in a value as its bits.
inline int64_t token_in(const float *row) {
    int32_t token = 0;
    std::memcpy(&token, row, sizeof token);
    return token;
}

inline void add_to(float *total, const float *values, int64_t count) {
    std::transform(total, total + count, values, total, std::plus());
}

// What the threads of a pass work from.
struct Job {
    const CompiledProgram &program;
    std::span<const LayerWork> layers; // of the inference program, on which the schedule rests
    const Machine &machine;
    const Schedule &schedule;
    const Call &call; // in backward, only its sizes
    Occasion occasion;
    int64_t parity;             // says in which copy the session's states are
    Profile *profile = nullptr; // for the caller's own thread

    // In training.
    std::span<const Segment> segments{};
    Dropout dropout{};
    // In backward.
    const BackwardCall *backward = nullptr;
    const Gradients *gradients = nullptr;
    CallGradients *found = nullptr;
};

class Runner {
public:
    Runner(const Job &job, Team &team, Memory &memory, const RowGroup &group)
        : job_(job), program_(job.program), call_(job.call), team_(team), memory_(memory),
          sequence_(group, {0, group.length(0)}), one_step_each_(group.with_one_step_each()) {}

    void run_forward();
    // In place of that, one thread's half of the program's relay, as a team of its own. `first` is
    // the first thread's memory.
    void run_leg(const Relay &relay, const Share &share, Memory first);
    void run_backward() { run(program_.backward); }
    void run(const CompiledInstruction &instruction);

private:
    // A view's columns, in the rows at hand.
    struct Columns {
        float *operator[](int64_t row) const { return start + row * stride; }

        float *start;
        int64_t stride;
        int64_t width;
    };
    // The members that run one direction of a Scan together, on some of the rows.
    struct Crew {
        Range threads;
        int64_t member;
        std::optional<size_t> direction; // if the other has a crew of its own
        int64_t row_share;
        int64_t row_shares;
        bool is_idle;
    };

    void run(std::span<const CompiledInstruction> instructions);
    // Where the steps at hand start in the caller's arrays, if they lie there in the order of their
    // positions, without gaps.
    std::optional<int64_t> first_index_in_order() const;
    void use_callers_arrays();
    void run_segments(const CompiledInstruction &instruction, bool descends);
    Positions positions_of(Rows rows) const;
    Columns columns_of(View view, int64_t copy = 0) const;
    // The copy in which a state lies between the step before this one and this one.
    int64_t copy_at(ValueId state, int64_t step) const {
        return (job_.parity + step + (program_.layout.values[state].descends ? call_.steps : 0)) &
               1;
    }

    // stages.cpp
    void run_stage(const CompiledInstruction &instruction, const Positions &positions);
    void claim_tasks(const BoundStages &bound, const CompiledStage &stage, const Kernel &kernel,
                     const Sweep &start, int64_t positions);
    void accumulate(const CompiledInstruction &instruction, const Accumulate &sums,
                    const Positions &positions);
    void add_by_token(const Accumulate::Item &item, int64_t positions) const;
    void add_product(const Accumulate::Item &item, const Kernel &kernel, Range rows,
                     int64_t positions) const;

    // scan.cpp
    Crew crew_for(int layer) const;
    void run_scan(const CompiledInstruction &instruction, const Scan &scan);
    void run_direction(const CompiledInstruction &instruction, size_t direction, const Crew &crew,
                       Sweep &sweep, int64_t gap);
    void hoist(const BoundStages &bound, const Crew &crew, Sweep &sweep, int64_t positions);
    void run_steps(const BoundStages &bound, const Recurrence &recurrence, const Crew &crew,
                   Sweep &sweep, const Positions &span);

    // copies.cpp
    void gather(const Gather &gather, Rows rows, const Positions &positions) const;
    void copy_rows(const Gather &gather, Rows rows, const Positions &positions) const;
    void zero_padding(OutputRows to, int64_t width, const Positions &positions,
                      bool is_one_step) const;
    void transfer(const Transfer &transfer, const Instruction &instruction,
                  const Positions &positions) const;
    void transfer_states(const Transfer &transfer, int layer) const;

    // row_functions.cpp
    void run_row_function(const RowFunction &function, int layer, const Positions &positions) const;

    const Job &job_;
    const CompiledProgram &program_;
    const Call &call_;
    Team &team_;
    Memory &memory_;
    Positions sequence_; // at hand: all of the group's, a chunk or a segment
    const RowGroup one_step_each_;
    bool is_within_scan_ = false; // the crew has run a stage of the Scan at hand
};

} // namespace rnnc::cpu
