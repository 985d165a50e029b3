// A session's ports: the tensors that are bound to them, the states that it carries from run to
// run, and the programs for recent shapes. No input is written before it has been read, and
// the states change only once a run has succeeded.
#pragma once

#include "runtime/plan.hpp"
#include "runtime/state_archive.hpp"

namespace rnnc {

class Session;
class Training;
struct Record;

// The type of tensor that holds a port's elements. There is none for u16, and f64 gets f32.
ElementType element_type_of(graph::DataType type);
// Between a tensor and a port's dense elements. The tensor has passed check_suits().
void check_suits(const graph::Port &port, graph::DataType type, const Tensor &tensor);
// Whether a program can read and write its elements where they lie.
bool may_serve_as_block(const Tensor &tensor);
void load(const Tensor &tensor, const graph::PortValue &to);
void store(const graph::PortValue &from, const Tensor &tensor);

void check_declared_shape(const graph::Port &port, std::span<const int64_t> shape);
// Refuses any but RNN_CONTINUE, RNN_NO_RECORD and those.
void check_run_flags(int32_t flags, int32_t further);
// Runs it once, for the pages of its code and its memory.
void rehearse(const GraphExecutor::Bound &program);

class Ports {
public:
    // Those of the plan's graph, or else of its chain.
    static std::unique_ptr<Ports> create(const Plan &plan);
    virtual ~Ports() = default;

    void bind_input(std::string_view name, std::shared_ptr<const Tensor> tensor);
    void bind_output(std::string_view name, std::shared_ptr<const Tensor> tensor);
    bool is_bound(size_t input) const { return bound_inputs_[input] != nullptr; }
    virtual void set_carried(std::string_view input, const Tensor &value);
    virtual void get_carried(std::string_view input, const Tensor &value);
    // With 0, the next run chooses the rows.
    virtual void reset(int64_t /*rows*/) {}
    virtual bool has_rows() const { return false; }
    virtual int64_t rows() const { return 0; }
    // These two take a row that exists.
    virtual void reset_row(int64_t /*row*/) {}
    virtual void transfer(StateArchive & /*archive*/, std::optional<int64_t> /*row*/) {}

    virtual void prepare(Session &session) = 0;
    virtual void run(Session &session, int32_t flags) = 0;
    // These two are for a plan that trains its graph.
    virtual void bind_gradient(int32_t side, std::string_view name,
                               std::shared_ptr<const Tensor> tensor);
    virtual void backward(Training &training, const Record &record, int32_t flags);
    // After a run has succeeded.
    void note_bound_outputs();
    // As of the last of those two. It has no block after prepare().
    graph::PortValue output(std::string_view name) const;
    virtual const graph::PortValue &result(size_t index) const = 0;

    // Null unless the graph is a stream, and its inputs are known.
    virtual const stream::Form *form() const { return nullptr; }
    virtual GraphExecutor *executor() const { return nullptr; }
    virtual int64_t bytes() const = 0;

protected:
    explicit Ports(const Plan &plan);

    const Tensor &bound_input(size_t index) const;
    // The index of the pair. Refuses an input that is not carried.
    size_t carried_named(std::string_view input) const;
    // Refuses a bound output that overlaps an earlier one, or an input other than itself.
    void check_apart(size_t output) const;

    const Plan &plan_;
    const graph::PortModel &model_;
    const std::vector<graph::Port> &input_ports_;
    std::vector<std::shared_ptr<const Tensor>> bound_inputs_;
    std::vector<std::shared_ptr<const Tensor>> bound_outputs_;
    std::vector<bool> was_bound_; // each output, in the last run
    enum class Results { none, shapes, computed } results_ = Results::none;
};

} // namespace rnnc
