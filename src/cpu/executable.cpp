#include "cpu/executable.hpp"

#include "cpu/executor.hpp"
#include "cpu/trainer.hpp"
#include "model/constants.hpp"
#include "program/differentiate.hpp"

namespace rnnc::cpu {

CpuExecutable::CpuExecutable(const Model &model, const Program &program,
                             const KernelFactory &factory, KernelChoice choice,
                             const Machine &machine, const Options &options)
    : machine(machine), threads_option(options.threads), choice_(std::move(choice)),
      weights_(model, options.training) {
    std::vector<LayerWork> layers;
    for (const Precision precision : choice_.layer_precisions) {
        // Training leaves its sources in f32, so that its gradients are f32's.
        layers.push_back({precision, options.training ? ProductFormat{weight_type(precision)}
                                                      : factory.format_for(precision)});
        if (precision == Precision::static_int8) layers.back().format.data = model.data_coding();
        const Layer &layer = model.structure().layers[layers.size() - 1];
        layers.back().multiply_adds = layer.multiplied_count() * layer.direction_count();
        if (options.profile) layers.back().description = rnnc::describe(layer);
    }
    KernelCache kernels(factory);
    inference_ = std::make_unique<CompiledProgram>(program, layers, weights_, kernels);
    // A profile sees only the caller's thread, which must then have a part in every layer.
    if (options.profile) inference_->relay.reset();
    if (options.training)
        training_ = std::make_unique<CompiledProgram>(
            differentiate(program, {.recomputes = options.recompute, .uses_segments = true}),
            layers, weights_, kernels);
    kernels_ = std::move(kernels).release();
    weights_.finish();
}

std::unique_ptr<Executor> CpuExecutable::create_executor() const {
    return std::make_unique<CpuExecutor>(*this);
}

int64_t CpuExecutable::bytes() const {
    int64_t total = weights_.bytes();
    for (const auto &kernel : kernels_) total += kernel->code_bytes();
    return total;
}

int64_t CpuExecutable::scratch_bytes(int64_t steps, int64_t batch) const {
    return ScratchMemory::bytes_for(
        std::max(Scratch(*inference_, steps, batch, threads()).size(),
                 training_ ? CpuTrainer::most_scratch(*training_, steps, batch) : 0));
}

const char *CpuExecutable::kernel_name() const { return name_of(isa()); }

std::string CpuExecutable::describe(const Structure &structure) const {
    std::string text = concat("cpu, ", name_of(choice_.precision), ", ", name_of(isa()),
                              " kernels: ", choice_.reason, "\n");
    for (size_t index = 0; index < structure.layers.size(); ++index) {
        const LayerWork &layer = inference_->layers[index];
        text += concat("layer ", index, ": ", rnnc::describe(structure.layers[index]));
        if (!layer.stages.empty())
            text += concat("; ", counted(std::ssize(layer.stages), "fused kernel"), " a step, ",
                           divide_up(layer.weight_bytes, 1024), " KiB of ",
                           name_of(layer.precision), " weights");
        text += "\n";
    }
    text += concat("up to ", counted(threads(), "thread"),
                   threads_option == 0 && threads() > 1 ? ", while calls follow closely" : "",
                   has_openmp ? "" : ", from the caller's pool alone in this build without OpenMP",
                   "; each call takes the split with the lowest estimated time:\n");
    Schedule schedule(*inference_);
    for (const auto &[steps, batch] : {std::pair(1, 1), std::pair(100, 1), std::pair(100, 32)}) {
        choose_schedule(schedule, *inference_, machine, steps, batch, threads());
        text += concat("  ", counted(steps, "step"), " x ", counted(batch, "row"), ": ",
                       schedule.describe(), "\n");
    }
    return text + rnnc::describe((training_ ? training_ : inference_)->source);
}

} // namespace rnnc::cpu
