#include "runtime/plan.hpp"

#include "base/clock.hpp"
#include "graph/lowering.hpp"
#include "model/constants.hpp"
#include "model/lowering.hpp"
#include "runtime/fingerprint.hpp"
#include "runtime/lowered_chain.hpp"
#include "stream/chunk.hpp"

namespace rnnc {
namespace {

void check_training_options(const Options &options, Precision precision) {
    if (options.recompute && !options.training)
        fail(RNN_INVALID_ARGUMENT,
             "RNN_OPTION_RECOMPUTE has no effect without RNN_OPTION_TRAINING");
    if (options.training && options.fast_activations)
        fail(RNN_UNSUPPORTED, "RNN_OPTION_FAST_ACTIVATIONS is for inference, not for training");
    if (options.training && is_integer(weight_type(precision)))
        fail(RNN_UNSUPPORTED, "the precision is ", name_of(precision),
             ", which is for inference; to train, set RNN_OPTION_PRECISION to f32, bf16 or f16");
}

} // namespace

Plan::Plan(std::shared_ptr<const Engine> engine, const Model &model, const Options &options,
           const std::function<void(Program &)> &amend)
    : engine_(std::move(engine)), structure_(model.structure()), table_(model),
      precision_(options.precision.value_or(model.precision())), ending_(model.ending()),
      ports_(model.ports()), input_ports_(ports_->network.inputs),
      fingerprint_(fingerprint_of(model, precision_)), wants_profile_(options.profile) {
    if (options.profile && (options.training || !is_on_cpu()))
        fail(RNN_UNSUPPORTED, "RNN_OPTION_PROFILE is for inference on the CPU");
    const int64_t start = now_in_nanoseconds();
    check_training_options(options, precision_);
    if (model.is_chain() || precision_ == Precision::static_int8)
        compile_chain(model, options, amend);
    const bool trains_graph = options.training && !model.is_chain();
    // A graph then gives what its file would, as a chain does.
    if (!model.is_chain() && !trains_graph && precision_ == model.precision() &&
        !model.is_rounded()) {
        model.check_fits(precision_);
        ports_ = model.rounded().ports();
    }
    if (model.has_graph()) {
        take_graph(trains_graph ? take_trained_weights(model) : ports_, options);
        take_axes(options);
    }
    if (engine_->verbosity.plans)
        print_verbose("create", concat(is_chain() ? executable_->kernel_name()
                                                  : name_of(graph_kernels_->isa()),
                                       ",layers:", structure_.layers.size(), ",bytes:", bytes(),
                                       ",", milliseconds_since(start))
                                    .c_str());
}

void Plan::compile_chain(const Model &model, const Options &options,
                         const std::function<void(Program &)> &amend) {
    model.check_complete();
    model.check_fits(precision_);
    // Even layers that stay f32 then give what the model's file would.
    const bool rounds = precision_ == model.precision() && precision_ != Precision::f32 &&
                        !options.training && !model.is_rounded();
    const std::optional<Model> rounded = rounds ? std::optional(model.rounded()) : std::nullopt;
    if (must_be_lowered(structure_, options.training) && !amend &&
        precision_ != Precision::static_int8) {
        executable_ = std::make_shared<LoweredChain>(*engine_, rounded ? *rounded : model,
                                                     precision_, options);
    } else {
        Program program =
            rnnc::lower(model, precision_, options.training, options.fast_activations);
        if (amend) amend(program);
        executable_ = engine_->compile(rounded ? *rounded : model, program, precision_, options);
    }
    weights_ = executable_->trained_weights();
    description_ = executable_->describe(structure_);
}

std::shared_ptr<const graph::PortModel>
Plan::take_trained_weights([[maybe_unused]] const Model &model) {
#ifdef RNN_WITHOUT_TRAINING
    return ports_;
#else
    for (const graph::Port &port : input_ports_)
        if (port.step_axis)
            fail(
                RNN_UNSUPPORTED, "the input ", in_quotes(port.name),
                " has a step axis, but a graph is trained on whole runs; carry its states instead");
    graph_weights_ = std::make_shared<HostWeights>(model);
    weights_ = graph_weights_.get();
    Model changing = model;
    changing.change_weights([&](size_t entry, graph::Constant &constant) {
        if (table_.list()[entry].is_trained) constant.block = graph_weights_->blocks()[entry];
    });
    return changing.ports();
#endif
}

void Plan::take_graph(std::shared_ptr<const graph::PortModel> lowered, Options options) {
    const bool recomputes = options.recompute;
    // Weights that change are never narrowed, and the graph of a chain only calls its layers.
    const Precision precision = trains_its_graph() ? Precision::f32 : precision_;
#ifndef RNN_WITHOUT_TRAINING
    options.training = trains_its_graph();
#endif
    if (precision != precision_ && options.force_precision)
        fail(RNN_UNSUPPORTED, "a graph is trained in f32, so ", name_of(precision_),
             " cannot be forced");
    options.recompute = false;
    options.graph_weight_bytes = graph::count_of_weights(ports_->network) * float_bytes;
    graph_kernels_ = engine_->create_graph_kernels(precision, options);
    graph_ = std::make_shared<graph::PlanMemory>(graph::PlanMemory{
        std::move(lowered),
        [this, options](const Model &layer) {
            // A layer that its file has quantized keeps its own.
            const Precision own =
                layer.precision() != Precision::f32 ? layer.precision() : precision_;
            layer.check_fits(own);
            return engine_->compile(layer, rnnc::lower(layer, own, false, options.fast_activations),
                                    own, options);
        },
        executable_, structure_, choices_for(*engine_, precision, options)});
    if (trains_its_graph()) graph_->trained = {graph_weights_->trained_blocks(), recomputes};
    if (is_chain()) return;
    if (ports_->network.outputs.empty()) fail(RNN_INVALID_STATE, "the model has no output port");
    const graph::ResolvedGraph &resolved = graph_->resolved.graph;
    description_ = concat(engine_->description(), "; ", name_of(precision_), ", ",
                          name_of(graph_kernels_->isa()), " kernels, up to ",
                          counted(graph_kernels_->threads(), "thread"), "\na graph of ",
                          counted(std::ssize(resolved.steps), "node"),
                          ", which each session fuses for the shapes of its inputs:\n");
    for (const graph::ResolvedGraph::Step &step : resolved.steps)
        if (const graph::Node &node = *step.node; !node.is("Constant"))
            description_ += escaped(concat("  ", join(node.outputs, ", "), " = ",
                                           node.operator_name, "(", join(node.inputs, ", "), ")"),
                                    400) +
                            "\n";
}

void Plan::take_axes(const Options &options) {
    const auto any_has = [&](std::optional<size_t> graph::Port::*axis) {
        return std::ranges::any_of(
            input_ports_, [&](const graph::Port &port) { return (port.*axis).has_value(); });
    };
    for (size_t index = 0; index < input_ports_.size() && any_has(&graph::Port::row_axis); ++index)
        if (const graph::Port &port = input_ports_[index];
            !port.row_axis && (port.step_axis || std::ranges::count(ports_->carried, index,
                                                                    &graph::Carry::input) != 0))
            fail(RNN_INVALID_STATE, "the model has rows, so its input ", in_quotes(port.name),
                 ", which ", port.step_axis ? "has steps" : "is carried", ", needs a row axis too");
    if (!any_has(&graph::Port::step_axis)) return;
    stream_ = std::make_unique<StreamPlan>(*graph_, input_ports_, options.max_delay);
    description_ += stream_->describe();
}

std::shared_ptr<const stream::Form> Plan::form_for(std::span<const graph::PortValue> inputs) const {
    const std::lock_guard lock(graph_mutex_);
    return stream_->form_for(inputs);
}

graph::FixedProgram Plan::lower_chunk(const stream::Form &form, int64_t periods,
                                      const stream::ChunkPlaces &places) const {
    const std::lock_guard lock(graph_mutex_);
    return stream::lower_chunk(*graph_, form, periods, places);
}

graph::Passes Plan::lower(std::span<const graph::PortValue> inputs,
                          const graph::Wishes *wishes) const {
    const std::lock_guard lock(graph_mutex_);
    return graph::lower(*graph_, inputs, wishes);
}

int64_t Plan::bytes() const {
    int64_t total =
        is_chain() ? executable_->bytes() : count_of_weights(ports_->network) * float_bytes;
    if (!has_graph()) return total;
    if (trains_its_graph()) total += graph_weights_->bytes();
    const std::lock_guard lock(graph_mutex_);
    for (const auto &[node, layer] : graph_->layers) total += layer ? layer->bytes() : 0;
    return total + graph_kernels_->bytes();
}

int64_t Plan::query(int32_t key) const {
    if (!is_chain() && stream_ && stream_->has_sequence_view()) {
        switch (key) {
        case RNN_PLAN_INPUT_SIZE: return sequence_view().input_size;
        case RNN_PLAN_OUTPUT_SIZE: return sequence_view().output_size;
        case RNN_PLAN_OUTPUT_STEPS: return sequence_view().output_rate;
        default: break;
        }
    }
    switch (key) {
    case RNN_PLAN_INPUT_SIZE: return structure_.input_size;
    case RNN_PLAN_OUTPUT_SIZE: return structure_.output_size();
    case RNN_PLAN_DELAY: return stream_ ? stream_->declared_form().delay : 0;
    case RNN_PLAN_STEP_MULTIPLE: return stream_ ? stream_->declared_form().period : 1;
    case RNN_PLAN_OUTPUT_STEPS: return 1;
    case RNN_PLAN_ISA:
        return static_cast<int32_t>(is_chain() ? executable_->isa() : graph_kernels_->isa());
    case RNN_PLAN_LAYER_COUNT: return std::ssize(structure_.layers);
    case RNN_PLAN_VOCABULARY_SIZE: return structure_.vocabulary_size();
    case RNN_PLAN_USES_ATTENTION: return structure_.uses_attention() ? 1 : 0;
    case RNN_PLAN_FORWARD_ONLY:
        return stream_ || (is_chain() && structure_.is_forward_only()) ? 1 : 0;
    case RNN_PLAN_THREADS: return is_chain() ? executable_->threads() : graph_kernels_->threads();
    case RNN_PLAN_PRECISION: return static_cast<int32_t>(precision_);
    case RNN_PLAN_BYTES: return bytes();
    case RNN_PLAN_TRAINING: return is_for_training() ? 1 : 0;
    case RNN_PLAN_PARAMETER_COUNT:
        return is_chain() || is_for_training() ? table_.element_count()
                                               : count_of_weights(ports_->network);
    case RNN_PLAN_CALL_FLAGS: return structure_.call_flags;
    default: fail_unknown_key(key, "an RNN_PLAN_* constant");
    }
}

int64_t Plan::query_layer(int layer, int32_t key) const {
    const Layer &own = structure_.layer(layer);
    return key == RNN_LAYER_PRECISION ? static_cast<int32_t>(executable_->precision_of(layer))
                                      : rnnc::query_layer(own, key);
}

void Plan::check_for_training() const {
    if (!is_for_training())
        fail(RNN_INVALID_STATE, "the plan is for inference; make it with RNN_OPTION_TRAINING");
}

const TrainedWeights &Plan::weights() const {
    check_for_training();
    return *weights_;
}

void Plan::set_weights(const Model &model) {
    check_for_training();
    const WeightsLock::Changing changing(lock_);
    check_same_design(model, weights_->design());
    model.check_fits(precision_);
    weights_->write(model);
    ++weights_version_;
}

void Plan::get_weights(Model &model) const {
    const WeightsLock::Reading reading = use_weights();
    check_same_design(model, weights().design());
    weights_->read(model);
}

double Plan::descend(WeightGradients &gradients, Moments &moments,
                     const std::function<Descent(double)> &descent_for) {
    const WeightsLock::Changing changing(lock_);
    const double norm = gradients.gradient_norm();
    if (!std::isfinite(norm))
        fail(RNN_NOT_FINITE, "the gradients hold a NaN or an infinity, so no step was taken");
    weights_->descend(gradients, moments, descent_for(norm));
    ++weights_version_;
    return norm;
}

} // namespace rnnc
