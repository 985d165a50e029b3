// The memory in which a session's calls work, and how an inference call divides it. A team takes a
// bounded group of rows at a time and, where the program allows, a bounded chunk of their steps, so
// its scratch stays small and in cache.
#pragma once

#include "cpu/compiled_program.hpp"

namespace rnnc::cpu {

// It is the session's own, which grows, or the caller's. It may hold anything when a call begins.
class ScratchMemory {
public:
    // With room to align them.
    static int64_t bytes_for(int64_t floats) { return floats * float_bytes + cache_line_bytes; }

    void use(std::span<std::byte> callers) {
        callers_ = callers;
        if (callers.data() != nullptr) own_ = {};
        data_ = nullptr;
    }

    // The start of a cache line.
    float *provide(int64_t floats) {
        if (callers_.data() == nullptr) {
            if (floats > own_.size() || own_.data() == nullptr) own_ = AlignedBuffer(floats);
            return data_ = own_.data();
        }
        if (bytes_for(floats) > std::ssize(callers_))
            fail(RNN_INVALID_STATE, "the call needs ", bytes_for(floats),
                 " bytes of scratch, but rnn_session_set_scratch gave ", callers_.size());
        const size_t skipped = -reinterpret_cast<uintptr_t>(callers_.data()) % cache_line_bytes;
        return data_ = reinterpret_cast<float *>(&callers_[skipped]);
    }

    std::span<const std::byte> callers() const { return callers_; }
    const float *last_provided() const { return data_; }
    int64_t own_bytes() const { return own_.bytes(); }

private:
    std::span<std::byte> callers_;
    AlignedBuffer own_;
    float *data_ = nullptr;
};

// How many rows each kind of value has in one team's scratch.
struct ScratchRows {
    int64_t size_for(const CompiledProgram &program) const {
        const Layout &layout = program.layout;
        return checked_product(positions, layout.width_of(scratch_positions)) +
               checked_product(batch, layout.width_of(scratch_batch)) +
               checked_product(segment, layout.width_of(scratch_segment)) +
               checked_product(2 * hoisted, program.partial_sum_width);
    }

    void place(Memory &memory, float *start, const CompiledProgram &program, Result result) const {
        memory.placement = &program.layout.placement(result == Result::every_step);
        start = memory.place(scratch_positions, start, positions);
        start = memory.place(scratch_batch, start, batch);
        start = memory.place(scratch_segment, start, segment);
        memory.partial_sums = {start, start + hoisted * program.partial_sum_width};
        memory.hoisted_positions = hoisted;
    }

    int64_t positions;
    int64_t batch;
    int64_t hoisted;
    int64_t segment = 0;
};

inline constexpr int64_t any_positions = max_steps_or_rows * max_group_rows;

class Scratch {
public:
    // Enough for any call up to these sizes, on any number of threads up to this one, in which no
    // group of rows has more valid steps than `group_positions`.
    Scratch(const CompiledProgram &program, int64_t steps, int64_t batch, int64_t threads,
            int64_t group_positions = any_positions)
        : program_(&program),
          team_positions_(program.source.needs_all_steps ? group_positions : max_chunk_positions),
          encoded_each_(std::min(std::max<int64_t>(steps, 1) * batch, max_chunk_positions) *
                        program.encoded_width),
          teams_start_(threads * encoded_each_) {
        const int64_t teams = std::clamp<int64_t>(batch, 1, threads);
        const int64_t rows = std::min(batch + teams - 1, teams * max_group_rows);
        size_ = teams_start_ + rows_of(steps, rows, teams).size_for(program);
        if (program.relay && threads > 1)
            size_ = std::max(
                size_,
                teams_start_ +
                    2 * rows_of(steps, std::min(batch, Relay::most_rows), 1).size_for(program));
    }

    int64_t size() const { return size_; }
    float *start() const { return start_; }
    void place_at(float *start) { start_ = start; }

    // `rows` is the most that any team's group has.
    void place(Memory &memory, int64_t team, int64_t thread, int64_t steps, int64_t rows,
               Result result) const {
        const ScratchRows own = rows_of(steps, rows, 1);
        own.place(memory, start_ + teams_start_ + (team == 0 ? 0 : team * own.size_for(*program_)),
                  *program_, result);
        memory.encoded = start_ + thread * encoded_each_;
    }

private:
    // Of this many teams together.
    ScratchRows rows_of(int64_t steps, int64_t rows, int64_t teams) const {
        const int64_t all = std::max<int64_t>(steps, 1) * rows;
        return {std::min(all, teams * team_positions_), rows,
                steps > 1 ? std::min(all, teams * max_hoisted_positions) : 0};
    }

    const CompiledProgram *program_;
    int64_t team_positions_;
    int64_t encoded_each_;
    int64_t teams_start_;
    int64_t size_ = 0;
    float *start_ = nullptr;
};

} // namespace rnnc::cpu
