// What runs one instruction of a graph on the CPU, alone or on several threads. Which thread
// computes an element never changes its bits.
#pragma once

#include "cpu/graph_kernels.hpp"
#include "cpu/team.hpp"

namespace rnnc::cpu {

// With less work than this, a thread's share is not worth moving its data to another core.
inline constexpr int64_t least_nanoseconds_each = 400;

class Task {
public:
    // For some number of threads. The times are estimates.
    struct Sharing {
        int threads;
        int64_t nanoseconds;
        int64_t meetings = 0; // within the task
    };

    virtual ~Task() = default;

    // Runs take turns in walking their weights backward, so that each starts on what the last one
    // left in cache.
    virtual void run(bool backward) = 0;

    // A block of one of its views has moved.
    virtual void follow_blocks() {}

    // Prepares for at most so many threads. The last call holds.
    virtual Sharing share_between(int most_threads) = 0;
    // With threads, the first calls open() before all call run_share(), and close() after. Only
    // open() and run() may fail. There may be fewer threads than it has prepared for.
    virtual void open() {}
    virtual void run_share(const Share &share, bool backward) const = 0;
    virtual void close() {}
    // The memory that those three use beside the instruction's views. Null if open() and close() do
    // nothing.
    virtual const void *own_memory() const { return nullptr; }

    // The next four are for one in a Loop's body. Before the first turn, each thread that shares it
    // calls begin_loop(), and if needs_beginning() all meet.
    virtual bool needs_beginning() const { return false; }
    virtual void begin_loop(int /*member*/, int /*members*/) const {}
    // A member of those that share it, on that thread.
    virtual void run_turn(int64_t /*turn*/, int /*member*/, int /*members*/, int /*thread*/) const {
    }
    // Where it is the whole body, and is not shared.
    virtual void run_turns(int64_t first, Steps turns, int thread) const {
        for (; turns.count-- > 0; first += turns.rows_apart) run_turn(first, 0, 1, thread);
    }

    virtual Profile::Work work(const graph::Instruction &instruction) const {
        return {instruction.multiply_adds(), instruction.touched_bytes()};
    }

protected:
    static Sharing evenly(int64_t nanoseconds, int64_t most_threads) {
        const int64_t threads =
            std::clamp<int64_t>(nanoseconds / least_nanoseconds_each, 1, most_threads);
        return {static_cast<int>(threads), nanoseconds / threads};
    }
};

// What a session's stages work with.
struct StageContext {
    float *encoded_for(int64_t thread) const {
        return encoded.data() + thread * (encoded.size() / kernels.threads());
    }

    CpuGraphKernels &kernels;
    AlignedBuffer encoded{};
    bool expects_many_shapes = false;
};

// Null for one whose strides are too long for a kernel's addresses.
std::unique_ptr<Task> bind_stage(StageContext &context, const graph::Instruction &instruction,
                                 bool is_in_loop);
std::unique_ptr<Task> bind_chain(std::unique_ptr<LayersCall> layers);
std::unique_ptr<Task> bind_loop(StageContext &context, const graph::Instruction &instruction);
// For any instruction but Layers.
std::unique_ptr<Task> bind_task(StageContext &context, const graph::Instruction &instruction,
                                bool is_in_loop);

} // namespace rnnc::cpu
