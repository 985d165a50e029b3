#include "graph/chain_lowering.hpp"

#include "graph/cell_loop.hpp"

namespace rnnc::graph {
namespace {

class ChainLowering {
public:
    ChainLowering(Builder &builder, const Model &model, const WeightTable &table,
                  std::span<const std::shared_ptr<Block>> weights, int32_t steps_flag)
        : builder_(builder), model_(model), structure_(model.structure()), table_(table),
          weights_(weights), steps_flag_(steps_flag) {}

    Values run(std::span<const PortValue> inputs) {
        for (const auto &[type, shape, block, offset] : inputs) {
            block->ports = 1;
            inputs_.push_back(count_of(shape) != 0 ? Value(type, shape, block) : Value());
        }
        size_t next_factors = inputs_.size();
        for (int index = 0; index < std::ssize(structure_.layers); ++index)
            next_factors -= structure_.has_dropout_after(index) ? 1 : 0;
        results_.push_back(inputs_[chain_sequence]);
        for (int index = 0; index < std::ssize(structure_.layers); ++index) {
            Value result =
                structure_.layers[index].is_recurrent() ? recurrent(index) : plain(index);
            if (structure_.has_dropout_after(index))
                if (const Value &factors = inputs_[next_factors++]; factors.exists())
                    result = arithmetic(builder_, Map::Function::multiply, result, factors);
            results_.push_back(builder_.stored(result));
        }
        outputs_[chain_result] = results_.back();
        outputs_[chain_scores] =
            builder_.choices.differentiates && model_.ending() != Ending::scores ? scores_
                                                                                 : scalar(0);
        return outputs_;
    }

private:
    std::map<Role, Value> weights_of(int layer, int direction_index) const {
        std::map<Role, Value> all;
        for (const auto &[role, entry] : table_.entries_of(layer, direction_index)) {
            const std::vector<int64_t> sizes = table_.list()[entry].shape.dimensions();
            all[role] = {DataType::f32, {sizes.begin(), sizes.end()}, weights_[entry]};
        }
        return all;
    }

    bool picks_after(int index) const {
        return steps_flag_ != 0 && index + 1 == structure_.first_head_layer();
    }

    Value last_step_of(const Value &sequence) {
        const Value all = builder_.stored(sequence);
        const Value &steps = inputs_[chain_last_steps];
        if (!steps.exists()) return all.sliced(0, all.shape.front() - 1, 1);
        return builder_.gathered_at(all.sliced(0, 0, 1), builder_.offsets_along(all, 0, steps));
    }

    // A cell whose output is no state ends with that of its last step, or with zeros if it took
    // none.
    Value final_of(const CellResult &result, bool is_reversed) {
        if (result.outputs_its_state) return result.states.front().with_new_axis(0);
        const Value last =
            is_reversed ? result.output.sliced(0, 0, 1) : last_step_of(result.output);
        const Value &is_valid = inputs_[chain_validity];
        return is_valid.exists()
                   ? arithmetic(builder_, Map::Function::multiply, last, is_valid.sliced(0, 0, 1))
                   : last;
    }

    Value recurrent(int index) {
        const Layer &layer = structure_.layers[index];
        Values sides;
        for (int side = 0; side < layer.direction_count(); ++side) {
            CellOptions options = model_.parameters(index, side).options;
            options.gate.is_fast = options.candidate.is_fast = options.output.is_fast =
                builder_.choices.has_fast_activations;
            CellCall call{layer,
                          options,
                          weights_of(index, side),
                          layer.direction == Direction::reverse || side == 1,
                          results_.back().sliced(2, layer.towers ? side * layer.input_size : 0,
                                                 layer.input_size),
                          {},
                          inputs_[chain_validity],
                          layer.cell->takes_attention ? inputs_[chain_attention] : Value()};
            while (call.states.size() < layer.declared.states.size())
                call.states.push_back(inputs_[next_state_++]);
            const CellResult result = run_cell(builder_, call);
            for (const Value &state : result.states) outputs_.push_back(state);
            sides.push_back(!picks_after(index)            ? result.output
                            : steps_flag_ == RNN_LAST_STEP ? last_step_of(result.output)
                                                           : final_of(result, call.is_reversed));
        }
        return layer.direction == Direction::sum && !structure_.feeds_towers(index)
                   ? arithmetic(builder_, Map::Function::add, sides[0], sides[1])
                   : builder_.concatenated(sides, 2);
    }

    Value plain(int index) {
        const Layer &layer = structure_.layers[index];
        const CellOptions &options = model_.parameters(index, 0).options;
        if (layer.kind() == LayerKind::internal)
            refuse(structure_.mention(index), " has no lowering as a graph");
        Value x = results_.back();
        if (layer.kind() == LayerKind::normalization)
            x = Standardized(builder_, x, {2}, options.epsilon).result;
        for (const int earlier : layer.more_inputs)
            x = arithmetic(builder_, Map::Function::add, x, results_[earlier + 1]);
        // The roles are numbered so that each layer's come in the order in which they act.
        for (const auto &[role, weights] : weights_of(index, 0))
            x = role == Role::embedding_weights ? builder_.gathered(weights, 0, x.picked(2, 0))
                : role == Role::input_weights
                    ? times_matrix(builder_, x, weights)
                    : arithmetic(builder_,
                                 role == Role::normalization_weights ? Map::Function::multiply
                                                                     : Map::Function::add,
                                 x, weights);
        if (picks_after(index)) x = last_step_of(x);
        if (!layer.op->has_activation) return x;
        if (options.output.needs_whole_row() ||
            (builder_.choices.differentiates && options.output.kind == ActivationKind::sigmoid))
            x = scores_ = builder_.stored(x);
        if (!options.output.needs_whole_row()) return builder_.activated(x, options.output);
        return builder_.softmax(scores_, {2}, options.output.kind == ActivationKind::log_softmax);
    }

    Builder &builder_;
    const Model &model_;
    const Structure &structure_;
    const WeightTable &table_;
    std::span<const std::shared_ptr<Block>> weights_;
    int32_t steps_flag_;
    Values inputs_;
    size_t next_state_ = first_chain_state;
    Values results_; // the input, and then each layer's
    Value scores_;
    Values outputs_{size_t{first_final_state}};
};

} // namespace

FixedProgram lower_chain(Builder &builder, const Model &model, const WeightTable &table,
                         std::span<const std::shared_ptr<Block>> weights,
                         std::span<const PortValue> inputs, int32_t steps_flag) {
    return finished(builder, ChainLowering(builder, model, table, weights, steps_flag).run(inputs));
}

} // namespace rnnc::graph
