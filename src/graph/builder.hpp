// The few things in which every operator is written. Each takes Values and returns one, and emits
// instructions where it must. An instruction that reads only constants is run at once in place of
// being emitted, so no operator needs a second reading for constant folding. Nor does one to become
// a layer of a chain: chain/tracer.hpp overrides those that are virtual.
#pragma once

#include "expr/activation.hpp"
#include "graph/value.hpp"

#include <map>

namespace rnnc::graph {

inline constexpr int64_t max_instructions = int64_t{1} << 20;
inline constexpr int64_t max_folded_bytes = int64_t{1} << 30;
inline constexpr int64_t max_folded_operations = int64_t{1} << 30;

// Thrown where a shape or a branch depends on the values of these inputs. The graph is then lowered
// again, with them as constants.
struct NeedsValues {
    uint64_t ports;
};

Value integer_constant(const Shape &values);
Value float_constant(const std::vector<float> &values);
Value scalar(double value, DataType type = DataType::f32);
// A negative size of padding cuts.
Shape padded_shape(Shape shape, const Shape &before, const Shape &after);

// As in Python: each may count from the end, or lie past it.
struct Bounds {
    int64_t start;
    int64_t end;
    int64_t step;

    bool operator==(const Bounds &) const = default;
};

// What a plan's options and its engine mean for its graph.
struct PlanChoices {
    // The shortest run of a product's depth that may be taken in a narrow type, or 0 in f32.
    int64_t least_narrow_run = 0;
    bool has_fast_activations = false;
    // A product gives the same bits when its source and its weights change places.
    bool products_commute = false;
    // A Scan is lowered for one turn, so that what needs no state can leave its loop.
    bool finds_loops = false;
    // The engine runs a Loop, and stages that have been merged. Otherwise loops are written out.
    bool runs_loops = false;
    bool merges_all_stages = false; // and not only those of loops
    // A backward program will read what this one writes, so nothing is overwritten.
    bool differentiates = false;
};

class Builder {
public:
    virtual ~Builder() = default;

    // ---- Memory ----

    // It is a constant if all that will be written to it is. An empty order is that of the shape.
    Value allocate(DataType type, const Shape &shape, const Axes &order, bool is_constant);
    // A constant of so many integers: 0, 1, 2 and so on, each `repeats` times.
    Value counting(int64_t count, int64_t repeats = 1);
    // The target is a part of what allocate() gave. The value is broadcast to it.
    virtual void store(const Value &value, const Value &target);
    // No longer pending.
    Value stored(const Value &value);
    void settle(Value &value); // the same in place
    Value copied(const Value &value, const Axes &order);
    Value dense(const Value &value);
    // One that may be written: the value itself, if nothing else can still read it.
    Value writable(Value value, bool stays_constant);

    // ---- Layout ----

    Value reshaped(const Value &value, const Shape &shape);
    virtual Value sliced(const Value &value, size_t axis, Bounds bounds);
    Value concatenated(std::span<const Value> parts, size_t axis);
    // With a size for before and after each axis. A negative one cuts.
    Value padded(Value value, const Shape &before, const Shape &after, const Value &filler,
                 const Axes &order = {});
    // The slices of `data` along the axis, at these indices.
    virtual Value gathered(const Value &data, size_t axis, const Value &indices);
    // `far` is a view of the result's shape, and `offsets` says how much further each element lies.
    Value gathered_at(const Value &far, const Value &offsets);
    void scatter(Indexed::Kind kind, const Value &updates, const Value &far, const Value &offsets);
    // Checks the indices, and returns how far they lie along the axis of `data`, which is not
    // pending.
    Value offsets_along(const Value &data, size_t axis, const Value &indices);

    // ---- Arithmetic ---- All of these broadcast.

    // Of values that are held as f32.
    virtual Value combine(DataType type, const ValueRefs &values, const Formula &formula);
    // Of integers as they are held, which for the narrow ones is only after a cast to s64.
    virtual Value map(Map::Function function, const Value &first, const Value &second);
    Value map(Map::Function function, const Value &only) { return map(function, only, {}); }
    // The sum of left x right over their last `depth_rank` axes.
    virtual Value contract(Value left, Value right, size_t depth_rank);
    // Over the last axis. The kinds that write a row keep that axis, with `kept` elements.
    virtual Value reduce(Reduce::Kind kind, const Value &value, int64_t kept);
    Value reduce(Reduce::Kind kind, const Value &value) { return reduce(kind, value, 1); }
    // A running sum that goes on from `totals`, which are s64 with one element along that axis.
    // Returns it, and the totals after it.
    std::pair<Value, Value> continued_sum(const Value &value, const Value &totals);
    virtual Value activated(const Value &value, const Activation &activation);
    virtual Value softmax(const Value &value, const Axes &axes, bool takes_logarithm);
    Value cast(const Value &value, DataType type);
    // Of numbers that are whole and under 2^24. A cast back to f32 then costs nothing.
    Value whole_numbers_as_s32(const Value &numbers);

    // ---- What must be known now ----

    // A dense constant.
    Value known(const Value &value);
    Shape known_integers(const Value &value);
    std::vector<float> known_numbers(const Value &value);

    virtual void emit(Instruction &&instruction);

    int64_t folded_bytes() const { return folded_bytes_; }

    std::vector<Instruction> instructions;
    int64_t written_blocks = 0;
    const Node *node = nullptr; // at hand
    int64_t turns = 0;          // of the loop whose body is being written, if any
    int64_t most_folded_bytes = max_folded_bytes;
    PlanChoices choices;

private:
    Value held_as(const Value &value, DataType type);
    Value folded_number(DataType type, const Shape &shape, const ValueRefs &values,
                        const Formula &formula);
    void store_pending(Value value, const Value &target);
    void make_room_in_stage(Value &value, const Axes &order);
    void lay_inputs_along_units(Value &value, const Axes &order);
    void prepare_product(Value &value, Depth &depth, const Axes &order, size_t unit_axis);
    void relay(View &operand, const Shape &shape, const Shape &depth, Shape &depth_steps,
               const Axes &order);
    void emit_stage(Value &value, Depth &depth, const Value &target, const Axes &order,
                    bool has_units);
    void emit_map(Map::Function function, const Value &first, const Value &second,
                  const Value &target);
    void emit_indexed(Indexed indexed, Shape shape, const Axes &order);

    // Blocks of integers, and those of f32 that hold the same in the same places.
    std::map<std::shared_ptr<Block>, std::shared_ptr<Block>> twins_;
    int64_t folded_bytes_ = 0;
    int64_t folded_operations_ = 0;
};

// Takes the builder's instructions, as far as these outputs need them.
FixedProgram finished(Builder &builder, std::span<const Value> outputs);

} // namespace rnnc::graph
