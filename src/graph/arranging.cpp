// Decides what stays in each Loop, and what room its blocks need.
#include "graph/loops.hpp"

#include <algorithm>
#include <ranges>

namespace rnnc::graph {
namespace {

using Instructions = std::vector<Instruction>;

// Some of the blocks that a program writes.
class BlockSet {
public:
    explicit BlockSet(const FixedProgram &program) : has_(program.written_blocks) {}

    bool has(const Block &block) const { return block.number >= 0 && has_[block.number]; }
    // Returns whether it is new.
    bool add(const Block &block) {
        if (block.number < 0 || has_[block.number]) return false;
        return has_[block.number] = true;
    }
    // Of the blocks that it writes, or else of those that it reads.
    bool add(const Instruction &instruction, bool written) {
        bool has_grown = false;
        instruction.for_each_view([&](const View &view, bool is_written) {
            if (is_written == written) has_grown |= add(*view.block);
        });
        return has_grown;
    }
    bool is_touched_by(const Instruction &instruction, bool only_by_writing = false) const {
        bool is_touched = false;
        instruction.for_each_view([&](const View &view, bool is_written) {
            is_touched |= (is_written || !only_by_writing) && has(*view.block);
        });
        return is_touched;
    }

private:
    std::vector<bool> has_;
};

// With the blocks in which it adds up all its turns.
BlockSet states_of(const FixedProgram &program, const Instruction &loop) {
    BlockSet states(program);
    loop.for_each_view([&](const View &view, bool is_written) {
        if (is_written && (view.turn_step == 0 || holds_state(*view.block, loop.shape.front())))
            states.add(*view.block);
    });
    return states;
}

Product *product_of(Instruction &instruction) {
    auto *stage = std::get_if<Stage>(&instruction.work);
    return stage != nullptr && stage->product ? &*stage->product : nullptr;
}

// Kept for all the turns, its result would leave the cache, and cost more than it saves.
bool swells(Instruction &instruction) {
    if (const Product *product = product_of(instruction);
        product != nullptr ? count_of(product->depth) > 1
                           : !std::holds_alternative<Stage>(instruction.work))
        return false;
    constexpr int64_t most_growth = 4;
    int64_t read = 0;
    instruction.for_each_view([&](const View &view, bool is_written) {
        int64_t count = !is_written && view.turn_step != 0 ? 1 : 0;
        for (size_t axis = 0; axis < view.strides.size(); ++axis)
            if (view.strides[axis] != 0) count *= instruction.shape[axis];
        read += count;
    });
    return count_of(instruction.shape) > most_growth * read;
}

// Whether a product has rows enough in one turn, and weights that stay in cache. Taken for all the
// turns it would gain nothing, and its wider result would leave the cache, or go to another core.
bool fills_a_turn(Instruction &instruction) {
    constexpr int64_t least_rows = 24;
    constexpr int64_t most_weights = 1 << 15;
    const Product *product = product_of(instruction);
    if (product == nullptr || !product->weights.block->is_constant()) return false;
    const int64_t units = instruction.shape.back();
    const int64_t depth = count_of(product->depth);
    return product->source.strides.back() == 0 &&
           count_of(instruction.shape) >= least_rows * units && depth < units &&
           depth * units <= most_weights;
}

// The same work for all the turns at once.
Instruction for_all_turns(Instruction instruction, int64_t turns) {
    Shape &shape = instruction.shape;
    shape.insert(shape.begin(), turns);
    SmallVector<Shape *, 8> strides;
    bool has_dense_turns = product_of(instruction) == nullptr;
    instruction.for_each_view([&](View &view, bool) {
        has_dense_turns &= view.turn_step == 0 || view.turn_step == 1;
        view.strides.insert(view.strides.begin(), std::exchange(view.turn_step, 0));
        strides.push_back(&view.strides);
    });
    // A stage's last axis stays its units, unless the turns can take the place of a single one.
    const bool keeps_units = std::holds_alternative<Stage>(instruction.work) &&
                             (product_of(instruction) != nullptr || shape.back() == 1) &&
                             (!has_dense_turns || count_of(shape) != turns);
    const int64_t units = shape.back();
    Shape unit_strides;
    for (const Shape *each : strides) unit_strides.push_back(each->back());
    merge_loops(shape, in_order(shape.size() - (keeps_units ? 1 : 0)), strides);
    if (!keeps_units) return instruction;
    shape.push_back(units);
    for (size_t index = 0; index < strides.size(); ++index)
        strides[index]->push_back(unit_strides[index]);
    return instruction;
}

// Adds what follows from these blocks.
void add_results(const Instructions &body, BlockSet &blocks) {
    for (bool has_grown = true; std::exchange(has_grown, false);)
        for (const Instruction &instruction : body)
            if (blocks.is_touched_by(instruction)) has_grown |= blocks.add(instruction, true);
}

// Adds what they follow from.
void add_sources(const Instructions &body, BlockSet &blocks) {
    for (bool has_grown = true; std::exchange(has_grown, false);)
        for (const Instruction &instruction : std::views::reverse(body))
            if (blocks.is_touched_by(instruction, true))
                has_grown |= blocks.add(instruction, false);
}

// The blocks that the loop itself must write. Large element-wise work stays too, unless a product
// waits for it: a turn's part is then in cache, and a call of its own costs nothing beside it.
BlockSet blocks_inside(const FixedProgram &program, Instructions &body, BlockSet inside) {
    constexpr int64_t large_turn = 4096;
    for (Instruction &instruction : body)
        if (swells(instruction) || fills_a_turn(instruction)) inside.add(instruction, true);
    add_results(body, inside);
    BlockSet early(program);
    for (Instruction &instruction : body)
        if (product_of(instruction) != nullptr && !inside.is_touched_by(instruction))
            early.add(instruction, true);
    add_sources(body, early);
    for (const Instruction &instruction : body) {
        const auto *reduce = std::get_if<Reduce>(&instruction.work);
        if (count_of(instruction.shape) * (reduce != nullptr ? reduce->length : 1) >= large_turn &&
            !early.is_touched_by(instruction, true))
            inside.add(instruction, true);
    }
    add_results(body, inside);
    return inside;
}

// What needs no state goes before the loop. A product that no state needs goes after it, with all
// that follows from it. Their weights are then read once, and not in every turn.
void spread_out(const FixedProgram &program, Instruction whole, Instructions &list) {
    const int64_t turns = whole.shape.front();
    Instructions &body = std::get<Loop>(whole.work).body;
    BlockSet needed = states_of(program, whole);
    const BlockSet inside = blocks_inside(program, body, needed);
    add_sources(body, needed);
    BlockSet later(program);
    Instructions after;
    for (Instruction &instruction : std::exchange(body, {})) {
        Product *product = product_of(instruction);
        const bool has_steady_weights = product != nullptr && product->weights.turn_step == 0;
        if (!inside.is_touched_by(instruction)) {
            list.push_back(for_all_turns(std::move(instruction), turns));
        } else if (later.is_touched_by(instruction) ||
                   (has_steady_weights && !needed.is_touched_by(instruction, true))) {
            later.add(instruction, true);
            after.push_back(for_all_turns(std::move(instruction), turns));
        } else {
            if (has_steady_weights && !product->weights.block->is_constant())
                product->has_steady_weights = product->depth.size() == 1 &&
                                              std::ranges::count(product->weights.strides, 0) + 1 ==
                                                  std::ssize(instruction.shape) &&
                                              product->weights.strides.back() == 1;
            body.push_back(std::move(instruction));
        }
    }
    if (!body.empty()) list.push_back(std::move(whole));
    std::ranges::move(after, std::back_inserter(list));
}

// Whether a turn is done with the last state by the time that it writes the next.
bool may_overwrite(const Instructions &body, const Block &state) {
    bool has_written = false;
    for (const Instruction &instruction : body) {
        const auto *stage = std::get_if<Stage>(&instruction.work);
        bool reads_last = false;
        bool reads_in_place = stage != nullptr && !stage->product && !has_written;
        instruction.for_each_view([&](const View &view, bool is_written) {
            if (view.block.get() != &state) return;
            has_written |= is_written;
            if (view.offset >= state.turn_size) return;
            reads_last = true;
            reads_in_place = reads_in_place && view.strides == stage->output.strides &&
                             view.offset + state.turn_size == stage->output.offset;
        });
        if (reads_last && has_written && !reads_in_place) return false;
    }
    return true;
}

// The blocks of which something but that loop needs more than one turn's part.
BlockSet needed_whole(const FixedProgram &program, const Instruction &loop, bool spares_states) {
    BlockSet whole(program);
    for (const PortValue &output : program.outputs) whole.add(*output.block);
    for (const Instruction &instruction : program.instructions) {
        if (&instruction == &loop) continue;
        const auto *map = std::get_if<Map>(&instruction.work);
        const bool copies = map != nullptr && map->function == Map::Function::copy;
        instruction.for_each_view([&](const View &view, bool is_written) {
            const Block &block = *view.block;
            // Only the first state is written from outside, and the last is taken by a copy.
            const bool is_at_an_end =
                is_written || (copies && view.offset == block.count - block.turn_size &&
                               count_of(instruction.shape) == block.turn_size &&
                               std::ranges::min(view.strides) >= 0);
            if (!spares_states || !is_at_an_end) whole.add(block);
        });
    }
    return whole;
}

// A state of which only the last is wanted is changed in place, or else has its next beside it.
void shrink_states(FixedProgram &program, Instruction &whole) {
    constexpr int64_t largest_history = 1 << 18; // so small a one is not worth a copy in each turn
    Instructions &body = std::get<Loop>(whole.work).body;
    const BlockSet kept = needed_whole(program, whole, true);
    BlockSet seen(program);
    std::vector<std::shared_ptr<Block>> states;
    whole.for_each_view([&](const View &view, bool is_written) {
        if (is_written && holds_state(*view.block, whole.shape.front()) && !kept.has(*view.block) &&
            seen.add(*view.block))
            states.push_back(view.block);
    });
    for (const std::shared_ptr<Block> &state : states) {
        const bool is_in_place = may_overwrite(body, *state);
        if (!is_in_place && state->count <= largest_history) continue;
        const int64_t size = std::exchange(state->turn_size, 0);
        state->count = is_in_place ? size : 2 * size;
        for (Instruction &instruction : program.instructions)
            instruction.for_each_view([&](View &view, bool) {
                if (view.block != state) return;
                if (is_in_place || view.turn_step == 0) view.offset %= size;
                view.turn_step = 0;
            });
        const View next{state, size, {1}};
        if (!is_in_place)
            body.push_back(
                {Map{Map::Function::copy, next, next, {state, 0, {1}}}, {size}, whole.node});
    }
}

// What lives only within a turn needs the room of one.
void shrink_temporaries(const FixedProgram &program, Instruction &whole) {
    const BlockSet kept = needed_whole(program, whole, false);
    BlockSet shrunk(program);
    whole.for_each_view([&](View &view, bool is_written) {
        Block &block = *view.block;
        if (is_written && block.turn_size != 0 && !holds_state(block, whole.shape.front()) &&
            !kept.has(block) && shrunk.add(block))
            block.count = std::exchange(block.turn_size, 0);
        if (shrunk.has(block)) view.turn_step = 0;
    });
}

void write_out(const Instruction &whole, Instructions &list) {
    const auto &[body, is_reversed] = std::get<Loop>(whole.work);
    const int64_t turns = whole.shape.front();
    check_size("the number of operations, with every turn of a loop",
               std::ssize(list) + turns * std::ssize(body), 0, max_instructions);
    for (int64_t taken = 0; taken < turns; ++taken)
        for (const Instruction &instruction : body)
            list.emplace_back(instruction).for_each_view([&](View &view, bool) {
                view.offset +=
                    (is_reversed ? turns - 1 - taken : taken) * std::exchange(view.turn_step, 0);
            });
}

bool is_loop(const Instruction &instruction) {
    return std::holds_alternative<Loop>(instruction.work);
}

// Calls replace(a loop, the new list so far) to add what takes its place.
template <class Replace>
void replace_loops(FixedProgram &program, Replace replace) {
    Instructions list;
    for (Instruction &instruction : program.instructions)
        is_loop(instruction) ? replace(std::move(instruction), list)
                             : list.push_back(std::move(instruction));
    program.instructions = std::move(list);
}

} // namespace

void arrange(FixedProgram &program, const PlanChoices &choices) {
    if (!choices.merges_all_stages && std::ranges::none_of(program.instructions, is_loop)) return;
    replace_loops(program, [&](Instruction loop, Instructions &list) {
        spread_out(program, std::move(loop), list);
    });
    for (Instruction &instruction : program.instructions)
        if (is_loop(instruction) && !std::get<Loop>(instruction.work).is_reversed)
            shrink_states(program, instruction);
    if (choices.runs_loops) merge_stages(program, choices.merges_all_stages);
    for (Instruction &instruction : program.instructions)
        if (is_loop(instruction)) shrink_temporaries(program, instruction);
    if (!choices.runs_loops) replace_loops(program, write_out);
}

} // namespace rnnc::graph
