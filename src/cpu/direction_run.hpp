// One crew member's part in taking one direction of a recurrent layer through a chunk of steps.
#pragma once

#include "cpu/job.hpp"

namespace rnnc::cpu {

class DirectionRun {
public:
    DirectionRun(const Job &job, const RowGroup &group, const CompiledLayer &layer, int side,
                 const Crew &crew, const TeamScratch &scratch, LayerRows rows);

    void run(const Chunk &chunk);

private:
    // Steps whose input product is taken at once, and where their positions start in the chunk.
    struct Span {
        Range steps;
        int64_t first_position;
        int64_t positions;
    };

    void hoist(const Span &span);
    void run_steps(const Span &span);
    void point_at_position(const Span &span, int64_t position_in_span);
    void point_at_states(int64_t step);
    void point_at_share(const CompiledStage &stage);
    void run_share(const CompiledStage &stage, const Kernel &kernel);

    const Job &job_;
    const RowGroup &group_;
    const CompiledLayer &layer_;
    const CompiledDirection &direction_;
    const Crew &crew_;
    LayerRows rows_;
    float *attention_;
    float *partial_sums_;

    bool has_begun_ = false;
    Sweep sweep_;
};

} // namespace rnnc::cpu
