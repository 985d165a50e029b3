#include "cpu/lowering.hpp"

#include <numeric>
#include <utility>

namespace rnnc::cpu {
namespace {

bool reads_input(const Product &product) { return product.source.buffer == input_buffer; }

// Two sums can share a vector if they are neighbours in every product.
int count_riding_sums(const KernelSpec &spec, int64_t unit_count, int64_t lanes) {
    constexpr int64_t narrowest_with_halves = 8;
    const int64_t left_over = unit_count % lanes;
    if (lanes < narrowest_with_halves || left_over == 0 || left_over > lanes / 2) return 0;
    auto in_order = static_cast<int>(spec.sum_starts.size());
    for (const Product &product : spec.products)
        for (int gate = 0; gate < in_order; ++gate)
            if (gate == std::ssize(product.sums) || product.sums[gate] != gate) in_order = gate;
    return in_order / 2;
}

// In static int8 a source's code of 0 stands for `zero`, whose product is the same for every row.
void add_what_codes_leave_out(std::vector<float> &sums, const WeightPacker::Gate &gate,
                              double zero) {
    sums.resize(gate.scales.size());
    for (int64_t unit = 0; unit < std::ssize(sums); ++unit) {
        const std::span row = share_of(gate.weights, unit, std::ssize(sums));
        sums[unit] += static_cast<float>(zero * std::accumulate(row.begin(), row.end(), 0.0));
    }
}

class StageLowering {
public:
    StageLowering(const Stage &stage, const CompiledLayer &layer, const Temporaries &temporaries,
                  const Parameters &parameters, const KernelFactory &kernels)
        : packer(stage.unit_count, kernels), layer_(layer), temporaries_(temporaries),
          parameters_(parameters) {
        const int64_t lanes = kernels.lanes();
        spec.vector_count = divide_up(stage.unit_count, lanes);
        spec.row_strides = layer.strides;
        spec.cold_buffers = layer.cold_buffers;
        spec.graph = stage.graph;
        for (const Stage::Input &input : stage.inputs)
            spec.inputs.push_back(std::visit([&](const auto &kind) { return lower(kind); }, input));
        for (auto &[operands, columns] : products_) {
            packer.add_columns(columns.product, std::move(columns.gates),
                               WeightPacker::Layout::unit_by_depth);
            spec.products.push_back(std::move(columns.product));
        }
        if (layer.precision == Precision::f32)
            spec.riding_sums = count_riding_sums(spec, stage.unit_count, lanes);
        packer.seat_riding_sums(spec);
        for (size_t output = 0; output < stage.outputs.size(); ++output) {
            const int node = stage.graph.outputs()[output];
            const Slot slot = std::get<Slot>(stage.outputs[output]);
            spec.stores.push_back({node, place_of(slot, next_state_buffer)});
            if (slot == Slot::hidden) spec.stores.push_back({node, {output_buffer}});
        }
    }

    KernelSpec spec;
    WeightPacker packer;

private:
    struct Columns {
        Product product;
        std::vector<WeightPacker::Gate> gates;
    };

    Place place_of(Slot slot, Buffer state) const {
        switch (slot) {
        case Slot::input: return {input_buffer};
        case Slot::attention: return {attention_buffer};
        case Slot::hidden: return {state};
        case Slot::cell: return {state, layer_.cell_offset};
        case Slot::output: return {output_buffer};
        default: return {temporary_buffer, temporaries_.offsets.at(slot)};
        }
    }

    std::span<const float> block_of(Role role, int block) const {
        return cpu::block_of(layer_.sizes, parameters_, role, block);
    }

    static GraphInput lower(ThroughProducts /*unused*/) {
        fail(RNN_INTERNAL_ERROR, "a forward stage reads a gradient");
    }

    GraphInput lower(Slot slot) const {
        using enum GraphInput::Kind;
        return {slot == Slot::attention ? per_row : per_unit, 0, place_of(slot, last_state_buffer)};
    }

    GraphInput lower(UnitWeights weights) {
        return {GraphInput::Kind::per_unit, 0,
                packer.add_vector({block_of(weights.role, weights.block)})};
    }

    GraphInput lower(const Sum &terms) {
        const auto sum = static_cast<int>(spec.sum_starts.size());
        std::vector<std::span<const float>> biases;
        std::vector<float> shifts;
        for (const Term &term : terms) {
            Columns &columns = products_[{term.source, term.weights}];
            columns.product.source = place_of(term.source, last_state_buffer);
            columns.product.depth = layer_.sizes.weight_shape(term.weights).columns;
            columns.product.sums.push_back(sum);
            columns.product.format = layer_.format;
            WeightPacker::Gate &gate =
                columns.gates.emplace_back(WeightPacker::Gate{block_of(term.weights, term.gate)});
            if (const std::optional<Coding> &data = layer_.format.data) {
                gate.scales = share_of(std::span(parameters_.scales.at(term.weights)), term.gate,
                                       layer_.sizes.weight_shape(term.weights).blocks);
                add_what_codes_leave_out(
                    shifts, gate,
                    (static_cast<float>(layer_.format.data_offset()) - data->shift) / data->scale);
            }
            if (term.bias && parameters_.has(*term.bias))
                biases.push_back(block_of(*term.bias, term.gate));
        }
        spec.sum_starts.push_back(packer.add_vector(std::move(biases), std::move(shifts)));
        return {GraphInput::Kind::sum, sum};
    }

    const CompiledLayer &layer_;
    const Temporaries &temporaries_;
    const Parameters &parameters_;
    // Slot::input sorts first, so hoisting its product does not change the order of any sum.
    std::map<std::pair<Slot, Role>, Columns> products_;
};

// A kernel that takes the first product of `whole` alone, and leaves its sums from `partial_sums`
// on. Tells `whole` where they are, and advances `partial_sums` past them.
KernelSpec hoist_input(KernelSpec &whole, Place &partial_sums, int64_t sum_width) {
    KernelSpec hoisting;
    hoisting.vector_count = whole.vector_count;
    hoisting.row_strides = whole.row_strides;
    hoisting.cold_buffers = whole.cold_buffers;
    hoisting.riding_sums = whole.riding_sums;
    hoisting.products.push_back(whole.products.front());
    for (int &sum : hoisting.products.front().sums) {
        hoisting.sum_starts.push_back(whole.sum_starts[sum]);
        sum = static_cast<int>(hoisting.inputs.size());
        hoisting.add_store(partial_sums, hoisting.add_input({GraphInput::Kind::sum, sum}));
        whole.hoisted_sums.push_back(partial_sums);
        partial_sums.offset += sum_width;
    }
    return hoisting;
}

void count_work(const KernelSpec &spec, CompiledStage &stage) {
    for (const Product &product : spec.products)
        (reads_input(product) ? stage.input_multiplies : stage.other_multiplies) +=
            product.depth * std::ssize(product.sums);
    stage.graph_operations = std::ranges::count_if(
        spec.graph.nodes(), [](const Node &node) { return node.operand_count != 0; });
}

} // namespace

void make_room_for(const Step &step, CompiledLayer &layer) {
    layer.strides[temporary_buffer] =
        std::max(layer.strides[temporary_buffer], Temporaries(step, cache_line_floats).size);
    if (!layer.sizes.is_recurrent()) return;
    int64_t partial_sums = 0;
    for (const Stage &stage : step.stages)
        for (const Stage::Input &input : stage.inputs)
            if (const Sum *terms = std::get_if<Sum>(&input))
                partial_sums += std::ranges::count(*terms, Slot::input, &Term::source) *
                                in_whole_lines(stage.unit_count);
    layer.strides[partial_sum_buffer] =
        std::max(layer.strides[partial_sum_buffer], in_odd_lines(partial_sums));
}

std::vector<LoweredStage> compile_step(const Step &step, const CompiledLayer &layer,
                                       const Parameters &parameters, KernelCache &kernels) {
    const Temporaries temporaries(step, cache_line_floats);
    std::vector<LoweredStage> stages;
    Place partial_sums{partial_sum_buffer};
    for (const Stage &recorded : step.stages) {
        const std::string name = kernel_name(layer.sizes, concat("stage", stages.size()));
        StageLowering lowering(recorded, layer, temporaries, parameters, kernels.factory());
        KernelSpec &spec = lowering.spec;
        CompiledStage stage{.vector_count = spec.vector_count};
        count_work(spec, stage);
        if (layer.sizes.is_recurrent() && stage.input_multiplies != 0)
            stage.hoisting_kernel = compile_for(
                stage, hoist_input(spec, partial_sums, in_whole_lines(recorded.unit_count)),
                name + "_input", kernels);
        stage.kernel = compile_for(stage, spec, name, kernels);
        stages.push_back({stage, std::move(lowering.packer)});
    }
    return stages;
}

const Kernel *compile_for(CompiledStage &stage, const KernelSpec &spec, const std::string &name,
                          KernelCache &kernels) {
    const Kernel *kernel = kernels.find_or_create(spec, name);
    stage.vector_grain =
        std::max({stage.vector_grain, cache_line_floats / kernels.lanes(), kernel->vector_grain()});
    return kernel;
}

std::string kernel_name(const Layer &layer, std::string_view part) {
    return concat(layer.kind_name(), "_", layer.input_size, "x", layer.unit_count, "_", part);
}

std::span<const float> block_of(const Layer &layer, const Parameters &parameters, Role role,
                                int block) {
    const WeightShape shape = layer.weight_shape(role);
    const int64_t size = shape.rows * shape.columns;
    return parameters.find(role).subspan(block * size, size);
}

} // namespace rnnc::cpu
