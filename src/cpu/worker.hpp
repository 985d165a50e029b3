// One thread's part in taking a group of rows through the stack. Every member of a team makes the
// same sequence of phases, and does its own share of each.
#pragma once

#include "cpu/job.hpp"

namespace rnnc::cpu {

class Worker {
public:
    Worker(const Job &job, Team &team, const TeamScratch &scratch, const RowGroup &group)
        : job_(job), team_(team), scratch_(scratch), group_(group) {}

    void run();

private:
    void run_chunk(const Chunk &chunk);
    bool lies_packed(const Chunk &chunk) const;
    float *load_input(const Chunk &chunk);
    void pick(const CompiledLayer &layer, const Chunk &chunk, const float *output);
    void pick_initial_states(const CompiledLayer &layer);
    void run_head();
    void finish_rows(const CompiledLayer &layer, float *output, int64_t positions);
    void store_output(const Chunk &chunk, const float *output, OutputRows to);
    void store_head(const float *output, int64_t rows, OutputRows to);
    void zero_padding();
    void run_layer(int64_t index, const Chunk &chunk, LayerRows rows);
    void look_up_tokens(const CompiledLayer &layer, const Chunk &chunk, float *output);
    void run_feed_forward(const CompiledLayer &layer, const Crew &crew, int64_t positions,
                          LayerRows rows) const;

    const Job &job_;
    Team &team_;
    const TeamScratch &scratch_;
    const RowGroup &group_;
};

} // namespace rnnc::cpu
