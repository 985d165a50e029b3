#include "graph/differentiating.hpp"

#include "expr/derivative.hpp"
#include "graph/gradient_blocks.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace rnnc::graph {
namespace {

using Operands = std::span<const Expr>;

Expr where_equal(Expr left, Expr right, Expr then, Expr otherwise) {
    return if_at_most(left, right, if_at_most(right, left, then, otherwise), otherwise);
}

class Deriver {
public:
    Deriver(Builder &builder, bool recomputes)
        : gradients(builder), builder_(builder), recomputes_(recomputes) {}

    void want(const Block &block) { changing_.insert(&block); }

    void run(const std::vector<Instruction> &forward) {
        for (const Instruction &instruction : forward) follow(instruction);
        undo(forward);
    }

    GradientBlocks gradients;

private:
    // Whether it changes with anything whose gradient is wanted.
    bool changes(const View &view) const { return changing_.contains(view.block.get()); }

    void follow(const Instruction &instruction) {
        if (const auto *loop = std::get_if<Loop>(&instruction.work)) {
            for (size_t known = SIZE_MAX;
                 std::exchange(known, changing_.size()) != changing_.size();)
                for (const Instruction &each : loop->body) follow(each);
            return;
        }
        bool reads_changing = false;
        instruction.for_each_view([&](const View &view, bool is_written) {
            reads_changing = reads_changing || (!is_written && changes(view));
            if (is_written && reads_changing && !view.block->holds_integers) want(*view.block);
        });
    }

    void undo(const std::vector<Instruction> &list) {
        for (const Instruction &instruction : std::views::reverse(list)) {
            bool matters = false;
            instruction.for_each_view(
                [&](const View &view, bool is_written) { matters |= is_written && changes(view); });
            if (!matters) continue;
            builder_.node = instruction.node;
            std::visit([&](const auto &work) { derive(work, instruction); }, instruction.work);
        }
    }

    Value formula(const ValueRefs &values, const Formula &function) {
        return builder_.combine(DataType::f32, values, function);
    }

    void derive(const Stage &stage, const Instruction &instruction) {
        const Shape &shape = instruction.shape;
        const Value y = value_at(stage.output, shape);
        const Value dy = gradients.of(y);
        if (!dy.exists()) return;
        if (const std::optional<Product> &product = stage.product) {
            const Value source =
                value_at(product->source, shape, product->depth, product->source_steps);
            const Value weights =
                value_at(product->weights, shape, product->depth, product->weight_steps);
            const Value spread = value_at(dy.view(), shape, product->depth);
            if (changes(product->source)) gradients.add({source, spread, weights});
            if (changes(product->weights)) gradients.add({weights, source, spread});
            return;
        }
        Values known;
        for (const View &input : stage.inputs) known.push_back(value_at(input, shape));
        known.push_back(y);
        known.push_back(dy);
        // Reading the result saves computing it again, where the stage has a pointer to spare.
        const bool reads_result = stage.inputs.size() < Stage::max_distinct_views;
        for (int input = 0; input < std::ssize(stage.inputs); ++input)
            if (changes(stage.inputs[input]))
                if (std::optional<Graph> graph = derivative_of(stage.graph, input, reads_result))
                    gradients.add({known[input], applied(builder_, std::move(*graph), known)});
    }

    void derive(const Map &map, const Instruction &instruction) {
        using enum Map::Function;
        const Value y = value_at(map.output, instruction.shape);
        const Value dy = gradients.of(y);
        if (!dy.exists()) return;
        const Value a = value_at(map.first, instruction.shape);
        const Value b = value_at(map.second, instruction.shape);
        if (changes(map.first)) gradients.add({a, through_first(map.function, a, b, dy)});
        if (changes(map.second) && map.function == power)
            gradients.add({b, formula({dy, y, builder_.map(logarithm, a)}, [](Operands x) {
                               return where_equal(x[1], 0, 0, x[0] * x[1] * x[2]);
                           })});
        if (changes(map.second) && map.function == truncated_remainder)
            gradients.add({b, formula({dy, y, a, b}, [](Operands x) {
                               return x[0] * rounded((x[1] - x[2]) / x[3]);
                           })});
    }

    Value through_first(Map::Function function, const Value &a, const Value &b, const Value &dy) {
        using enum Map::Function;
        switch (function) {
        case logarithm: return arithmetic(builder_, divide, dy, a);
        case sine: return arithmetic(builder_, multiply, dy, builder_.map(cosine, a));
        case cosine:
            return formula({dy, builder_.map(sine, a)}, [](Operands x) { return 0 - x[0] * x[1]; });
        case power:
            return formula(
                {dy, b, builder_.map(power, a, arithmetic(builder_, subtract, b, scalar(1)))},
                [](Operands x) { return where_equal(x[1], 0, 0, x[0] * x[1] * x[2]); });
        default: return dy; // as in PyTorch, a cast to a narrower type passes it on
        }
    }

    void derive(const Reduce &reduce, const Instruction &instruction) {
        using enum Reduce::Kind;
        const Shape &shape = instruction.shape;
        const size_t last = shape.size();
        const Value x = value_at(reduce.input, shape, {reduce.length}, {reduce.step});
        const bool runs = reduce.kind == running_sum;
        const Value y = value_at(reduce.output, shape, {runs ? reduce.length : 1}, {1});
        const Value dy = gradients.of(y);
        if (!dy.exists() || reduce.length == 0 || !changes(reduce.input)) return;
        if (reduce.kind == sum) return gradients.add({x, dy.broadcast_to(x.shape)});
        if (runs)
            return gradients.add(
                {x, builder_.reduce(running_sum, dy.reversed(last)).reversed(last)});
        gradients.add({x, through_fold(reduce.kind == product, x, y, dy,
                                       [&](Reduce::Kind kind, const Value &terms) {
                                           return reduced(builder_, kind, terms, {last});
                                       })});
    }

    // Where y is the product of some x, or else their extreme. `fold` takes the sum or the product
    // of the same groups.
    Value through_fold(bool is_product, const Value &x, const Value &y, const Value &dy,
                       const std::function<Value(Reduce::Kind, const Value &)> &fold) {
        const Value equal_count =
            fold(Reduce::Kind::sum, formula({x, is_product ? scalar(0) : y}, [](Operands each) {
                     return where_equal(each[0], each[1], 1, 0);
                 }));
        // Equal extremes share it, as in PyTorch's amax.
        if (!is_product)
            return formula({x, y, dy, equal_count}, [](Operands each) {
                return where_equal(each[0], each[1], each[2] / each[3], 0);
            });
        const Value others =
            fold(Reduce::Kind::product,
                 formula({x}, [](Operands each) { return where_equal(each[0], 0, 1, each[0]); }));
        return formula({x, dy, others, equal_count}, [](Operands each) {
            const Expr whole = each[1] * each[2];
            return where_equal(each[0], 0, where_equal(each[3], 1, whole, 0),
                               where_equal(each[3], 0, whole / each[0], 0));
        });
    }

    void derive(const Indexed &indexed, const Instruction &instruction) {
        using enum Indexed::Kind;
        const Value near = value_at(indexed.near, instruction.shape);
        const Value far = value_at(indexed.far, instruction.shape);
        const Value offsets = value_at(indexed.offsets, instruction.shape);
        if (indexed.kind == gather) {
            if (const Value dy = gradients.of(near); dy.exists())
                gradients.add({far, dy, {}, offsets});
            return;
        }
        const auto far_in = [&](const Value &whole) {
            Value twin = far;
            twin.operands.front().block = whole.view().block;
            return twin;
        };
        const auto gathered = [&](const Value &from) {
            return builder_.copied(builder_.gathered_at(from, offsets), {});
        };
        const Value dy = far_in(gradients.whole(indexed.far.block));
        if (indexed.kind == scatter || indexed.kind == scatter_add) {
            if (changes(indexed.near)) gradients.add({near, gathered(dy)});
            if (indexed.kind == scatter)
                builder_.scatter(scatter, scalar(0).broadcast_to(far.shape), dy, offsets);
            return;
        }
        // The other kinds start from a neutral value, so only the updates have a gradient.
        const auto fold = [&](Reduce::Kind kind, const Value &terms) {
            const bool adds = kind == Reduce::Kind::sum;
            const Value groups = far_in(builder_.writable(
                scalar(adds ? 0 : 1).broadcast_to({indexed.far.block->count}), false));
            builder_.scatter(adds ? scatter_add : scatter_multiply, terms, groups, offsets);
            return gathered(groups);
        };
        gradients.add({near, through_fold(indexed.kind == scatter_multiply, near, gathered(far),
                                          gathered(dy), fold)});
    }

    void derive(const Loop &loop, const Instruction &instruction) {
        const std::vector<Instruction> again =
            recomputes_ ? computed_again(instruction) : std::vector<Instruction>();
        gradients.open_loop(instruction);
        undo(recomputes_ ? again : loop.body);
        builder_.node = instruction.node;
        gradients.close_loop();
    }

    // Emits the loop once more, from the states that it has left. Returns its body as it then reads
    // and writes.
    std::vector<Instruction> computed_again(Instruction whole) {
        const int64_t turns = whole.shape.front();
        std::unordered_map<const Block *, std::shared_ptr<Block>> copies;
        whole.for_each_view([&](View &view, bool is_written) {
            const Block &block = *view.block;
            if (is_written && !holds_state(block, turns) && !copies.contains(&block)) {
                const auto copy = copies[&block] = std::make_shared<Block>(
                    block.holds_integers ? DataType::s64 : DataType::f32, block.count);
                copy->turn_size = block.turn_size;
                gradients.alias(*copy, view.block);
                if (changes(view)) want(*copy);
                copies_.push_back(copy);
            }
            if (copies.contains(&block)) view.block = copies[&block];
        });
        std::vector<Instruction> &body = std::get<Loop>(whole.work).body;
        const std::vector<Instruction> all = body;
        std::erase_if(body, [&](Instruction &each) {
            return holds_state(*each.views().back().first->block, turns);
        });
        if (!body.empty()) builder_.emit(std::move(whole));
        return all;
    }

    static void derive(const auto & /*work*/, const Instruction & /*instruction*/) {
        fail(RNN_INTERNAL_ERROR, "a program for training has an instruction without a derivative");
    }

    Builder &builder_;
    bool recomputes_;
    std::unordered_set<const Block *> changing_;
    std::vector<std::shared_ptr<Block>> copies_; // so that no other block takes their addresses
};

Value value_of(const PortValue &port) {
    Value value(port.type, port.shape, port.block);
    value.operands.front().offset = port.offset;
    return value;
}

// Forward keeps what backward reads.
void keep_for(const FixedProgram &backward, FixedProgram &forward) {
    std::vector<bool> is_kept(forward.written_blocks);
    for (const Instruction &instruction : backward.instructions) {
        instruction.for_each_view([&](const View &view, bool) {
            const int64_t number = view.block->number;
            if (number < 0 || number >= forward.written_blocks || is_kept[number]) return;
            is_kept[number] = true;
            forward.outputs.push_back({DataType::f32, {}, view.block});
        });
    }
}

FixedProgram derive_backward(Passes &passes, Builder &builder, std::span<const PortValue> inputs,
                             const Trained &trained, const Wishes &wishes) {
    std::vector<std::shared_ptr<Block>> wanted;
    for (size_t index = 0; index < inputs.size(); ++index)
        if (wishes.inputs[index]) wanted.push_back(inputs[index].block);
    wanted.insert(wanted.end(), trained.weights.begin(), trained.weights.end());

    Deriver deriver(builder, trained.recomputes);
    for (const std::shared_ptr<Block> &block : wanted) deriver.want(*block);
    passes.seeds.resize(passes.forward.outputs.size());
    for (size_t index = 0; index < passes.seeds.size(); ++index) {
        if (!wishes.outputs[index]) continue;
        const Value output = value_of(passes.forward.outputs[index]);
        passes.seeds[index] = std::make_shared<Block>(DataType::f32, output.count());
        if (output.count() != 0 && !output.is_constant())
            deriver.gradients.add({output.with_type(DataType::f32),
                                   {DataType::f32, output.shape, passes.seeds[index]}});
    }
    deriver.run(passes.forward.instructions);
    Values results;
    for (const std::shared_ptr<Block> &block : wanted)
        results.push_back(block->count != 0 ? deriver.gradients.whole(block) : float_constant({}));
    builder.node = nullptr;
    deriver.gradients.finish();
    return finished(builder, results);
}

} // namespace

Passes passes_of(FixedProgram forward, Builder &builder, std::span<const PortValue> inputs,
                 const Trained &trained, const Wishes *wishes) {
    Passes passes{std::move(forward)};
    const PlanChoices choices = builder.choices;
#ifdef RNN_WITHOUT_TRAINING
    wishes = nullptr; // so that the link drops all the rules
#endif
    if (wishes != nullptr) {
        builder.instructions.clear();
        builder.choices.differentiates = false;
        FixedProgram &backward =
            passes.backward.emplace(derive_backward(passes, builder, inputs, trained, *wishes));
        arrange(backward, choices);
        keep_for(backward, passes.forward);
    }
    arrange(passes.forward, choices);
    return passes;
}

} // namespace rnnc::graph
