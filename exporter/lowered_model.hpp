// A model, lowered for the one size of call that the exported code takes. A chain of layers becomes
// a graph's program too, of a single call, so that all that follows knows only one form.
#pragma once

#include "exporter/exporter.hpp"
#include "runtime/backend.hpp"
#include "stream/chunk.hpp"

#include <deque>

namespace rnnc::exporter {

// What an engine would have compiled. Here the layers are only kept, to be printed.
class KeptChain final : public Executable {
public:
    KeptChain(Model layers, bool has_int8_weights, bool fast_activations);

    std::unique_ptr<Executor> create_executor() const override { return nullptr; }
    TrainedWeights *trained_weights() override { return nullptr; }
    Isa isa() const override { return Isa::portable; }
    Precision precision_of(int64_t /*layer*/) const override { return Precision::f32; }
    int threads() const override { return 1; }
    int64_t bytes() const override { return 0; }
    std::string describe(const Structure & /*structure*/) const override { return ""; }
    const char *kernel_name() const override { return "c99"; }

    Model model;
    Program program;
    bool has_int8_weights;
    // These two are for a chain that takes sequences, which a graph's call cannot express.
    bool refuses_negative_tokens = false;
    graph::View attention;
};

struct LoweredInput {
    enum class Role { argument, constant, carried };

    std::string name;
    graph::DataType type;
    graph::Shape shape; // in one call
    Role role = Role::argument;
    std::shared_ptr<graph::Block> values{}; // of a constant, or a state's start unless that is 0
    std::optional<stream::Layout> steps{};  // if it has a step axis
    std::byte *address = nullptr;           // by which the programs' blocks are known to be it
};

struct LoweredOutput {
    std::string name;
    graph::DataType type;
    graph::Shape shape;
    std::vector<size_t> carried_to{}; // inputs; it is then no argument
    std::optional<stream::Layout> steps{};
};

// A stream's chunk runs in equal pieces.
struct Piece {
    graph::FixedProgram program;
    int64_t periods = 0;
};

class LoweredModel {
public:
    LoweredModel(const Model &model, const Request &request);

    // Whether a stream has more to give once its input has ended.
    bool needs_flush() const;

    bool has_int8_weights;
    std::vector<LoweredInput> inputs;
    std::vector<LoweredOutput> outputs;
    Piece steady; // of a model that is no stream, the whole call

    // The rest is for a stream.
    std::optional<stream::Form> form;
    int64_t periods = 0;       // in a chunk
    std::optional<Piece> edge; // for its start and its end, if those differ
    std::vector<graph::Ring> memories;
    std::vector<std::byte *> gauges;

private:
    std::byte *new_address() { return &marks_.emplace_back(); }
    graph::PortValue value_for(const LoweredInput &input, const graph::Shape &shape) const;
    graph::View add_argument(const std::string &name, graph::DataType type,
                             const graph::Shape &shape);

    void lower_sequences(const std::shared_ptr<KeptChain> &chain, const Sequences &sequences);
    void carry_states(const KeptChain &chain, graph::Layers &call);
    void take_inputs(const graph::PortModel &ports, std::span<const GivenInput> given);
    void lower_whole();
    void require_constants(uint64_t ports) const;
    void lower_stream(int64_t max_delay);
    Piece lower_piece(const stream::Form &found, int64_t piece_periods, bool is_at_an_end);
    void take_outputs(const graph::PortModel &ports);

    std::unique_ptr<graph::PlanMemory> plan_; // it owns the nodes that instructions name
    std::deque<std::byte> marks_;             // nothing runs, so an address need only be distinct
};

} // namespace rnnc::exporter
