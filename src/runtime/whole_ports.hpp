// The ports of a graph without a step axis, each run of which is whole.
#pragma once

#include "runtime/graph_ports.hpp"
#include "runtime/recent_programs.hpp"

namespace rnnc {

class WholePorts : public GraphPorts {
public:
    explicit WholePorts(const Plan &plan);

    void prepare(Session &session) override;
    void run(Session &session, int32_t flags) override;
    int64_t bytes() const override;
    const graph::PortValue &result(size_t index) const override {
        return programs_.current().program.outputs[index];
    }

protected:
    // A large input is copied only once it is known that the program cannot do without.
    virtual bool is_put_off(size_t index) const;
    // Makes one for the inputs the current one.
    virtual void find_program();
    // The outputs have been written, and no state has changed yet.
    virtual void after_run() {}

    RecentPrograms programs_;
    std::vector<const graph::PortValue *> values_; // of the inputs

private:
    // For a carried state.
    struct Spares {
        PortMemory earlier; // while a run from zeros may yet fail
        PortMemory next;    // if this run gives it another shape
    };

    void provide_program();
    void run_with_loans(const GraphExecutor::Bound &bound);
    void run_program(const int32_t *lengths);
    void run_afresh(int64_t rows, const int32_t *lengths);
    void carry(size_t pair, const int32_t *lengths);

    std::vector<Spares> spares_;
};

// Those of a plan that trains its graph.
std::unique_ptr<Ports> create_trained_ports(const Plan &plan);

} // namespace rnnc
