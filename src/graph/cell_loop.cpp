#include "graph/cell_loop.hpp"

#include "graph/loops.hpp"

#include <algorithm>

namespace rnnc::graph {
namespace {

// What one turn reads, and what it gives. Each is [batch, size].
struct Turn {
    Value input;
    Value attention;
    Values states; // their parts
    Values next = states;
    Value output{}; // unless it is the first state
};

// A cell that records a Step.
class StepReader {
public:
    StepReader(Builder &builder, const CellCall &call, Turn &turn)
        : builder_(builder), call_(call), turn_(turn) {}

    void run(const CellSetup &setup) {
        Step step;
        call_.layer.cell->forward(step, setup);
        step.finish({});
        for (const StepStage &stage : step.stages) run(stage);
    }

private:
    const Value &read(Slot slot) const {
        switch (slot.kind) {
        case Slot::Kind::input: return turn_.input;
        case Slot::Kind::attention: return turn_.attention;
        case Slot::Kind::state: return turn_.states[slot.index];
        default: return temporaries_.at(slot);
        }
    }

    Value blocks_of(Role role, Range blocks) const {
        const int64_t rows = call_.layer.weight_shape(role).rows;
        return call_.weights.at(role).sliced(0, blocks.first * rows, blocks.size() * rows);
    }

    Value product_for(const StepTerm &term, Range blocks) {
        const Value sums =
            times_matrix(builder_, read(term.source), blocks_of(term.matrix.role, blocks));
        return term.bias && call_.weights.contains(*term.bias)
                   ? arithmetic(builder_, Map::Function::add, sums, blocks_of(*term.bias, blocks))
                   : sums;
    }

    // Each matrix is multiplied once, for all the gates that the stage has of it. Where all its
    // sums have the same matrices, those products are added as wholes.
    Values sums_of(const StepStage &stage) {
        std::vector<const StepSum *> sums;
        std::map<Role, Range> blocks;
        for (const StepStage::Input &input : stage.inputs)
            if (const auto *sum = std::get_if<StepSum>(&input)) sums.push_back(sum);
        for (const StepSum *sum : sums) {
            for (const auto &[source, matrix, bias] : *sum) {
                Range &own = blocks.try_emplace(matrix.role, Range{matrix.block, 0}).first->second;
                own = {std::min<int64_t>(own.first, matrix.block),
                       std::max<int64_t>(own.last, matrix.block + 1)};
            }
        }
        const bool are_alike = std::ranges::all_of(
            sums, [&](const StepSum *sum) { return sum->size() == blocks.size(); });
        std::map<Role, Value> products;
        const auto total_of = [&](const StepSum &sum,
                                  const std::function<Value(const StepTerm &)> &of_term) {
            Value total = of_term(sum.front());
            for (const StepTerm &term : std::span(sum).subspan(1))
                total = arithmetic(builder_, Map::Function::add, total, of_term(term));
            return total;
        };
        const auto whole = [&](const StepTerm &term) {
            return product_for(term, blocks.at(term.matrix.role));
        };
        Values results;
        for (const StepSum *sum : sums) {
            const auto own_gate = [&](const StepTerm &term) {
                const auto [role, block] = term.matrix;
                Value &all = products[role];
                if (!all.exists())
                    all = builder_.stored(are_alike ? total_of(*sum, whole) : whole(term));
                return all.sliced(1, (block - blocks.at(role).first) * stage.unit_count,
                                  stage.unit_count);
            };
            results.push_back(are_alike ? own_gate(sum->front()) : total_of(*sum, own_gate));
        }
        return results;
    }

    void run(const StepStage &stage) {
        const Values sums = sums_of(stage);
        Values inputs;
        for (size_t taken = 0; const StepStage::Input &input : stage.inputs) {
            const auto *slot = std::get_if<Slot>(&input);
            const auto *vector = std::get_if<RoleBlock>(&input);
            inputs.push_back(slot != nullptr ? read(*slot)
                             : vector != nullptr
                                 ? blocks_of(vector->role, {vector->block, vector->block + 1})
                                 : sums[taken++]);
        }
        // A later result reads an earlier one, and does not compute it again.
        Graph graph = stage.graph;
        for (size_t index = 0; index < stage.outputs.size(); ++index) {
            Graph own = graph;
            for (size_t other = stage.outputs.size(); other-- > 0;)
                if (other != index) own.remove_output(static_cast<int>(other));
            const Value result = builder_.stored(applied(builder_, std::move(own), inputs));
            const Slot slot = std::get<Slot>(stage.outputs[index]);
            (slot.kind == Slot::Kind::state ? turn_.next[slot.index] : temporaries_[slot]) = result;
            if (const int node = graph.outputs()[index]; graph.nodes()[node].operand_count != 0)
                inputs.insert(inputs.begin() + graph.make_input(node), result);
        }
    }

    Builder &builder_;
    const CellCall &call_;
    Turn &turn_;
    std::map<Slot, Value> temporaries_;
};

// A cell that has equations. An array's value has the batch, or 1, as a further first axis.
class TurnAlgebra final : public Algebra {
public:
    TurnAlgebra(Builder &builder, const CellCall &call, Turn &turn)
        : builder_(builder), call_(call), turn_(turn) {}

    Array input() override { return keep(turn_.input); }
    Array state(size_t part) override { return keep(turn_.states[part]); }
    void set_state(size_t part, Array next) override {
        turn_.next[part] = builder_.reshaped(stored(next), turn_.states[part].shape);
    }
    void set_output(Array output) override { turn_.output = stored(output); }

    Array weights(Role role) override {
        const auto found = call_.weights.find(role);
        return keep(found != call_.weights.end()
                        ? found->second.with_new_axis(0)
                        : scalar(neutral_value(role))
                              .broadcast_to({1, call_.layer.weight_shape(role).count()}));
    }

    Array product(Array source, Role matrix, Blocks blocks) override {
        const WeightShape declared = call_.layer.weight_shape(matrix);
        const int64_t count = blocks.count != 0 ? blocks.count : declared.blocks;
        const Value all =
            call_.weights.at(matrix).sliced(0, blocks.first * declared.rows, count * declared.rows);
        const int64_t batch = stored(source).shape.front();
        if (const Value rows = stored(source); rows.rank() == 3) {
            // Its last axis is taken first, since a window lies so.
            const Value weights =
                builder_.reshaped(all, {all.shape[0], rows.shape[1], rows.shape[2]});
            return keep(builder_.contract(rows.transposed({0, 2, 1}).with_new_axis(1),
                                          weights.transposed({0, 2, 1}), 2));
        }
        const Value sums = builder_.contract(
            builder_.reshaped(stored(source), {batch, 1, blocks.heads, 1, declared.columns}),
            builder_.reshaped(
                all, {count, blocks.heads, declared.rows / blocks.heads, declared.columns}),
            1);
        return keep(builder_.reshaped(sums, {batch, all.shape.front()}));
    }

    Array mixed_rows(Array matrix, Array numbers) override {
        return keep(builder_.contract(stored(numbers).with_new_axis(1),
                                      stored(matrix).transposed({0, 2, 1}), 1));
    }

    // Each result is stored. Merging takes away the stores that nothing needs.
    Array each(std::initializer_list<Array> arrays, std::function<Expr(Numbers)> formula) override {
        Values values;
        for (const Array array : arrays) values.push_back(arrays_[array.number]);
        const Value result = builder_.combine(DataType::f32, values, formula);
        return keep(builder_.stored(result));
    }

    Array standardized(Array array, float epsilon) override {
        return keep(
            Standardized(builder_, stored(array), {stored(array).rank() - 1}, epsilon).result);
    }

    Array shaped(Array array, Sizes sizes) override {
        const Value &value = arrays_[array.number];
        Shape shape{value.shape.front()};
        int64_t left = value.count() / shape.front();
        for (const int64_t size : sizes) left /= std::abs(size);
        for (const int64_t size : sizes) shape.push_back(size == -1 ? left : size);
        return keep(builder_.reshaped(value, shape));
    }
    Array transposed(Array matrix) override { return keep(stored(matrix).transposed({0, 2, 1})); }
    Array part(Array array, int64_t first, int64_t count) override {
        return keep(stored(array).sliced(1, first, count));
    }
    Array joined(Array first, Array second) override {
        return keep(builder_.concatenated(std::array{stored(first), stored(second)}, 1));
    }

private:
    Array keep(Value value) {
        arrays_.push_back(std::move(value));
        return {arrays_.size() - 1};
    }
    Value stored(Array array) {
        builder_.settle(arrays_[array.number]);
        return arrays_[array.number];
    }

    Builder &builder_;
    const CellCall &call_;
    Turn &turn_;
    std::deque<Value> arrays_;
};

} // namespace

Value times_matrix(Builder &builder, const Value &source, const Value &matrix) {
    return matrix_product(builder, source, matrix.transposed({1, 0}));
}

CellResult run_cell(Builder &builder, const CellCall &call) {
    const Layer &layer = call.layer;
    CellSetup setup{layer.cell_sizes(), call.options, {}};
    for (const auto &[role, weights] : call.weights) setup.weights[role] = 0;
    Values parts;
    for (size_t index = 0; index < call.states.size(); ++index)
        for (int64_t first = 0; const int64_t size : layer.declared.states[index].parts)
            parts.push_back(call.states[index].sliced(1, std::exchange(first, first + size), size));
    const size_t count = parts.size();
    const auto in_turn = [&](const Value &sequence) {
        return call.is_reversed ? sequence.reversed(0) : sequence;
    };
    Values sequences;
    for (const Value *sequence : {&call.input, &call.is_valid, &call.attention})
        if (sequence->exists()) sequences.push_back(in_turn(builder.stored(*sequence)));

    CellResult result;
    const Values all = repeated(builder, parts, sequences, [&](Values given) {
        Turn turn{given[count], given.back(), given};
        turn.next.resize(count);
        TurnAlgebra algebra(builder, call, turn);
        layer.cell->forward != nullptr ? StepReader(builder, call, turn).run(setup)
                                       : layer.cell->equations(algebra, setup);
        for (size_t part = 0; part < count && call.is_valid.exists(); ++part)
            turn.next[part] =
                builder.stored(select(builder, given[count + 1].with_type(DataType::boolean),
                                      turn.next[part], turn.states[part]));
        result.outputs_its_state = !turn.output.exists();
        turn.next.push_back(result.outputs_its_state ? Value(turn.next.front()) : turn.output);
        return turn.next;
    });
    result.output = in_turn(all.back());
    for (size_t first = 0; const StateShape &state : layer.declared.states)
        result.states.push_back(builder.concatenated(
            std::span(all).subspan(std::exchange(first, first + state.parts.size()),
                                   state.parts.size()),
            1));
    return result;
}

} // namespace rnnc::graph
