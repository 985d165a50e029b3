// A graph's stages on the CPU. They get the same kernels as a chain's: the last axis is the units,
// one of the other loops is the kernel's rows, and the rest go around the kernel.
#pragma once

#include "cpu/packing.hpp"
#include "cpu/schedule.hpp"
#include "runtime/graph_executor.hpp"

#include <mutex>
#include <unordered_map>

namespace rnnc::cpu {

// Of a product whose weights are a constant.
struct PackedWeights {
    std::vector<Product> products; // one for each run of the depth, without its source
    Place zeros;
    int64_t group_size =
        0; // where the weights differ along other loops, each turn of those has a group
    AlignedBuffer memory;
};

class CpuGraphKernels final : public GraphKernels {
public:
    CpuGraphKernels(std::unique_ptr<KernelFactory> factory, Isa isa, Precision precision,
                    const Options &options, const Machine &machine)
        : factory(std::move(factory)), machine(machine), options(options), isa_(isa),
          precision_(precision) {}

    std::unique_ptr<GraphExecutor> create_executor() override;
    Isa isa() const override { return isa_; }
    int threads() const override {
        return options.threads != 0 ? options.threads : machine.threads;
    }
    int64_t bytes() const override;

    std::shared_ptr<const Kernel> kernel_for(const KernelSpec &spec);
    // `groups` and `group_strides` are the loops along which the weights differ, but for the units.
    std::shared_ptr<const PackedWeights> packed(const graph::Product &product, int64_t units,
                                                const graph::Shape &groups,
                                                const graph::Shape &group_strides);

    const std::unique_ptr<KernelFactory> factory;
    const Machine machine;
    const Options options;

private:
    ProductFormat format_for(const graph::Product &product, int64_t units) const;

    struct Packing {
        std::weak_ptr<const graph::Block> source;
        std::shared_ptr<const PackedWeights> packed;
    };

    Isa isa_;
    Precision precision_;
    mutable std::mutex mutex_;
    std::unordered_multimap<uint64_t, std::pair<KernelSpec, std::shared_ptr<const Kernel>>>
        kernels_;
    std::map<graph::Shape, Packing>
        packings_; // by the block's address, and all that says how it is read
    int64_t packed_since_sweep_ = 0;
};

} // namespace rnnc::cpu
