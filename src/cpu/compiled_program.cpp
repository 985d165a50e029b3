#include "cpu/compiled_program.hpp"

#include "cpu/kernel.hpp"
#include "cpu/lowering.hpp"
#include "cpu/softmax.hpp"
#include "model/constants.hpp"

#include <numeric>
#include <set>

namespace rnnc::cpu {
namespace {

class Compiler {
public:
    Compiler(CompiledProgram &program, CpuWeights &weights, KernelCache &kernels)
        : program_(program), weights_(weights), kernels_(kernels) {}

    std::vector<CompiledInstruction> compile(std::span<const Instruction> instructions,
                                             bool is_backward) {
        std::vector<CompiledInstruction> list;
        for (const Instruction &instruction : instructions) {
            CompiledInstruction &compiled = list.emplace_back(CompiledInstruction{instruction});
            const Layer &layer = weights_.design().structure().layers[instruction.layer];
            name_ = concat(layer.kind_name(), "_", layer.input_size, "x", layer.unit_count,
                           is_backward ? "_backward" : "");
            std::visit(
                Overloaded{[&](const Stage &stage) {
                               add_stages(compiled, {&stage, 1}, no_value, is_backward);
                           },
                           [&](const Scan &scan) { add_scan(compiled, scan, is_backward); },
                           [&](const Accumulate &sums) { add_gradient_kernels(compiled, sums); },
                           [&](const RowFunction &function) { provide_for(function); },
                           [&](const Segments &segments) {
                               compiled.body = compile(segments.body, is_backward);
                           },
                           [](const auto & /*plain code*/) {}},
                instruction.work);
        }
        return list;
    }

private:
    void provide_for(const RowFunction &function) {
        if (function.kind == RowFunction::Kind::normalize && !(function.weights && function.bias))
            provide_neutral_vectors(program_.source.width_of(function.to));
        if (function.kind == RowFunction::Kind::softmax ||
            function.kind == RowFunction::Kind::log_softmax)
            program_.exponentials =
                kernels_.find_or_create(Softmax::spec(program_.lanes), "exponentials");
    }

    void provide_neutral_vectors(int64_t width) {
        const size_t size = std::max<size_t>(in_whole_lines(width), program_.zeros.size());
        program_.zeros.resize(size, 0);
        program_.ones.resize(size, 1);
    }

    void add_scan(CompiledInstruction &compiled, const Scan &scan, bool is_backward) {
        for (const Recurrence &direction : scan.directions) {
            check_states(program_.source, direction);
            add_stages(compiled, direction.stages, direction.state, is_backward);
        }
        if (is_backward) return;
        LayerWork &layer = program_.layers[compiled.source.layer];
        layer.is_recurrent = true;
        layer.direction_count = static_cast<int>(scan.directions.size());
        layer.stages = compiled.bound.front().stages;
    }

    void add_stages(CompiledInstruction &compiled, std::span<const Stage> stages, ValueId state,
                    bool is_backward) {
        LayerWork &layer = program_.layers[compiled.source.layer];
        LoweredStages lowered = lower_stages(program_, stages, state, layer, kernels_.factory);
        program_.partial_sum_width =
            std::max(program_.partial_sum_width,
                     state != no_value ? lowered.bound.strides[partial_sum_buffer] : 0);
        for (size_t index = 0; index < stages.size(); ++index) {
            auto &[spec, hoisting, packer] = lowered.stages[index];
            CompiledStage &stage = lowered.bound.stages[index];
            const std::string name = concat(name_, "_stage", index);
            stage.kernel = compile_for(stage, spec, name);
            if (hoisting) {
                hoisting->vector_grain = stage.vector_grain;
                stage.hoisting_kernel = compile_for(stage, *hoisting, name + "_input");
            }
            const int64_t bytes = is_backward ? 0 : packer.size() * float_bytes;
            layer.weight_bytes += bytes;
            program_.weight_bytes += bytes;
            stage.weights = weights_.add(std::move(packer));
            if (!is_backward && !layer.is_recurrent) layer.stages.push_back(stage);
        }
        compiled.bound.push_back(std::move(lowered.bound));
    }

    // Makes the kernel, and fits the stage's grain to it.
    const Kernel *compile_for(CompiledStage &stage, const KernelSpec &spec,
                              const std::string &name) {
        const Kernel *kernel = kernels_.find_or_create(spec, name);
        stage.vector_grain = std::lcm(stage.vector_grain, kernel->vector_grain());
        program_.encoded_width = std::max(program_.encoded_width, kernel->encoded_stride());
        return kernel;
    }

    void add_gradient_kernels(CompiledInstruction &compiled, const Accumulate &sums) {
        if (sums.method != Accumulate::Method::products) return;
        for (const Accumulate::Item &item : sums.items) {
            const WeightEntry &entry = program_.source.weights[item.target.entry];
            provide_neutral_vectors(entry.columns());
            compiled.gradient_kernels.push_back(kernels_.find_or_create(
                lower_gradient_product(program_, item), concat(name_, "_", name_of(entry.role))));
        }
    }

    CompiledProgram &program_;
    CpuWeights &weights_;
    KernelCache &kernels_;
    std::string name_; // of the layer at hand, for profilers
};

// Before the recurrent layer that best halves the weights.
std::optional<Relay> find_relay(const CompiledProgram &program) {
    const Program &source = program.source;
    if (source.needs_all_steps || !source.backward.empty()) return std::nullopt;
    std::optional<int> best;
    int64_t least_excess = program.weight_bytes;
    bool follows_a_scan = false;
    for (int64_t index = 0, before = 0; const LayerWork &layer : program.layers) {
        const int64_t excess = std::abs(2 * before - program.weight_bytes);
        if (layer.is_recurrent && std::exchange(follows_a_scan, true) && excess < least_excess)
            best = static_cast<int>(index), least_excess = excess;
        before += layer.weight_bytes;
        ++index;
    }
    if (!best) return std::nullopt;
    const auto cut = std::ranges::find(source.forward, *best, &Instruction::layer);
    Relay relay{static_cast<size_t>(cut - source.forward.begin()), *best, {}};
    std::set<ValueId> written;
    for (auto instruction = source.forward.begin(); instruction != source.forward.end();
         ++instruction) {
        const bool is_early = instruction < cut;
        for (const Use &use : uses_of(*instruction)) {
            if (is_early && use.writes) written.insert(use.view.value);
            if (!is_early && written.erase(use.view.value) != 0)
                relay.handed_over.push_back(use.view.value);
        }
    }
    return relay;
}

} // namespace

const Kernel *KernelCache::find_or_create(const KernelSpec &spec, const std::string &name) {
    const auto found = std::ranges::find(specs_, spec);
    if (found != specs_.end()) return kernels_[found - specs_.begin()].get();
    specs_.push_back(spec);
    const bool encodes = !spec.products.empty() && spec.products.front().format.encodes_source();
    kernels_.push_back(encodes ? create_encoding_kernel(factory, spec, name)
                               : factory.create(spec, name));
    return kernels_.back().get();
}

CompiledProgram::CompiledProgram(Program program, std::vector<LayerWork> layers,
                                 CpuWeights &weights, KernelCache &kernels)
    : source(std::move(program)), weights(weights), lanes(kernels.factory.lanes()),
      input_width(weights.design().structure().input_size),
      output_width(weights.design().structure().output_size()), layout(source, lanes),
      layers(std::move(layers)) {
    Compiler compiler(*this, weights, kernels);
    forward = compiler.compile(source.forward, false);
    backward = compiler.compile(source.backward, true);
    relay = find_relay(*this);
}

Profile::Work work_of(const CompiledProgram &program, const CompiledInstruction &instruction,
                      int64_t positions) {
    const Instruction &source = instruction.source;
    Profile::Work work;
    std::set<ValueId> values;
    for (const Use &use : uses_of(source))
        if (use.view.value != no_value && values.insert(use.view.value).second &&
            program.source.values[use.view.value].rows <= Rows::outputs)
            work.bytes += positions * program.source.width_of({use.view.value}) * float_bytes;
    if (std::ranges::none_of(uses_of(source), &Use::is_multiplied)) return work;
    work.multiply_adds = positions * program.layers[source.layer].multiply_adds;
    work.bytes += program.layers[source.layer].weight_bytes;
    return work;
}

void lap(Profile &profile, const CompiledProgram &program, const CompiledInstruction &instruction,
         int64_t positions, int threads) {
    const Instruction &source = instruction.source;
    profile.lap(
        &instruction,
        [&] {
            Profile::Work work = work_of(program, instruction, positions);
            work.threads = threads;
            return work;
        },
        [&] {
            return concat(title_of(source), " of layer ", source.layer, ": ",
                          program.layers[source.layer].description);
        });
}

} // namespace rnnc::cpu
