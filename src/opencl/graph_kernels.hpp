// A graph on a device. Its stages, its gathers, and its copies and reductions of numbers run there,
// as do its recurrent layers. The host keeps what is on integers, since that may have to fail with
// a message, and what must go in order: scatters, running sums and sorting.
#pragma once

#include "opencl/graph_constants.hpp"
#include "opencl/queue.hpp"
#include "runtime/graph_executor.hpp"

#include <functional>

namespace rnnc::opencl {

class DeviceGraphKernels final : public GraphKernels {
public:
    DeviceGraphKernels(const Device &device, Precision precision, bool forces_precision)
        : device(device), precision(precision), forces_precision(forces_precision),
          constants(device) {}

    std::unique_ptr<GraphExecutor> create_executor() override;
    Isa isa() const override { return Isa::portable; }
    int threads() const override { return 0; }
    int64_t bytes() const override { return constants.bytes(); }

    const Device &device;
    const Precision precision;
    const bool forces_precision;
    GraphConstants constants;
};

// One launch of a kernel that starts with kernels/loop_nest.cl.
struct Launch {
    void run(const Queue &queue, const Buffer &table) const {
        queue.spread(*kernel, groups, cost, table.address() + start, turns,
                     std::span<const cl_mem>(arrays));
    }

    int64_t start; // in the table
    int64_t turns;
    std::vector<cl_mem> arrays;
    const Kernel *kernel = nullptr;
    Groups groups{};
    double cost = 0; // of a group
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
    std::vector<std::shared_ptr<const void>> buffers; // that the launches need

private:
    struct Operand {
        Address start;
        graph::Shape strides;
    };

    Operand operand(const graph::View &view) { return {address_of(view), view.strides}; }
    template <class Held>
    const Held &hold(const std::shared_ptr<Held> &held) {
        buffers.push_back(held);
        return *held;
    }
    // A launch that still lacks its kernel.
    Launch write_nest(const graph::Shape &shape, std::span<const Operand> operands,
                      std::span<const int64_t> own);
    // In the body, a0[at[0]] is the element of the first operand, and `own` the rest of the table.
    Launch launch(const graph::Shape &shape, std::span<const Operand> operands,
                  const std::string &body, std::span<const int64_t> own = {}, int64_t turns = 0);
    std::vector<Launch> launches_of(graph::Stage stage, const graph::Shape &shape);
    Launch launch_of(const graph::Stage &stage, const graph::Shape &shape);
    Launch launch_of(const graph::Map &map, const graph::Shape &shape);
    std::vector<Launch> launches_of(const graph::Reduce &reduce, const graph::Shape &shape);

    // These are in graph_products.cpp.
    bool is_tiled(const graph::Product &product, int64_t units) const;
    Launch tiled_product(graph::Product product, const graph::Shape &shape,
                         const graph::View &output);
    std::vector<int64_t> add_product(graph::Product product, const graph::Shape &shape,
                                     std::vector<Operand> &operands);

    DeviceGraphKernels &kernels_;
    Locator locate_;
};

} // namespace rnnc::opencl
