// How a graph runs as a stream, for inputs of given sizes along their other axes.
//
// A chunk is a whole number of *periods*, the fewest steps that all the graph's strides allow. Each
// tensor with a step axis has a fixed number of elements along it in each period, and lags behind
// the whole run's tensor by a fixed delay. Padding at the start makes that delay negative, and a
// window takes it back, so a causal graph's outputs have none. The same nodes are then lowered for
// a chunk as for a whole run, but for the few that have a Rewrite.
#pragma once

#include "graph/lowering.hpp"

namespace rnnc::stream {

using graph::Axes;
using graph::DataType;
using graph::Shape;
using graph::Value;
using graph::Values;

inline constexpr int64_t max_period = int64_t{1} << 16;
inline constexpr const char *export_advice = "export the model with an open step axis, which for a "
                                             "recurrent layer of PyTorch needs dynamo=False";

// Where a tensor's steps lie. After p periods, chunks have given the elements before
// p rate - delay, of the p rate + extra that a whole run has.
struct Timing {
    size_t axis = 0;
    int64_t outer = 1; // a reshape may have merged earlier axes into this one
    int64_t rate = 0;
    int64_t delay = 0;
    int64_t extra = 0;
};

// Where its rows lie, likewise.
struct RowPlace {
    size_t axis = 0;
    int64_t outer = 1; // 0 where it is not known
};

struct Layout {
    Shape shape_for(int64_t periods) const {
        Shape sizes = shape;
        if (timing) sizes[timing->axis] = timing->outer * timing->rate * periods;
        return sizes;
    }

    DataType type = DataType::undefined;
    Shape shape{};
    std::optional<Timing> timing{};
    std::optional<RowPlace> rows{};
};

// What a session keeps of a tensor: the last steps that a window reaches back to, or without a
// timing, one state. Its axes are in the order of its memory, and the steps come first.
struct Memory {
    int64_t past() const { return layout.timing ? (taps - 1) * dilation : 1; }

    Layout layout;
    Axes order{}; // of the tensor's own axes
    int64_t taps = 0;
    int64_t dilation = 0;
    float filler = 0;
    const graph::Node *node = nullptr; // that needs it
};

// A number for each row and step of a chunk, which the session works out from how far each row has
// come. Only the programs for a stream's two ends read them.
struct Gauge {
    enum class Kind {
        taps_within, // how many of a window's taps fall within a tensor: for one tap, a mask
        has_begun,   // one for the chunk: whether it comes after the tensor's first step
    };

    int64_t count_for(int64_t periods) const {
        return kind == Kind::has_begun ? 1 : periods * source.rate / stride;
    }

    Kind kind;
    Timing source;
    int64_t taps = 1;
    int64_t dilation = 1;
    int64_t stride = 1;
};

class Chunk;
// Takes the place of a node's operator.
using Rewrite = std::function<Values(Chunk &, graph::Call &, const graph::Operator &)>;

struct Form {
    // Whether it was found for such an input, whose shape has no steps.
    bool suits(size_t input, const Shape &shape, const graph::PortValue &value) const;
    // Whether a stream's first chunks need programs of their own.
    bool has_ends() const { return settling != 0 || lead != 0; }

    int64_t period = 1; // in steps of the inputs, like the next
    int64_t delay = 0;
    const graph::Node *late_node = nullptr; // that looks ahead, if there is a delay
    int64_t rows = 1;
    bool has_rows = false;
    uint64_t known_ports = 0; // on whose values it depends
    std::vector<graph::PortValue> known_values{};
    int64_t digest = 0; // of those values

    // These count periods. A row starts so long before its first step, if the initial past is more
    // than padding and must be computed.
    int64_t lead = 0;
    int64_t settling = 0;        // until then, a row needs the gauges
    std::vector<int64_t> cuts{}; // where a state begins, and so a chunk must
    int64_t longest_piece = 1;   // a longer chunk is cut, so that its tensors stay in cache

    std::vector<Layout> inputs{};
    std::vector<Layout> outputs{};
    std::vector<Memory> memories{};
    std::vector<Gauge> gauges{};
    std::map<const graph::Node *, Rewrite> rewrites{};
    std::vector<std::function<Value(Chunk &, Value)>> endings{}; // for each output
};

// Thrown where the form depends on an input's values, and they were not given.
struct NeedsInputs : Error {
    explicit NeedsInputs(const std::string &why) : Error(RNN_INVALID_STATE, why) {}
};
// Thrown where the graph runs at no length with inputs of those sizes.
struct RunFails : Error {
    RunFails(const Error &cause, int64_t exported_steps)
        : Error(exported_steps != 0 ? RNN_UNSUPPORTED : cause.status(),
                concat("the model does not run with any number of steps: ", cause.what(),
                       exported_steps != 0
                           ? concat("; it is fixed to ", exported_steps, "; ", export_advice)
                           : "")) {}
};

// Refuses a graph that cannot stream, with the node that prevents it. `inputs` has a shape for each
// port, whatever its steps, and a block where its values are known.
Form find_form(graph::PlanMemory &plan, std::span<const graph::Port> ports,
               std::span<const graph::PortValue> inputs);

} // namespace rnnc::stream
