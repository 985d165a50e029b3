// A whole chain in the Builder's terms, for one that a chain's own program cannot run or train.
#pragma once

#include "graph/differentiating.hpp"
#include "model/weight_table.hpp"

namespace rnnc::graph {

// The places of such a program's inputs. Those of sequences are [steps, batch, width], and one that
// a call does without is empty. The states follow by layer, direction and declaration, each as
// [batch, size], and then a sequence of factors for each layer that has dropout after it.
enum ChainInput : size_t {
    chain_sequence,
    chain_validity,   // 1 within a row's length, and 0 past it
    chain_last_steps, // [batch, 1], with the validity
    chain_attention,
    first_chain_state,
};
// Its outputs, likewise.
enum ChainOutput : size_t { chain_result, chain_scores, first_final_state };

// The weights have a block for each entry of the table. `steps_flag` is 0, RNN_LAST_STEP or
// RNN_FINAL_STATE. Past a row's length the result is finite, and has no meaning.
FixedProgram lower_chain(Builder &builder, const Model &model, const WeightTable &table,
                         std::span<const std::shared_ptr<Block>> weights,
                         std::span<const PortValue> inputs, int32_t steps_flag);

} // namespace rnnc::graph
