#include "graph/loops.hpp"

#include <algorithm>

namespace rnnc::graph {
namespace {

// Which of the blocks that are numbered from `first` on differ from turn to turn. A state does,
// even if it follows from nothing but itself.
std::vector<bool> find_changing(const std::vector<Instruction> &body, int64_t turns, int64_t first,
                                int64_t end) {
    std::vector<bool> changes(end - first);
    for (bool has_grown = true; std::exchange(has_grown, false);) {
        for (const Instruction &instruction : body) {
            bool reads_changing = false;
            instruction.for_each_view([&](const View &view, bool is_written) {
                const int64_t own = view.block->number - first;
                reads_changing |= own >= 0 ? changes[own] || holds_state(*view.block, turns)
                                           : view.turn_step != 0;
                if (!is_written || own < 0 || !reads_changing || changes[own]) return;
                changes[own] = has_grown = true;
            });
        }
    }
    return changes;
}

// A state's first value, with room for what each turn gives. Returns what a turn reads.
Value start_state(Builder &builder, const Value &initial, int64_t turns) {
    Value state = builder.allocate(initial.type, initial.shape, initial.order(), false);
    builder.store(initial, state);
    View &view = state.operands.front();
    view.turn_step = view.block->turn_size = view.block->count;
    view.block->count *= turns + 1;
    view.block->follows_state = true;
    return state;
}

Value turns_later(Value state, int64_t turns) {
    state.operands.front().offset += turns * state.view().turn_step;
    return state;
}

// Where it can, the body writes the next state in its place at once.
void end_state(Builder &builder, const Value &state, size_t index, Values &results,
               int64_t first_block) {
    const View next = results[index].view();
    const int64_t size = state.count();
    if (next.block->number < first_block || next.block->turn_size != size ||
        next.strides != state.view().strides)
        return builder.store(results[index], turns_later(state, 1));
    const auto move = [&](View &view, bool /*is_written*/) {
        if (view.block != next.block) return;
        view.block = state.view().block;
        view.offset += size;
    };
    for (Instruction &instruction : builder.instructions) instruction.for_each_view(move);
    for (Value &result : results) move(result.operands.front(), false);
}

// A body that depends on no input folds if it is written out.
bool suits_loop(const std::vector<Instruction> &body, uint64_t ports) {
    for (const Instruction &instruction : body) {
        if (std::holds_alternative<Layers>(instruction.work)) return false;
        instruction.for_each_view([&](const View &view, bool) { ports |= view.block->ports; });
    }
    return ports != 0;
}

std::optional<Values> try_loop(Builder &builder, const Values &initials, const Values &sequences,
                               const Body &body) {
    const int64_t turns = sequences.front().shape.front();
    Values states;
    for (const Value &initial : initials) states.push_back(start_state(builder, initial, turns));
    Values inputs = states;
    for (Value sequence : sequences) {
        // What is read from a constant would be folded, as if it were the same in every turn.
        if (sequence.is_constant()) {
            const Value copy = builder.allocate(sequence.type, sequence.shape, {}, false);
            builder.store(sequence, copy);
            sequence = copy;
        }
        inputs.emplace_back(sequence.picked(0, 0)).operands.front().turn_step =
            sequence.view().strides.front();
    }

    const int64_t first_block = builder.written_blocks;
    LoopWriter writer(builder, turns);
    Values results = body(std::move(inputs));
    uint64_t ports = 0;
    for (size_t index = 0; index < results.size(); ++index) {
        builder.settle(results[index]);
        ports |= results[index].view().block->ports;
        if (index < states.size() &&
            (results[index].shape != states[index].shape ||
             !are_interchangeable(results[index].type, states[index].type)))
            return std::nullopt;
    }
    if (!suits_loop(builder.instructions, ports)) return std::nullopt;
    std::vector<Value *> outputs;
    for (size_t index = 0; index < results.size(); ++index)
        index < states.size() ? end_state(builder, states[index], index, results, first_block)
                              : outputs.push_back(&results[index]);
    writer.close(false, outputs);
    // These are copies, so that the loop's own room may yet be taken away.
    for (size_t index = 0; index < states.size(); ++index) {
        Value last = turns_later(states[index], turns).with_type(results[index].type);
        last.operands.front().turn_step = 0;
        results[index] = builder.copied(last, last.order());
    }
    return results;
}

} // namespace

LoopWriter::LoopWriter(Builder &builder, int64_t turns)
    : builder_(builder), earlier_(std::exchange(builder.instructions, {})),
      first_block_(builder.written_blocks) {
    builder.turns = turns;
}

LoopWriter::~LoopWriter() {
    if (builder_.turns == 0) return;
    for (const Instruction &instruction : builder_.instructions)
        instruction.for_each_view([](const View &view, bool) {
            if (!view.block->is_constant()) --view.block->emitted_views;
        });
    builder_.instructions = std::move(earlier_);
    builder_.turns = 0;
}

void LoopWriter::close(bool is_reversed, std::span<Value *const> values) {
    const int64_t turns = builder_.turns;
    const std::vector<bool> changes =
        find_changing(builder_.instructions, turns, first_block_, builder_.written_blocks);
    const auto is_steady = [&](const Block &block) {
        return block.number >= first_block_ && !changes[block.number - first_block_];
    };
    earlier_.reserve(earlier_.size() + builder_.instructions.size() + 1);
    Loop loop{{}, is_reversed};
    loop.body.reserve(builder_.instructions.size());
    uint64_t ports = 0;
    for (Instruction &instruction : builder_.instructions) {
        bool runs_once = false;
        instruction.for_each_view([&](View &view, bool is_written) {
            Block &block = *view.block;
            ports |= block.ports;
            if (!is_steady(block)) return;
            runs_once = is_written;
            view.turn_step = 0;
            if (block.turn_size != 0) block.count = std::exchange(block.turn_size, 0);
        });
        (runs_once ? earlier_ : loop.body).push_back(std::move(instruction));
    }
    earlier_.push_back({std::move(loop), {turns}, builder_.node});
    builder_.instructions = std::move(earlier_);
    builder_.turns = 0;
    builder_.instructions.back().for_each_view([&](const View &view, bool is_written) {
        if (!is_written) return;
        view.block->ports |= ports;
        view.block->follows_state = false;
    });
    for (Value *value : values) {
        *value = value->with_new_axis(0, turns);
        for (View &view : value->operands) {
            if (!is_steady(*view.block)) view.strides.front() = view.turn_step;
            view.turn_step = 0;
        }
    }
}

std::optional<Values> as_loop(Builder &builder, const Values &states, const Values &sequences,
                              const Body &body) {
    const auto is_empty = [](const Value &value) { return !value.exists() || value.count() == 0; };
    if (!builder.choices.finds_loops || builder.turns != 0 || sequences.front().shape.front() < 2 ||
        std::ranges::any_of(states, is_empty) || std::ranges::any_of(sequences, is_empty))
        return std::nullopt;
    const Node *const node = builder.node;
    std::optional<Values> results;
    // Written out, the turns may have constants where these needed them, or else fail for good.
    try {
        results = try_loop(builder, states, sequences, [&](Values inputs) {
            Values outputs = body(std::move(inputs));
            builder.node = node;
            return outputs;
        });
    } catch (const NeedsValues &) { // NOLINT(bugprone-empty-catch)
    } catch (const Error &) {       // NOLINT(bugprone-empty-catch)
    }
    builder.node = node;
    return results;
}

Values written_out(Builder &builder, Values states, const Values &sequences, const Body &body) {
    const size_t count = states.size();
    std::vector<Values> collected;
    for (int64_t turn = 0; turn < sequences.front().shape.front(); ++turn) {
        for (const Value &sequence : sequences) states.push_back(sequence.picked(0, turn));
        states = body(std::move(states));
        collected.resize(states.size() - count);
        for (size_t index = 0; index < states.size(); ++index) {
            builder.settle(states[index]);
            if (index >= count) collected[index - count].push_back(states[index].with_new_axis(0));
        }
        states.resize(count);
    }
    for (const Values &turns : collected) states.push_back(builder.concatenated(turns, 0));
    return states;
}

Values repeated(Builder &builder, Values states, const Values &sequences, const Body &body) {
    std::optional<Values> results = as_loop(builder, states, sequences, body);
    return results ? std::move(*results) : written_out(builder, std::move(states), sequences, body);
}

} // namespace rnnc::graph
