// A graph on a device. Its stages, its gathers, and its copies and reductions of numbers run there,
// as do its recurrent layers. The host keeps what is on integers, since that may have to fail with
// a message, and what must go in order: scatters, running sums and sorting.
#pragma once

#include "opencl/queue.hpp"
#include "runtime/graph_executor.hpp"

#include <functional>

namespace rnnc::opencl {

// It holds no memory itself. It lets sessions find the constants that another has sent.
class DeviceGraphKernels final : public GraphKernels {
public:
    explicit DeviceGraphKernels(const Device &device) : device(device) {}

    std::unique_ptr<GraphExecutor> create_executor() override;
    Isa isa() const override { return Isa::portable; }
    int threads() const override { return 0; }
    int64_t bytes() const override;

    // A dense copy of a view of a constant, which is sent unless a session still holds it.
    std::shared_ptr<const Buffer> constant(const graph::View &view, const graph::Shape &shape);

    const Device &device;

private:
    struct Constant {
        std::shared_ptr<const graph::Block> source; // so that no other block takes its address
        Buffer buffer;
    };

    mutable std::mutex mutex_;
    // By the block's address, the offset, the strides and the shape.
    std::map<graph::Shape, std::weak_ptr<const Constant>> constants_;
    size_t sweep_size_ = 0; // at which those that have gone are next forgotten
};

// One launch of kernels/loop_nest.cl.
struct Launch {
    void run(const Queue &queue, const Buffer &table) const {
        queue.spread(*kernel, {divide_up(turns, kernel->tuning.items()), 1, 1}, cost,
                     table.address() + start, turns, std::span<const cl_mem>(arrays));
    }

    const Kernel *kernel;
    int64_t start; // in the table
    int64_t turns;
    double cost;
    std::vector<cl_mem> arrays;
};

// Writes the launches of one program, and their table.
class LaunchWriter {
public:
    using Locator = std::function<Address(const graph::View &)>;

    // `locate` gives where a view of a block that is no constant starts, in its own elements.
    LaunchWriter(DeviceGraphKernels &kernels, Locator locate)
        : kernels_(kernels), locate_(std::move(locate)) {}

    // None for one that the host runs, and for Layers.
    std::vector<Launch> launches_of(const graph::Instruction &instruction);
    Address address_of(const graph::View &view);

    std::vector<int32_t> table;
    std::vector<std::shared_ptr<const Buffer>> buffers; // that the launches need

private:
    struct Operand {
        Address start;
        graph::Shape strides;
    };

    Operand operand(const graph::View &view) { return {address_of(view), view.strides}; }
    // In the body, a0[at[0]] is the element of the first operand, and `own` the rest of the table.
    Launch launch(const graph::Shape &shape, std::span<const Operand> operands,
                  const std::string &body, std::span<const int64_t> own = {}, int64_t turns = 0);
    Launch launch_of(const graph::Stage &stage, const graph::Shape &shape);
    Launch launch_of(const graph::Map &map, const graph::Shape &shape);
    std::vector<Launch> launches_of(const graph::Reduce &reduce, const graph::Shape &shape);
    std::vector<int64_t> add_product(graph::Product product, const graph::Shape &shape,
                                     std::vector<Operand> &operands);

    DeviceGraphKernels &kernels_;
    Locator locate_;
};

} // namespace rnnc::opencl
