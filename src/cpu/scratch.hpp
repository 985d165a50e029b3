// How a call lays out its scratch. A team takes a bounded group of rows at a time and, in a
// forward-only stack, a bounded chunk of their steps, so that it stays small and in cache.
#pragma once

#include "cpu/compiled_stack.hpp"

#include <utility>

namespace rnnc::cpu {

// Multiples of every tile's height. Weights read once for this many rows cost next to nothing.
inline constexpr int64_t max_group_rows = 96;
inline constexpr int64_t max_chunk_positions = max_group_rows;
inline constexpr int64_t max_hoisted_positions = 48;
inline constexpr int64_t any_positions = max_steps_or_rows * max_group_rows;

struct TeamScratch {
    std::array<float *, 2> sequences;    // [positions][width]; layers write them in turn
    float *attention;                    // [positions]
    float *picked;                       // [rows][width]; each row's last step or final state
    std::array<float *, 2> temporaries;  // for each direction, [rows][width]
    std::array<float *, 2> partial_sums; // for each direction, [hoisted positions][width]
    float *encoded; // [a sweep's rows][width]; this one is not the team's, but a thread's own

    float *sequence_other_than(const float *used) const {
        return sequences[used == sequences[0] ? 1 : 0];
    }
};

class Scratch {
public:
    // Enough for any call up to these sizes, on any number of threads up to this one, in which no
    // group of rows has more valid steps than `group_positions`.
    Scratch(const CompiledStack &stack, int64_t steps, int64_t batch, int64_t threads,
            int64_t group_positions = any_positions)
        : stack_(&stack),
          team_positions_(stack.forward_only ? max_chunk_positions : group_positions),
          encoded_each_(std::min(std::max<int64_t>(steps, 1) * batch, max_chunk_positions) *
                        stack.widest[encoded_buffer]),
          teams_start_(threads * encoded_each_) {
        const int64_t teams = std::clamp<int64_t>(batch, 1, threads);
        const int64_t rows = std::min(batch + teams - 1, teams * max_group_rows);
        size_ = teams_start_ + size_of(extent_of(steps, rows, teams)) + teams * cache_line_floats;
    }

    int64_t size() const { return size_; }
    float *start() const { return start_; }
    void place_at(float *start) { start_ = start; }

    // `rows` is the most that any team's group has.
    TeamScratch for_team(int64_t team, int64_t thread, int64_t steps, int64_t rows) const {
        const Extent extent = extent_of(steps, rows, 1);
        float *next = start_ + teams_start_ + team * round_up(size_of(extent), cache_line_floats);
        const auto take = [&](int64_t size) { return std::exchange(next, next + size); };
        const auto take_two = [&](int64_t size) { return std::array{take(size), take(size)}; };
        TeamScratch scratch{};
        scratch.sequences = take_two(extent.positions * width());
        scratch.picked = take(extent.rows * width());
        scratch.temporaries = take_two(extent.rows * stack_->widest[temporary_buffer]);
        scratch.partial_sums = take_two(extent.hoisted * stack_->widest[partial_sum_buffer]);
        scratch.attention = next;
        scratch.encoded = start_ + thread * encoded_each_;
        return scratch;
    }

private:
    struct Extent {
        int64_t rows;
        int64_t positions;
        int64_t hoisted;
    };

    // Of this many teams together.
    Extent extent_of(int64_t steps, int64_t rows, int64_t teams) const {
        const int64_t all = std::max<int64_t>(steps, 1) * rows;
        return {rows, std::min(all, teams * team_positions_),
                steps > 1 ? std::min(all, teams * max_hoisted_positions) : 0};
    }

    int64_t size_of(const Extent &extent) const {
        return checked_product(extent.positions, 2 * width() + 1) +
               extent.rows * (width() + 2 * stack_->widest[temporary_buffer]) +
               extent.hoisted * 2 * stack_->widest[partial_sum_buffer];
    }

    int64_t width() const {
        return std::max(stack_->widest[input_buffer], stack_->widest[output_buffer]);
    }

    const CompiledStack *stack_;
    int64_t team_positions_;
    int64_t encoded_each_;
    int64_t teams_start_;
    int64_t size_ = 0;
    float *start_ = nullptr;
};

} // namespace rnnc::cpu
