// What the traced elements of tensors stand for. A model is one chain of layers, so a node may
// compute only from the *tip*: all of the last layer's output, in its own order. Whatever reaches
// further back, or takes a part, is refused here.
#pragma once

#include "formats/onnx/draft.hpp"
#include "formats/onnx/symbolic.hpp"

namespace rnnc::onnx {

struct Origin {
    enum class Kind {
        layer,   // or the graph's input
        formula, // of a layer's output, and no layer yet
        final_cell,
        given_state, // these two are other inputs of the graph
        lengths,
    };

    Kind kind;
    int64_t width;
    std::optional<Direction> direction{}; // where a recurrent layer's output is as it left it
    int32_t layer_origin = 0;             // of a formula
    Formula formula = Formula::variable();
};

// A tensor that is known to hold a formula of the tip, for each step or for one.
struct Row {
    Formula formula;
    Moment moment;
    int64_t width; // 1 for a statistic
};

class Chain {
public:
    explicit Chain(Budget &budget) : drafts(budget), budget_(budget) {}

    // `axes` hold one element for each unit of the origin.
    Symbolic trace(Origin origin, Axes axes, Moment moment = Moment::every_step);
    // The same for the input, or for a layer that has just been drafted or changed.
    Symbolic advance(Axes axes, Moment moment, std::optional<Direction> direction = {});
    // A layer's output if the formula is complete, and else the formula.
    Symbolic apply(Formula formula, Axes axes, Moment moment);
    // The tip's elements again, in other axes.
    Symbolic tip_at(Axes axes, Moment moment);

    Row row_of(const Symbolic &tensor) const;
    // Refuses all but the tip itself.
    Moment moment_of_tip(const Symbolic &tensor) const;
    // The sum of a bidirectional tip's halves, if that is what these are.
    std::optional<Symbolic> add_directions(const Symbolic &left, const Symbolic &right);

    const Origin &origin_of(const Element &element) const { return origins_[element.origin]; }
    bool is_all(const Symbolic &tensor, Origin::Kind kind) const;
    bool is_tip(const Element &element) const { return element.origin == tip_; }
    // Also where the file fixes them at 1.
    bool holds_steps(const Axis &axis) const;
    int64_t width() const { return origins_[tip_].width; }

    Drafts drafts;
    bool tip_is_tokens = false;
    // Known from the first recurrent node on. An axis fixed at 1 has no symbol.
    struct Layout {
        Axis steps;
        Axis batch;
        // The file takes one step and its states, so a longer call stands for several of its own.
        bool is_one_frame;
    };
    std::optional<Layout> layout;
    std::optional<bool> uses_lengths;
    std::vector<std::string> recurrent_outputs; // as in graph::ChainLinks

private:
    Symbolic traced(int32_t origin, Axes axes, Moment moment);
    Moment common_moment(std::span<const Element> row) const;

    Budget &budget_;
    std::vector<Origin> origins_;
    int32_t tip_ = -1;
};

} // namespace rnnc::onnx
