// One thread's part in taking a group of rows through the stack. Every member of a team makes the
// same sequence of phases, and does its own share of each.
#pragma once

#include "cpu/schedule.hpp"
#include "cpu/scratch.hpp"
#include "cpu/states.hpp"
#include "cpu/threads.hpp"

namespace rnnc::cpu {

// What all the threads of a call share.
struct Job {
    const Call &call;
    const CompiledStack &stack;
    const Machine &machine;
    const Schedule &schedule;
    const States &states;
};

// One thread's view of its team.
class Team {
public:
    Team(Range threads, int64_t thread, Barrier &barrier)
        : threads(threads), member(thread - threads.first), barrier(barrier) {}

    // A phase reads what others wrote in the one before. The last needs no barrier after it.
    void begin_phase() {
        if (std::exchange(has_begun_, true)) barrier.wait_for(threads);
    }
    Range share(int64_t count) const { return share_of(count, member, threads.size()); }

    const Range threads;
    const int64_t member;
    Barrier &barrier;

private:
    bool has_begun_ = false;
};

class Worker {
public:
    Worker(const Job &job, Team &team, const TeamScratch &scratch, const RowGroup &group)
        : job_(job), team_(team), scratch_(scratch), group_(group) {}

    void run();

private:
    // Some steps of the group, packed.
    struct Chunk {
        Range steps;
        int64_t positions;
    };

    // The members that run one direction together.
    struct Crew {
        Range threads;
        int64_t member;
    };

    // worker.cpp: the order of the phases, and those that move rows
    void run_chunk(const Chunk &chunk);
    bool lies_packed(const Chunk &chunk) const;
    float *load_input(const Chunk &chunk);
    void pick(const CompiledLayer &layer, const Chunk &chunk, const float *output);
    void pick_initial_states(const CompiledLayer &layer);
    void run_head();
    void finish_rows(const CompiledLayer &layer, float *output, int64_t positions);
    void store_output(const Chunk &chunk, const float *output);
    void zero_padding();
    float *sequence_other_than(const float *used) const;

    // layers.cpp: the phases that run kernels
    void run_layer(int64_t index, const Chunk &chunk, float *input, float *output);
    void run_feed_forward(const CompiledLayer &layer, const Crew &crew, int64_t positions,
                          float *input, float *output) const;
    void run_direction(const CompiledLayer &layer, int side, const Crew &crew, const Chunk &chunk,
                       float *input, float *output);

    const Job &job_;
    Team &team_;
    const TeamScratch &scratch_;
    const RowGroup &group_;
};

} // namespace rnnc::cpu
