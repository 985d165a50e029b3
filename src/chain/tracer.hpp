// A Builder that makes layers. It knows which unit of which layer each element of a block is, and
// operators that only move data work on such blocks as on any. A model is one chain, so a node may
// compute only from the *tip*: all of the last layer's output, in its own order, for each step and
// row alone. Whatever else would need an instruction is refused.
#pragma once

#include "chain/formula.hpp"
#include "chain/probe.hpp"
#include "graph/draft.hpp"

namespace rnnc::chain {

using graph::LayerDraft, graph::refuse, graph::Values;

enum class Moment : uint8_t { every_step, first_step, last_step, final_state };

struct Origin {
    enum class Kind {
        layer,   // or the graph's input
        formula, // of a layer's output, and no layer yet
        final_cell,
        given_state, // these two are other inputs of the graph
        lengths,
    };

    Kind kind;
    int64_t width = 0;
    std::optional<Direction> direction{}; // where a recurrent layer's output is as it left it
    int32_t layer_origin = 0;             // of a formula
    Formula formula = Formula::variable();
};

struct Element {
    int32_t origin = -1;
    int32_t unit = 0;
    Moment moment = Moment::every_step;
};

// Where a tensor has the steps or the rows. Both may share an axis.
struct Place {
    size_t axis;
    int64_t step; // from one to the next, along that axis

    bool operator==(const Place &) const = default;
};
using Places = std::array<std::optional<Place>, 2>;

// What a tensor holds for one step of one row.
struct Trace {
    std::vector<Element> elements;
    Places places;
};

// A tensor that holds a formula of the tip, for each step or for one.
struct Row {
    Formula formula;
    Moment moment;
    int64_t width; // 1 for a statistic
    Places places;
};

// Counts the elements that are followed, so that a small file cannot ask for much.
class Budget {
public:
    explicit Budget(int64_t elements) : left_(elements) {}

    void spend(int64_t elements) {
        left_ -= elements;
        if (left_ < 0) refuse("it takes too long to follow");
    }

private:
    int64_t left_;
};

class Tracer final : public graph::Builder {
public:
    Tracer(const Probe &probe, Budget &budget, bool takes_tokens)
        : probe(probe), tip_is_tokens(takes_tokens), budget_(budget) {}

    // ---- What the elements are; tracer.cpp ----

    // A new tensor, with an element for each unit of the origin.
    Value trace(Origin origin, const Shape &shape, const Places &places,
                Moment moment = Moment::every_step);
    // The same for the input, or for a layer that has just been drafted or changed.
    Value advance(const Shape &shape, const Places &places, Moment moment,
                  std::optional<Direction> direction = {});
    // The tip's elements again.
    Value tip_at(const Shape &shape, const Places &places, Moment moment);

    Trace trace_of(const Value &value);
    Row row_of(const Trace &trace) const;
    // Refuses all but the tip itself.
    Row tip_in(const Trace &trace) const;
    // Whether it is such an input of the graph, and can be had before any layer has run.
    bool is_given(const Value &value, Origin::Kind kind);
    const Origin &origin_of(const Element &element) const { return origins_[element.origin]; }
    bool is_tip(const Element &element) const { return element.origin == tip_; }
    int64_t width() const { return origins_[tip_].width; }
    // To a shape that was worked out at the exported sizes.
    Value reshaped_as_exported(const Value &value, const Shape &exported);

    void store(const Value &value, const Value &target) override;
    Value sliced(const Value &value, size_t axis, graph::Bounds bounds) override;
    void emit(graph::Instruction &&instruction) override;

    // ---- What becomes a layer; layers.cpp ----

    void add_layer(LayerDraft layer);

    Value gathered(const Value &data, size_t axis, const Value &indices) override;
    Value combine(graph::DataType type, const graph::ValueRefs &given,
                  const graph::Formula &formula) override;
    Value map(graph::Map::Function function, const Value &first, const Value &second) override;
    Value contract(Value left, Value right, size_t depth_rank) override;
    Value reduce(graph::Reduce::Kind kind, const Value &value, int64_t kept) override;
    Value activated(const Value &value, const Activation &activation) override;
    Value softmax(const Value &value, const graph::Axes &axes, bool takes_logarithm) override;

    const Probe probe;
    std::vector<LayerDraft> layers;
    bool tip_is_tokens;
    std::optional<bool> uses_lengths;
    Places token_places; // in the indices of the embedding
    // Numbers that must not depend on the probe, such as the bounds of a slice of the features.
    // Only those of nodes that are not static are noted.
    std::vector<double> witnesses;
    bool notes_witnesses = false;

private:
    struct Table {
        std::array<int64_t, 2> strides{}; // along the free axes; 0 for one that it lacks
        std::vector<Element> elements;
        bool follows_layers = false; // it holds their results, or was copied from a block that does
    };

    Value traced(int32_t origin, const Shape &shape, const Places &places, Moment moment);
    Places places_in(const Value &value, const Table &table) const;
    Table &table_for(const Value &target, const Places &places);
    template <class Visit>
    void for_each_element(const Value &value, const Table &table, Visit visit);
    Moment common_moment(std::span<const Element> row) const;
    void witness(std::initializer_list<int64_t> numbers);

    // The formulas of some operands, and where their result lies.
    struct Operands;
    Operands operands_of(const Values &values);
    Formula constant_in(const Value &constant, const Shape &shape);
    bool is_at_most(const Formula &left, const Formula &right) const;
    Formula evaluated(const Graph &graph, int node, const Operands &operands);
    Value apply(Formula formula, const Operands &operands);
    std::optional<Value> sum_of_directions(const Value &left, const Value &right);
    void witness_pairs(graph::Map::Function function, const Value &first, const Value &second);
    Value logarithm(const Value &value);
    Row row_of_numbers(const Value &value);
    bool ends_linearly() const;
    void add_activation(const Activation &activation);
    void add_affine(const Formula::Affine &affine);

    Budget &budget_;
    std::vector<Origin> origins_;
    int32_t tip_ = -1;
    std::map<std::shared_ptr<graph::Block>, Table> tables_;
};

} // namespace rnnc::chain
