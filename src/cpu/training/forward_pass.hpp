// One thread's part in a call that records. Unlike inference it takes the whole batch through one
// layer at a time, since the tape must not depend on how threads share the rows.
#pragma once

#include "cpu/states.hpp"
#include "cpu/training/pass.hpp"

namespace rnnc::cpu {

class ForwardPass : PassBase {
public:
    ForwardPass(const PassJob &job, PassThread &thread, const Call &call, const States &states)
        : PassBase(job, thread), call_(call), states_(states) {}

    void run();

private:
    void load_input() const;
    void run_layer(int64_t index, float *output);
    void run_direction(int64_t index, int side, float *output);
    void save_checkpoint(int64_t index, int side, const Segment &segment);
    void pick(int64_t index, const float *output, float *picked) const;
    void store_output(const float *output, OutputRows to) const;

    const Call &call_;
    const States &states_;
};

} // namespace rnnc::cpu
