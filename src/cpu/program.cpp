#include "cpu/program.hpp"

#include "cpu/executor.hpp"
#include "cpu/training/trainer.hpp"
#include "model/constants.hpp"

namespace rnnc::cpu {
namespace {

std::string describe_layer(const CompiledLayer &layer) {
    const auto stages = std::ssize(layer.directions.front().stages);
    if (layer.sizes.kind == LayerKind::normalization)
        return concat(layer.sizes.describe(), "; a row pass");
    if (stages == 0) return concat(layer.sizes.describe(), "; a lookup");
    return concat(layer.sizes.describe(), "; ", counted(stages, "fused kernel"), " a step",
                  layer.row_pass == RowPass::none ? "" : " and a row pass", ", ",
                  divide_up(layer.weight_bytes, 1024), " KiB of ", name_of(layer.precision),
                  " weights");
}

} // namespace

CpuProgram::CpuProgram(const Model &model, const KernelFactory &kernels, KernelChoice choice,
                       const Machine &machine, const Options &options)
    : stack(model, kernels, choice.layer_precisions, options.training), machine(machine),
      threads_option(options.threads), choice_(std::move(choice)) {
    if (options.training)
        trained_ = std::make_unique<TrainedStack>(model, stack, kernels, options.recompute);
}

std::unique_ptr<Executor> CpuProgram::create_executor() const {
    return std::make_unique<CpuExecutor>(*this);
}

int64_t CpuProgram::scratch_bytes(int64_t steps, int64_t batch) const {
    return ScratchMemory::bytes_for(
        std::max(Scratch(stack, steps, batch, threads()).size(),
                 trained_ ? CpuTrainer::most_scratch(*trained_, steps, batch) : 0));
}

const char *CpuProgram::kernel_name() const { return name_of(isa()); }

std::string CpuProgram::describe() const {
    std::string text = concat("cpu, ", name_of(choice_.precision), ", ", name_of(isa()),
                              " kernels: ", choice_.reason, "\n");
    for (size_t index = 0; index < stack.layers.size(); ++index)
        text += concat("layer ", index, ": ", describe_layer(stack.layers[index]), "\n");
    if (trained_)
        text += concat("for training; a record keeps each layer's input, and ",
                       trained_->recomputes ? "its states at intervals\n" : "its gates\n");
    text += concat("up to ", counted(threads(), "thread"),
                   threads_option == 0 && threads() > 1 ? ", while calls follow closely" : "",
                   has_openmp ? "" : ", from the caller's pool alone in this build without OpenMP",
                   "; each call takes the split with the lowest estimated time:\n");
    Schedule schedule(stack);
    for (const auto &[steps, batch] : {std::pair(1, 1), std::pair(100, 1), std::pair(100, 32)}) {
        choose_schedule(schedule, stack, machine, steps, batch, threads());
        text += concat("  ", counted(steps, "step"), " x ", counted(batch, "row"), ": ",
                       schedule.describe(), "\n");
    }
    return text;
}

} // namespace rnnc::cpu
