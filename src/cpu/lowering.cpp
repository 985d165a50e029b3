#include "cpu/lowering.hpp"

#include "cpu/gradients.hpp"

#include <numeric>
#include <set>

namespace rnnc::cpu {
namespace {

GraphInput per_unit(Place place) { return {GraphInput::Kind::per_unit, 0, place}; }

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

// The buffers of some stages that run together.
class Binding {
public:
    Binding(const CompiledProgram &program, std::span<const Stage> stages, ValueId state)
        : program_(program), state_(state) {
        for (const Stage &stage : stages)
            for (const Use &use : uses_of(stage)) bind(use);
        if (state == no_value) return;
        bound.strides[last_state_buffer] = bound.strides[next_state_buffer] =
            program.layout.values[state].stride;
    }

    Place place_of(View view, Buffer state_buffer = last_state_buffer) const {
        const int64_t offset = program_.layout.offset_of(view);
        if (view.value == state_) return {state_buffer, offset};
        const auto operand =
            std::ranges::find(bound.operands, view.value, &BoundStages::Operand::value);
        return {operand->buffer, offset - operand->offset};
    }
    bool is_hoistable(View source) const {
        return state_ != no_value && !written_.contains(source.value);
    }

    BoundStages bound;
    std::bitset<buffer_count> cold_buffers;

private:
    void bind(const Use &use) {
        const ValueId value = use.view.value;
        const int64_t offset = program_.layout.offset_of(use.view);
        if (use.writes) written_.insert(value);
        if (value == state_) return;
        const auto known = std::ranges::find(bound.operands, value, &BoundStages::Operand::value);
        if (known != bound.operands.end()) {
            known->offset = std::min(known->offset, offset);
            return;
        }
        const int first = state_ != no_value ? first_value_buffer : 0;
        const auto buffer = static_cast<Buffer>(first + bound.operands.size());
        if (buffer == weight_buffer)
            fail(RNN_UNSUPPORTED, "on the CPU these stages may use ", weight_buffer - first,
                 " values at most, beside a state");
        bound.operands.push_back({buffer, value, offset});
        bound.strides[buffer] = program_.layout.values[value].stride;
        if (program_.source.values[value].rows == Rows::step) return;
        if (state_ != no_value) bound.step_strides[buffer] = bound.strides[buffer];
        // Training takes a whole batch through one instruction before the next.
        cold_buffers[buffer] = !program_.source.backward.empty();
    }

    const CompiledProgram &program_;
    ValueId state_;
    std::set<ValueId> written_;
};

class StageLowering {
public:
    StageLowering(const CompiledProgram &program, const Stage &stage, const Binding &binding,
                  const LayerWork &layer, const KernelFactory &kernels)
        : packer(stage.unit_count, kernels), program_(program), binding_(binding),
          format_(layer.format) {
        spec.vector_count = packer.vector_count();
        spec.graph = stage.graph;
        spec.inputs.resize(stage.inputs.size());
        // The sums come first, so that a stage with only those can share the packed weights.
        for (size_t index = 0; index < stage.inputs.size(); ++index)
            if (const Sum *terms = std::get_if<Sum>(&stage.inputs[index]))
                spec.inputs[index] = add_sum(*terms);
        // A model's last layer often has one unit, which would leave all the other lanes idle.
        if (stage.unit_count == 1 && spec.sum_starts.size() == 1 && columns_.size() == 1 &&
            layer.precision == Precision::f32 && kernels.may_share_depth_between_lanes())
            columns_.front().product.lanes_share_depth =
                columns_.front().product.depth >= kernels.lanes();
        add_products();
        for (size_t index = 0; index < stage.inputs.size(); ++index)
            std::visit([&](const auto &input) { lower(input, spec.inputs[index]); },
                       stage.inputs[index]);
        if (layer.precision == Precision::f32)
            spec.riding_sums = count_riding_sums(spec, stage.unit_count, kernels.lanes());
        packer.seat_riding_sums(spec);
        for (size_t index = 0; index < stage.outputs.size(); ++index)
            add_store(stage.outputs[index], stage.graph.outputs()[index]);
    }

    KernelSpec spec;
    WeightPacker packer;
    bool can_hoist = false; // its first product

private:
    // The terms that multiply one source by one matrix.
    struct Columns {
        Term first;
        Product product;
        std::vector<WeightPacker::Gate> gates;
    };

    Columns &columns_for(const Term &term) {
        for (Columns &each : columns_)
            if (each.first.source == term.source && each.first.matrix.entry == term.matrix.entry)
                return each;
        return columns_.emplace_back(Columns{term,
                                             {.source = binding_.place_of(term.source),
                                              .depth = program_.source.width_of(term.source),
                                              .sums = {},
                                              .format = format_},
                                             {}});
    }

    GraphInput add_sum(const Sum &terms) {
        const auto sum = static_cast<int>(spec.sum_starts.size());
        std::vector<std::span<const float>> biases;
        std::vector<float> shifts;
        for (const Term &term : terms) {
            Columns &columns = columns_for(term);
            columns.product.sums.push_back(sum);
            columns.gates.push_back(program_.weights.block_of(term.matrix));
            if (const std::optional<Coding> &data = format_.data)
                add_what_codes_leave_out(shifts, columns.gates.back(),
                                         (static_cast<float>(format_.data_offset()) - data->shift) /
                                             data->scale);
            if (term.bias)
                biases.push_back(
                    program_.weights.block_of({*term.bias, term.matrix.block}).weights);
        }
        spec.sum_starts.push_back(packer.add_vector(std::move(biases), std::move(shifts)));
        return {GraphInput::Kind::sum, sum};
    }

    // One that can be hoisted goes first, so that hoisting it changes the order of no sum.
    void add_products() {
        const auto hoistable = std::ranges::find_if(columns_, [&](const Columns &each) {
            return binding_.is_hoistable(each.first.source);
        });
        can_hoist = hoistable != columns_.end();
        if (can_hoist) std::rotate(columns_.begin(), hoistable, hoistable + 1);
        for (auto &[first, product, gates] : columns_) {
            packer.add_columns(product, std::move(gates),
                               first.is_transposed ? WeightPacker::Order::depth_by_unit
                                                   : WeightPacker::Order::unit_by_depth);
            spec.products.push_back(std::move(product));
        }
    }

    static void lower(const Sum & /*done*/, GraphInput & /*input*/) {}
    void lower(View view, GraphInput &input) const { input = per_unit(binding_.place_of(view)); }
    void lower(Broadcast one, GraphInput &input) const {
        input = {GraphInput::Kind::per_row, 0, binding_.place_of(one.view)};
    }
    void lower(WeightBlock block, GraphInput &input) {
        input = per_unit(packer.add_vector({program_.weights.block_of(block).weights}));
    }

    void add_store(const Stage::Output &output, int node) {
        const Place place = binding_.place_of(output.view, next_state_buffer);
        if (output.adds)
            return spec.add_store(place, Expr(spec.graph, node) + spec.add_input(per_unit(place)));
        spec.stores.push_back({node, place});
    }

    const CompiledProgram &program_;
    const Binding &binding_;
    const ProductFormat &format_;
    std::vector<Columns> columns_;
};

// A kernel that takes the first product of `whole` alone, and leaves its sums from `partial_sums`
// on. Tells `whole` where they are, and advances `partial_sums` past them.
KernelSpec hoist_first_product(KernelSpec &whole, Place &partial_sums, int64_t sum_width) {
    KernelSpec hoisting;
    hoisting.vector_count = whole.vector_count;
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

CompiledStage count_work(const KernelSpec &spec) {
    CompiledStage stage{.vector_count = spec.vector_count};
    for (const Product &product : spec.products)
        (!spec.hoisted_sums.empty() && &product == spec.products.data() ? stage.hoistable_multiplies
                                                                        : stage.other_multiplies) +=
            product.depth * std::ssize(product.sums);
    stage.graph_operations = std::ranges::count_if(
        spec.graph.nodes(), [](const Node &node) { return node.operand_count != 0; });
    return stage;
}

} // namespace

LoweredStages lower_stages(const CompiledProgram &program, std::span<const Stage> stages,
                           ValueId state, const LayerWork &layer, const KernelFactory &kernels) {
    Binding binding(program, stages, state);
    BoundStages &bound = binding.bound;
    std::vector<LoweredStage> lowered;
    Place partial_sums{partial_sum_buffer};
    for (const Stage &stage : stages) {
        StageLowering lowering(program, stage, binding, layer, kernels);
        std::optional<KernelSpec> hoisting;
        if (lowering.can_hoist)
            hoisting =
                hoist_first_product(lowering.spec, partial_sums, in_whole_lines(stage.unit_count));
        bound.stages.push_back(count_work(lowering.spec));
        lowered.push_back(
            {std::move(lowering.spec), std::move(hoisting), std::move(lowering.packer)});
    }
    if (partial_sums.offset != 0)
        bound.strides[partial_sum_buffer] = bound.step_strides[partial_sum_buffer] =
            in_odd_lines(partial_sums.offset);
    for (auto &[spec, hoisting, packer] : lowered) {
        spec.row_strides = bound.strides;
        spec.step_strides = bound.step_strides;
        spec.cold_buffers = binding.cold_buffers;
        if (hoisting) hoisting->row_strides = bound.strides;
    }
    return {std::move(bound), std::move(lowered)};
}

// Each sweep's sum starts from zero and then joins the total, which keeps a long sum accurate.
KernelSpec lower_gradient_product(const CompiledProgram &program, const Accumulate::Item &item) {
    const WeightEntry &entry = program.source.weights[item.target.entry];
    const int64_t delta_stride = program.layout.values[item.deltas.value].stride;
    const bool is_matrix = item.source.exists();
    KernelSpec spec;
    spec.vector_count = divide_up(entry.columns(), program.lanes);
    spec.row_strides[left_buffer] = 1;
    spec.row_strides[total_buffer] = gradient_stride(entry);
    spec.cold_buffers.set(total_buffer);
    spec.sum_starts.push_back({zeros_buffer});
    spec.products.push_back(
        {.source = {left_buffer},
         .sums = {0},
         .column_stride = program.lanes,
         .column_step = is_matrix ? program.layout.values[item.source.value].stride : delta_stride,
         .source_step = is_matrix ? delta_stride : 0});
    const Expr sum = spec.add_input({GraphInput::Kind::sum});
    spec.add_store({total_buffer}, sum + spec.add_input(per_unit({total_buffer})));
    return spec;
}

} // namespace rnnc::cpu
