// How a cell becomes a Loop. Its body is lowered once, and every block that it writes has room for
// all the turns. An instruction then means the same inside the loop as outside it with a further
// axis, so a derivative finds every value kept, and arrange() may move instructions in and out
// before it takes the unused room away again.
#pragma once

#include "graph/operators.hpp"

namespace rnnc::graph {

// Takes the states and then a turn's element of each sequence. Returns the next states, and then
// that turn's outputs.
using Body = std::function<Values(Values)>;

// Takes a turn for each index of the sequences' first axis, of which there is at least one. Returns
// the last states, and then the outputs along such an axis.
Values repeated(Builder &builder, Values states, const Values &sequences, const Body &body);
// The same as a Loop. There is none if the turns differ in more than their numbers, or would fold.
std::optional<Values> as_loop(Builder &builder, const Values &states, const Values &sequences,
                              const Body &body);
// The same turn by turn.
Values written_out(Builder &builder, Values states, const Values &sequences, const Body &body);

// While this is open, the builder's instructions are the body of a Loop.
class LoopWriter {
public:
    LoopWriter(Builder &builder, int64_t turns);
    LoopWriter(const LoopWriter &) = delete;
    LoopWriter &operator=(const LoopWriter &) = delete;
    // Drops the body unless it was closed.
    ~LoopWriter();

    // Emits the Loop, after those of its instructions that give the same in every turn. Each of the
    // values, which are of one turn, gets a first axis for all the turns.
    void close(bool is_reversed, std::span<Value *const> values);

private:
    Builder &builder_;
    std::vector<Instruction> earlier_;
    int64_t first_block_;
};

// Whether a loop of so many turns keeps a state in it.
inline bool holds_state(const Block &block, int64_t turns) {
    return block.turn_size != 0 && block.count != block.turn_size * turns;
}

// Makes a finished program ready for an engine that has made these choices.
void arrange(FixedProgram &program, const PlanChoices &choices);
// Its last step, for an engine that runs loops.
void merge_stages(FixedProgram &program, bool outside_loops_too);

} // namespace rnnc::graph
