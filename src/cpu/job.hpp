// The terms in which one call's work is shared out (schedule.hpp).
#pragma once

#include "cpu/barrier.hpp"
#include "cpu/schedule.hpp"
#include "cpu/scratch.hpp"
#include "cpu/states.hpp"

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

// One thread's view of the members that run a layer, or one direction of it, together.
struct Crew {
    Range threads;
    int64_t member;
    Barrier &barrier;
};

// Some steps of a group of rows, packed.
struct Chunk {
    Range steps;
    int64_t positions;
};

// Each is [positions][the layer's stride].
struct LayerRows {
    float *input;
    float *output;
};

} // namespace rnnc::cpu
