#include "cpu/graph_kernels.hpp"

#include "base/number_formats.hpp"
#include "base/random.hpp"
#include "graph/value.hpp"

namespace rnnc::cpu {
namespace {

// Sizes that change from call to call could ask for kernels without end. Past this many, the plan
// keeps only those that a session holds.
constexpr size_t most_idle_kernels = 2048;

uint64_t hash_of(const KernelSpec &spec) {
    uint64_t hash =
        random_key(spec.vector_count, spec.known_rows, spec.last_lanes, spec.graph.nodes().size());
    for (const int64_t stride : spec.row_strides) hash = hash * 31 + stride;
    for (const Product &product : spec.products)
        hash = random_key(hash, product.depth, product.source.offset);
    return hash;
}

// One run of the depth for every unit, as a dense matrix in whichever order is nearer to how it
// lies.
struct RunOfWeights {
    RunOfWeights(const graph::Product &product, int64_t units, int64_t offset,
                 bool needs_rows_of_units) {
        const auto first = static_cast<int64_t>(product.depth.size() - product.run_rank);
        graph::Shape shape(product.depth.begin() + first, product.depth.end());
        graph::View from{product.weights.block,
                         product.weights.offset + offset,
                         {product.weight_steps.begin() + first, product.weight_steps.end()}};
        const bool by_depth = product.weights.strides.back() == 1 && !needs_rows_of_units;
        order = by_depth ? WeightPacker::Order::depth_by_unit : WeightPacker::Order::unit_by_depth;
        shape.insert(by_depth ? shape.end() : shape.begin(), units);
        from.strides.insert(by_depth ? from.strides.end() : from.strides.begin(),
                            product.weights.strides.back());
        const graph::Shape dense = graph::dense_strides(shape, graph::in_order(shape.size()));
        numbers = {from.start<float>(), static_cast<size_t>(graph::count_of(shape))};
        if (from.strides == dense) return;
        copy = graph::Block::constant(graph::DataType::f32, graph::count_of(shape));
        graph::evaluate(
            {graph::Map{graph::Map::Function::copy, from, from, {copy, 0, dense}}, shape});
        numbers = copy->elements<float>();
    }

    std::span<const float> numbers;
    WeightPacker::Order order;
    std::shared_ptr<graph::Block> copy;
};

} // namespace

int64_t CpuGraphKernels::bytes() const {
    const std::lock_guard lock(mutex_);
    int64_t total = 0;
    for (const auto &[hash, entry] : kernels_) total += entry.second->code_bytes();
    for (const auto &[key, packing] : packings_) total += packing.packed->memory.bytes();
    return total;
}

std::shared_ptr<const Kernel> CpuGraphKernels::kernel_for(const KernelSpec &spec) {
    const std::lock_guard lock(mutex_);
    const uint64_t hash = hash_of(spec);
    for (auto [entry, end] = kernels_.equal_range(hash); entry != end; ++entry)
        if (entry->second.first == spec) return entry->second.second;
    if (kernels_.size() % most_idle_kernels == most_idle_kernels - 1)
        std::erase_if(kernels_,
                      [](const auto &entry) { return entry.second.second.use_count() == 1; });
    const int64_t depth =
        spec.products.empty() ? 0 : spec.products.front().depth * std::ssize(spec.products);
    const std::string name =
        concat("stage_", depth, "x", spec.vector_count, "_of_", spec.graph.nodes().size());
    const bool encodes = !spec.products.empty() && spec.products.front().format.encodes_source();
    return kernels_
        .emplace(hash, std::pair(spec, encodes ? create_encoding_kernel(*factory, spec, name)
                                               : factory->create(spec, name)))
        ->second.second;
}

// As for a chain's layers, a product that would gain no time stays f32. So does one whose weights
// the precision cannot hold, and one whose source is not dense along the depth.
ProductFormat CpuGraphKernels::format_for(const graph::Product &product, int64_t units) const {
    const Precision precision = product.multiplies_codes ? Precision::int8 : precision_;
    if (precision == Precision::f32 || product.source_steps.back() != 1) return {};
    if (product.weights.block->stays_f32) return {};
    const bool gains =
        product.run_length() >= cache_line_floats &&
        gains_by(precision, units, units * graph::count_of(product.depth) * float_bytes,
                 options.graph_weight_bytes > machine.level2_bytes, *factory);
    if (!gains && !options.force_precision) return {};
    const std::span weights = product.weights.block->elements<const float>();
    if (product.multiplies_codes) {
        const auto [least, most] = std::ranges::minmax(weights);
        return {least >= INT8_MIN && most <= INT8_MAX ? ElementType::s8 : ElementType::s16,
                ElementType::s16, Coding{ElementType::s16}};
    }
    return largest_magnitude(weights) <= largest_weight(precision) ? factory->format_for(precision)
                                                                   : ProductFormat{};
}

std::shared_ptr<const PackedWeights> CpuGraphKernels::packed(const graph::Product &product,
                                                             int64_t units,
                                                             const graph::Shape &groups,
                                                             const graph::Shape &group_strides) {
    const graph::View &weights = product.weights;
    graph::Shape key{reinterpret_cast<intptr_t>(weights.block.get()),
                     weights.offset,
                     units,
                     product.sum_count,
                     weights.strides.back(),
                     static_cast<int64_t>(product.run_rank),
                     std::ssize(groups),
                     product.source_steps.back() == 1 &&
                             (precision_ != Precision::f32 || product.multiplies_codes)
                         ? 1
                         : 0};
    for (const graph::Shape *part :
         {&groups, &group_strides, &product.depth, &product.weight_steps})
        key.insert(key.end(), part->begin(), part->end());
    const std::lock_guard lock(mutex_);
    if (const auto found = packings_.find(key);
        found != packings_.end() && !found->second.source.expired())
        return found->second.packed;

    // What no session holds goes once as much again has been packed, or when its source has gone.
    int64_t held = 0;
    for (const auto &[other, packing] : packings_)
        held += packing.packed.use_count() > 1 ? packing.packed->memory.bytes() : 0;
    const bool sweeps = packed_since_sweep_ > 2 * held + (int64_t{256} << 20);
    std::erase_if(packings_, [&](const auto &entry) {
        return entry.second.source.expired() || (sweeps && entry.second.packed.use_count() == 1);
    });
    if (sweeps) packed_since_sweep_ = 0;

    const auto result = std::make_shared<PackedWeights>();
    const ProductFormat format = format_for(product, units * product.sum_count);
    const std::vector<float> scales(format.data ? units : 0, 1);
    int64_t group = 0;
    graph::for_each_index<1>(groups, groups.size(), {group_strides.data()}, [&](const auto &start) {
        WeightPacker packer(units, *factory);
        result->zeros = packer.add_vector({});
        result->products.clear();
        std::vector<RunOfWeights> runs;
        for (const auto &[in_source, in_weights] : product.runs()) {
            Product &own = result->products.emplace_back(
                Product{.source = {}, .depth = product.run_length(), .sums = {}, .format = format});
            std::vector<WeightPacker::Gate> gates;
            for (int sum = 0; sum < product.sum_count; ++sum) {
                runs.emplace_back(product, units,
                                  start[0] + in_weights + sum * units * weights.strides.back(),
                                  format.sums_integers());
                gates.push_back({runs.back().numbers, scales});
                own.sums.push_back(sum);
            }
            packer.add_columns(own, std::move(gates), runs.back().order);
        }
        result->group_size = packer.size();
        if (group == 0) {
            check_size("the size in bytes of packed weights",
                       checked_product(packer.size(), graph::count_of(groups)) * float_bytes, 0,
                       max_graph_bytes);
            result->memory = AlignedBuffer(packer.size() * graph::count_of(groups));
        }
        packer.pack(result->memory.data() + group++ * packer.size(), {0, packer.vector_count()});
    });
    packed_since_sweep_ += result->memory.bytes();
    packings_[key] = {weights.block, result};
    return result;
}

} // namespace rnnc::cpu
