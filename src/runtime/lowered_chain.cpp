#include "runtime/lowered_chain.hpp"

#include "model/constants.hpp"
#include "os/float_mode.hpp"
#include "runtime/lowered_executor.hpp"

#include <algorithm>

namespace rnnc {

void refuse_scratch_for_lowered_chain() {
    fail(RNN_UNSUPPORTED, "the plan's cells are compiled for each call's sizes, so it takes no "
                          "scratch from the caller");
}

bool must_be_lowered(const Structure &structure, bool for_training) {
    return std::ranges::any_of(structure.layers, [&](const Layer &layer) {
        return layer.is_recurrent() &&
               (layer.cell->forward == nullptr || (for_training && !layer.cell->backward));
    });
}

LoweredChain::LoweredChain(const Engine &engine, const Model &model, Precision precision,
                           Options options)
    : engine(engine), design_(model), table_(design_),
      precision_(options.training ? Precision::f32 : precision),
      choices_(choices_for(engine, precision_, options)), recomputes_(options.recompute) {
    if (precision_ != precision && options.force_precision)
        fail(RNN_UNSUPPORTED, "the plan's cells are trained in f32, so ", name_of(precision),
             " cannot be forced");
    choices_.merges_all_stages = choices_.runs_loops;
    options.graph_weight_bytes = table_.element_count() * float_bytes;
    kernels_ = engine.create_graph_kernels(precision_, options);
#ifndef RNN_WITHOUT_TRAINING
    if (options.training) {
        trained_ = std::make_unique<HostWeights>(model);
        blocks_ = trained_->blocks();
    }
#endif
    for (size_t entry = blocks_.size(); entry < table_.list().size(); ++entry) {
        graph::Constant constant;
        constant.replace(table_.named()[entry].values);
        blocks_.push_back(constant.block);
    }
    design_.drop_weights();
}

std::unique_ptr<Executor> LoweredChain::create_executor() const {
    return std::make_unique<LoweredExecutor>(*this);
}

Precision LoweredChain::precision_of(int64_t layer) const {
    return design_.structure().layers[layer].multiplied_count() != 0 ? precision_ : Precision::f32;
}

int64_t LoweredChain::bytes() const {
    return table_.element_count() * float_bytes * (trained_ ? 2 : 1) + kernels_->bytes();
}

int64_t LoweredChain::scratch_bytes(int64_t /*steps*/, int64_t /*batch*/) const {
    refuse_scratch_for_lowered_chain();
}

const char *LoweredChain::kernel_name() const { return name_of(isa()); }

std::string LoweredChain::describe(const Structure &structure) const {
    std::string text = concat(engine.description(), "; ", name_of(precision_), ", ", kernel_name(),
                              " kernels, up to ", counted(threads(), "thread"),
                              "\nlayers that each session fuses for the sizes of its calls:\n");
    for (const Layer &layer : structure.layers) text += concat("  ", rnnc::describe(layer), "\n");
    return text;
}

graph::Passes LoweredChain::lower(std::span<const graph::PortValue> inputs, int32_t steps_flag,
                                  const graph::Wishes *wishes) const {
    const std::lock_guard lock(mutex_);
    const FloatMode mode;
    graph::Builder builder;
    builder.choices = choices_;
    graph::Trained trained{{}, recomputes_};
#ifndef RNN_WITHOUT_TRAINING
    if (trained_) trained.weights = trained_->trained_blocks();
#endif
    return passes_of(graph::lower_chain(builder, design_, table_, blocks_, inputs, steps_flag),
                     builder, inputs, trained, wishes);
}

} // namespace rnnc
