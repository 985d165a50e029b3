// Turns a model's graph into a FixedProgram, for inputs of given shapes. It goes through the nodes
// in order, through the branches that are taken, and through the bodies of loops (loops.hpp).
#pragma once

#include "graph/differentiating.hpp"
#include "graph/operators.hpp"

#include <map>

namespace rnnc::graph {

inline constexpr int64_t max_lowered_nodes = int64_t{1} << 20;

// Refuses an operator or an attribute that is not known.
const Operator &operator_of(const Node &node);
Node node_from_text(std::string_view operator_name, std::string_view inputs,
                    std::string_view outputs, std::string_view attributes);

// A graph's nodes in an order in which they can run, with numbers in place of the names of tensors.
// Nodes on which no output depends are left out.
struct ResolvedGraph {
    static constexpr int left_out = -1;

    struct Step {
        const Node *node;
        const Operator *op;
        std::vector<int> inputs{};
        std::vector<int> outputs{};
        std::vector<ResolvedGraph> graphs{}; // in the order of its attributes
    };

    const Network *network;
    std::vector<int> inputs{};
    std::vector<int> initializers{};
    std::vector<Step> steps{};
    std::vector<int> outputs{};
};

// Refuses a node that lacks it.
const ResolvedGraph &graph_named(const Node &node, std::span<const ResolvedGraph> graphs,
                                 std::string_view name);

// The ports from the 64th on share a bit.
inline uint64_t bit_of_port(size_t index) { return uint64_t{1} << std::min<size_t>(index, 63); }

struct ResolvedModel {
    struct Readers {
        int all = 0;
        int of_elements = 0;
        bool are_nested = false; // some lie in a body, which may run any number of times
    };

    // Checks each operator, and refuses a name that nothing defines and a cycle.
    explicit ResolvedModel(const Network &network);

    std::vector<Readers> readers; // for each tensor of all the graphs
    ResolvedGraph graph;
};

// What the lowerings of one plan share. It serves one at a time.
struct PlanMemory {
    std::shared_ptr<const PortModel> model;
    std::function<std::shared_ptr<const Executable>(const Model &)> compile{};
    // Where the model is a chain.
    std::shared_ptr<const Executable> chain{};
    Structure structure{};
    PlanChoices choices{};
    Trained trained{};

    ResolvedModel resolved{model->network};
    // For each tensor that follows from constants alone, once it has been met. Its node is not
    // lowered again, and it keeps its blocks, and with them its packed form.
    std::vector<std::unique_ptr<const Value>> statics{resolved.readers.size()};
    size_t last_instruction_count = 0; // which the next program is likely to have too
    std::map<const Node *, Values> prepared{};
    std::map<const Node *, std::shared_ptr<const Executable>> layers{};
};

// Each input has a block with an address. The program reads the values there, as do the branches
// and shapes that depend on them.
Passes lower(PlanMemory &plan, std::span<const PortValue> inputs, const Wishes *wishes);

class Lowering {
public:
    Lowering(PlanMemory &plan, Builder &builder);
    virtual ~Lowering() = default;

    Passes run(std::span<const PortValue> inputs, uint64_t known_ports, const Wishes *wishes);
    FixedProgram run(std::span<const PortValue> inputs, uint64_t known_ports) {
        return run(inputs, known_ports, nullptr).forward;
    }

    // For the operators that have graphs.
    Values run_graph(const ResolvedGraph &graph, Values inputs);

    int64_t opset_of(const Node &node) const {
        return node.opset != 0 ? node.opset : plan.model->opset;
    }

    PlanMemory &plan;
    Builder &builder;
    bool needs_only_shapes = false; // its program will not run
    // Of a chain: the one call of its layers, to which each recurrent node adds its states.
    std::optional<Layers> chain_call;
    Value chain_tokens; // the indices of its embedding

private:
    virtual Values apply(const Operator &op, Call &call) { return op.lower(call); }
    virtual void finish(Values & /*outputs*/) {}
    void run_step(const ResolvedGraph::Step &step);
    bool is_static(int tensor) const;
    void define(int tensor, Value &&value);
    Values take(std::span<const int> tensors);

    std::vector<std::optional<Value>> tensors_;
    std::vector<int> readers_left_;
    int64_t nodes_lowered_ = 0;
};

Value value_of(const Constant &constant);
// Puts the call of a chain's layers among its instructions, and its result among the outputs.
void link_chain(Lowering &lowering, const Value &sequence, Values &outputs);

} // namespace rnnc::graph
