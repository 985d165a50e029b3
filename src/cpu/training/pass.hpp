// What the forward and the backward pass share: their memory, and the ways to run stages.
#pragma once

#include "cpu/schedule.hpp"
#include "cpu/training/pass_thread.hpp"
#include "cpu/training/tape.hpp"

namespace rnnc::cpu {

// Two copies of a direction's rows of state, in the tape's order. The state between steps t - 1
// and t is in copy t % 2, whichever way time runs. A row that has not begun is in both.
struct StateCopies {
    float *row(int64_t boundary, int64_t index) const {
        return copies.at(boundary & 1) + index * stride;
    }

    std::array<float *, 2> copies;
    int64_t stride;
};

struct PassScratch {
    std::array<float *, 2> sequences; // [positions, or rows if they are more][width]
    float *picked;                    // [rows][width]
    std::array<float *, 2> states;
    std::array<float *, 2> gradient_states;
    // These have a segment's positions. The last two are there only to recompute.
    float *deltas;
    float *kept;
    float *output;
};

// What all the threads of a pass share.
struct PassJob {
    const TrainedStack &trained;
    const Machine &machine;
    const Schedule &schedule;
    const PassScratch &scratch;
    const CpuTape &tape;
};

// A kernel's buffers, each at the first position that it is to run on.
struct Buffers {
    Sweep sweep_at(int64_t position) const;

    const RowStrides &strides;
    std::array<float *, buffer_count> starts{};
};

class PassBase {
protected:
    PassBase(const PassJob &job, PassThread &thread)
        : job_(job), trained_(job.trained), tape_(job.tape), scratch_(job.scratch),
          thread_(thread) {}

    int64_t layer_count() const { return std::ssize(trained_.layers); }
    const CompiledLayer &layer_at(int64_t index) const { return trained_.layers[index].recording; }

    // Calls visit(position, step, row) for this thread's share.
    template <class Visit>
    void for_own_positions(const Timeline &timeline, Visit visit) const {
        timeline.for_each_position(thread_.share(timeline.positions()), visit);
    }

    // These two do not end the phase.
    void run_on_positions(const CompiledStage &stage, const Kernel &kernel, const Buffers &buffers,
                          int64_t positions);
    void apply_dropout(int64_t index, float *rows) const;

    struct Recurrence {
        std::span<const CompiledStage> stages;
        bool descends; // from the last step to the first
        bool hoisted;
        StateCopies states;
    };
    // These two do.
    void run_steps(int64_t index, const Recurrence &recurrence, const Buffers &buffers,
                   const Segment &segment);
    // From the states in scratch. `kept` and `output` are at the segment's first position.
    void run_forward_steps(int64_t index, int side, const Segment &segment, float *kept,
                           float *output);

    bool hoists(int64_t index) const;
    StateCopies forward_states(int64_t index) const {
        return {scratch_.states, layer_at(index).strides[last_state_buffer]};
    }

    const PassJob &job_;
    const TrainedStack &trained_;
    const CpuTape &tape_;
    const PassScratch &scratch_;
    PassThread &thread_;
};

} // namespace rnnc::cpu
