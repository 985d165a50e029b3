#include "cpu/training/backward_lowering.hpp"

#include "model/constants.hpp"

#include <utility>

namespace rnnc::cpu {
namespace {

struct Delta {
    Stage::Output of;
    int64_t units;
    int64_t offset;
    std::optional<int64_t> state_offset; // of its copy, if the next step multiplies it
};

bool is_state(const Stage::Output &output) {
    return output == Stage::Output(Slot::hidden_gradient) ||
           output == Stage::Output(Slot::cell_gradient);
}

std::span<const Term> terms_of(const Stage::Output &output) {
    const Sum *terms = std::get_if<Sum>(&output);
    return terms != nullptr ? *terms : std::span<const Term>();
}

GraphInput per_unit(Place place) { return {GraphInput::Kind::per_unit, 0, place}; }

// Each call's sum starts from zero and then joins the total, which keeps a long sum accurate.
KernelSpec gradient_product_spec(const Tensor &tensor, int64_t left_step, int64_t right_step,
                                 int64_t lanes) {
    KernelSpec spec;
    spec.vector_count = divide_up(tensor.columns, lanes);
    spec.row_strides[left_buffer] = 1;
    spec.row_strides[total_buffer] = gradient_stride(tensor);
    spec.cold_buffers.set(total_buffer);
    spec.sum_starts.push_back({zeros_buffer});
    spec.products.push_back({.source = {left_buffer},
                             .sums = {0},
                             .column_stride = lanes,
                             .column_step = right_step,
                             .source_step = left_step});
    const Value sum = spec.add_input({GraphInput::Kind::sum});
    spec.add_store({total_buffer}, sum + spec.add_input(per_unit({total_buffer})));
    return spec;
}

class BackwardLowering {
public:
    BackwardLowering(const Model &model, const Tensors &tensors, int index, int side,
                     const CompiledLayer &layer, const Temporaries &kept, TrainingParts &parts)
        : tensors_(tensors), index_(index), side_(side), layer_(layer),
          parameters_(model.parameters(index, side)), kept_(kept), parts_(parts),
          step_(model.record_step(index, side, Pass::backward)) {}

    BackwardDirection compile() && {
        if (step_.stages.empty()) return {};
        lay_out();
        for (const Stage &stage : step_.stages) add_stage(stage);
        add_input_gradient();
        for (const Delta &delta : deltas_) add_gradient_products(delta);
        if (const Delta *delta = find_delta(Slot::attention_gradient))
            result_.attention_offset = delta->offset;
        return std::move(result_);
    }

private:
    // A kernel and its weights, while they are put together.
    struct Draft {
        KernelSpec spec;
        WeightPacker packer;
    };

    int64_t lanes() const { return parts_.kernels.lanes(); }

    void lay_out() {
        int64_t delta_size = 0;
        int64_t state_size = layer_.strides[last_state_buffer];
        for (const Stage &stage : step_.stages) {
            const int64_t width = in_whole_lines(stage.unit_count);
            for (const Stage::Output &output : stage.outputs) {
                if (is_state(output)) continue;
                deltas_.push_back(
                    {output, stage.unit_count, std::exchange(delta_size, delta_size + width), {}});
                if (std::ranges::count(terms_of(output), Slot::hidden, &Term::source) != 0)
                    deltas_.back().state_offset = std::exchange(state_size, state_size + width);
            }
        }
        RowStrides &strides = result_.strides;
        strides[output_gradient_buffer] = layer_.strides[output_buffer];
        strides[input_gradient_buffer] = layer_.strides[input_buffer];
        strides[attention_buffer] = 1;
        strides[kept_buffer] = layer_.strides[temporary_buffer];
        strides[delta_buffer] = in_odd_lines(delta_size);
        strides[last_state_buffer] = strides[next_state_buffer] = in_odd_lines(state_size);
    }

    const Delta *find_delta(const Stage::Output &of) const {
        const auto found = std::ranges::find(deltas_, of, &Delta::of);
        return found != deltas_.end() ? &*found : nullptr;
    }

    Place place_of(Slot slot, Buffer state) const {
        switch (slot) {
        case Slot::attention: return {attention_buffer};
        case Slot::output_gradient: return {output_gradient_buffer};
        case Slot::hidden_gradient: return {state};
        case Slot::cell_gradient: return {state, layer_.cell_offset};
        default: break;
        }
        if (const Delta *delta = find_delta(slot)) return {delta_buffer, delta->offset};
        return {kept_buffer, kept_.offsets.at(slot)};
    }

    Draft start_draft(int64_t unit_count) const {
        Draft draft{{}, WeightPacker(unit_count, parts_.kernels.factory())};
        draft.spec.vector_count = draft.packer.vector_count();
        draft.spec.row_strides = result_.strides;
        draft.spec.cold_buffers.set(kept_buffer)
            .set(delta_buffer)
            .set(output_gradient_buffer)
            .set(input_gradient_buffer);
        return draft;
    }

    CompiledStage finish(Draft &draft, std::string_view name) {
        CompiledStage stage{.weights =
                                parts_.packed_weights.emplace_back(draft.packer.size()).data(),
                            .vector_count = draft.spec.vector_count};
        stage.kernel =
            compile_for(stage, draft.spec, kernel_name(layer_.sizes, name), parts_.kernels);
        parts_.packings.push_back({std::move(draft.packer), stage.weights});
        return stage;
    }

    GraphInput lower(Draft &draft, ThroughProducts through) const {
        const auto sum = static_cast<int>(draft.spec.sum_starts.size());
        draft.spec.sum_starts.push_back(draft.packer.add_vector({}));
        for (const Delta &delta : deltas_) {
            for (const Term &term : terms_of(delta.of)) {
                if (term.source != through.source) continue;
                Product product{.source =
                                    term.source == Slot::hidden
                                        ? Place{last_state_buffer, delta.state_offset.value_or(0)}
                                        : Place{delta_buffer, delta.offset},
                                .depth = delta.units,
                                .sums = {sum},
                                .format = layer_.format};
                draft.packer.add_columns(
                    product, {{block_of(layer_.sizes, parameters_, term.weights, term.gate)}},
                    WeightPacker::Layout::depth_by_unit);
                draft.spec.products.push_back(product);
            }
        }
        return {GraphInput::Kind::sum, sum};
    }

    GraphInput lower(Draft &draft, UnitWeights weights) const {
        return per_unit(draft.packer.add_vector(
            {block_of(layer_.sizes, parameters_, weights.role, weights.block)}));
    }

    GraphInput lower(Draft & /*unused*/, Slot slot) const {
        using enum GraphInput::Kind;
        return {slot == Slot::attention ? per_row : per_unit, 0, place_of(slot, last_state_buffer)};
    }

    static GraphInput lower(Draft & /*unused*/, const Sum & /*unused*/) {
        fail(RNN_INTERNAL_ERROR, "a backward stage takes a forward product");
    }

    void add_stage(const Stage &stage) {
        Draft draft = start_draft(stage.unit_count);
        KernelSpec &spec = draft.spec;
        spec.graph = stage.graph;
        for (const Stage::Input &input : stage.inputs)
            spec.inputs.push_back(
                std::visit([&](const auto &kind) { return lower(draft, kind); }, input));
        for (size_t at = 0; at < stage.outputs.size(); ++at) {
            const int node = stage.graph.outputs()[at];
            const Delta *delta = find_delta(stage.outputs[at]);
            spec.stores.push_back(
                {node, delta != nullptr
                           ? Place{delta_buffer, delta->offset}
                           : place_of(std::get<Slot>(stage.outputs[at]), next_state_buffer)});
            if (delta != nullptr && delta->state_offset)
                spec.stores.push_back({node, {next_state_buffer, *delta->state_offset}});
        }
        result_.stages.push_back(finish(draft, concat("backward", result_.stages.size())));
        if (layer_.sizes.is_recurrent() && result_.stages.size() == 1) add_closing(spec);
    }

    // It shares the first stage's one sum, and so its weights.
    void add_closing(KernelSpec spec) {
        spec.graph = {};
        spec.inputs.clear();
        spec.stores.clear();
        const Value carried = spec.add_input({GraphInput::Kind::sum});
        spec.add_store({next_state_buffer},
                       carried + spec.add_input(per_unit({last_state_buffer})));
        result_.closing = result_.stages.front();
        result_.closing.kernel = compile_for(
            result_.closing, spec, kernel_name(layer_.sizes, "initial_gradient"), parts_.kernels);
    }

    void add_input_gradient() {
        Draft draft = start_draft(layer_.sizes.input_size);
        const Delta *direct = find_delta(Slot::input_gradient);
        Value gradient =
            draft.spec.add_input(direct != nullptr ? per_unit({delta_buffer, direct->offset})
                                                   : lower(draft, ThroughProducts{Slot::input}));
        if (side_ == 1 && !layer_.sizes.towers) // the first direction has left its own there
            gradient = gradient + draft.spec.add_input(per_unit({input_gradient_buffer}));
        draft.spec.add_store({input_gradient_buffer}, gradient);
        result_.input_gradient = finish(draft, "input_gradient");
    }

    void add_gradient_products(const Delta &delta) {
        if (const auto *weights = std::get_if<UnitWeights>(&delta.of))
            add_gradient_product(delta, weights->role, weights->block, std::nullopt);
        for (const Term &term : terms_of(delta.of)) {
            add_gradient_product(
                delta, term.weights, term.gate,
                term.source == Slot::input
                    ? Place{input_buffer, layer_.directions[side_].input_offset}
                    : Place{temporary_buffer, kept_.offsets.at(kept_source(term.source))});
            if (term.bias) add_gradient_product(delta, *term.bias, term.gate, std::nullopt);
        }
    }

    void add_gradient_product(const Delta &delta, Role role, int64_t block,
                              std::optional<Place> source) {
        const std::optional<size_t> index = tensors_.find(index_, side_, role);
        if (!index) return;
        const Tensor &tensor = tensors_.list()[*index];
        const int64_t delta_stride = result_.strides[delta_buffer];
        const KernelSpec spec =
            source ? gradient_product_spec(tensor, delta_stride, layer_.strides.at(source->buffer),
                                           lanes())
                   : gradient_product_spec(tensor, 0, delta_stride, lanes());
        const Kernel *kernel = parts_.kernels.find_or_create(
            spec, kernel_name(layer_.sizes, concat(name_of(role), "_gradient")));
        const int64_t rows = source ? delta.units : 1;
        result_.products.push_back({kernel,
                                    *index,
                                    {block * rows, (block + 1) * rows},
                                    spec.vector_count,
                                    delta.offset,
                                    source});
    }

    const Tensors &tensors_;
    int index_;
    int side_;
    const CompiledLayer &layer_;
    const Parameters &parameters_;
    const Temporaries &kept_;
    TrainingParts &parts_;

    Step step_;
    std::vector<Delta> deltas_;
    BackwardDirection result_;
};

} // namespace

BackwardDirection compile_backward(const Model &model, const Tensors &tensors, int index, int side,
                                   const CompiledLayer &layer, const Temporaries &kept,
                                   TrainingParts &parts) {
    return BackwardLowering(model, tensors, index, side, layer, kept, parts).compile();
}

} // namespace rnnc::cpu
