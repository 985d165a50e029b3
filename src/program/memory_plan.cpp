#include "program/memory_plan.hpp"

#include "base/heap_sort.hpp"

#include <algorithm>
#include <climits>
#include <numeric>

namespace rnnc {
namespace {

// Counted in instructions, through forward and then backward.
struct Lifetime {
    int first = INT_MAX;
    int last = -1;
};

struct Lifetimes {
    Lifetimes(const Program &program, std::span<const ValueId> held_as)
        : of_values(program.values.size()) {
        int now = 0;
        const auto follow = [&](std::span<const Instruction> instructions) {
            for (const Instruction &instruction : instructions) {
                now += instruction.is_independent ? 0 : 1;
                for (const Use &use : uses_of(instruction)) {
                    Lifetime &life = of_values[held_as[use.view.value]];
                    life = {std::min(life.first, now), now};
                }
            }
        };
        follow(program.forward);
        end_of_forward = now;
        // Last steps are picked from each chunk as it passes, so they must outlast the next chunks.
        for (size_t value = 0; value < of_values.size(); ++value)
            if (program.values[value].picked_from != no_value && of_values[value].last >= 0)
                of_values[value].first = 0;
        follow(program.backward);
    }

    std::vector<Lifetime> of_values;
    int end_of_forward = 0;
};

Rows rows_of_block(Rows rows, bool returns_every_step) {
    if (rows == Rows::outputs) return returns_every_step ? Rows::positions : Rows::batch;
    return rows == Rows::step || rows == Rows::state ? Rows::batch : rows;
}

} // namespace

MemoryPlan::MemoryPlan(const Program &program, std::span<const int64_t> widths,
                       bool returns_every_step)
    : block_of(program.values.size()), held_as(program.values.size()) {
    std::iota(held_as.begin(), held_as.end(), 0);
    for (ValueId &value : held_as)
        if (returns_every_step && program.values[value].picked_from != no_value)
            value = program.values[value].picked_from;

    const Lifetimes lifetimes(program, held_as);
    const std::vector<Lifetime> &lives = lifetimes.of_values;
    const int end_of_forward = lifetimes.end_of_forward;
    std::vector<ValueId> by_birth(lives.size());
    std::iota(by_birth.begin(), by_birth.end(), 0);
    heap_sort(by_birth, {}, [&](ValueId value) { return std::pair(lives[value].first, value); });
    std::map<size_t, int> busy_until; // of the blocks in scratch
    for (const ValueId value : by_birth) {
        const auto [first, last] = lives[value];
        if (last < 0 || program.values[value].is_in_session) continue;
        const Block wanted{rows_of_block(program.values[value].rows, returns_every_step),
                           widths[value], first <= end_of_forward && last > end_of_forward};
        // The free block whose width is nearest.
        size_t best = blocks.size();
        const auto misfit = [&](size_t block) {
            return std::abs(blocks[block].width - wanted.width);
        };
        for (const auto &[block, until] : busy_until)
            if (!wanted.is_recorded && until < first && blocks[block].rows == wanted.rows &&
                (best == blocks.size() || misfit(block) < misfit(best)))
                best = block;
        if (best == blocks.size()) blocks.push_back(wanted);
        blocks[best].width = std::max(blocks[best].width, wanted.width);
        if (!wanted.is_recorded) busy_until[best] = last;
        block_of[value] = best;
    }
    for (size_t value = 0; value < block_of.size(); ++value)
        block_of[value] = block_of[held_as[value]];
}

} // namespace rnnc
