#include "cpu/engine.hpp"

#include "cpu/executable.hpp"
#include "cpu/graph_kernels.hpp"
#include "cpu/portable/kernels.hpp"
#include "cpu/x64/kernels.hpp"
#include "model/constants.hpp"
#include "os/openmp.hpp"
#include "os/processor.hpp"
#include "os/signals.hpp"

#include <algorithm>

namespace rnnc::cpu {
namespace {

// Of one direction, in f32.
int64_t multiplied_bytes(const Layer &layer) { return layer.multiplied_count() * float_bytes; }

int64_t multiplied_bytes(const Structure &structure) {
    int64_t bytes = 0;
    for (const Layer &layer : structure.layers)
        bytes += layer.direction_count() * multiplied_bytes(layer);
    return bytes;
}

bool is_intel() {
#if defined(__x86_64__)
    return __builtin_cpu_is("intel");
#else
    return false;
#endif
}

// The Xeons that have AMX spread their cores over a mesh on several dies.
double distance_between_cores() { return x64::widest_isa() == Isa::amx ? 3 : 1; }

// A wider set becomes the default only once the tests have passed on a CPU that has it.
constexpr Isa widest_tested = Isa::amx;

// oneDNN's names for what lies below AVX2 also keep the static kernels to their baseline.
bool is_capped_below_avx2() {
    const std::string value = environment_value("RNN_MAX_ISA");
    return value == "sse41" || value == "avx";
}

Isa isa_from_environment() {
    if (is_capped_below_avx2()) return Isa::portable;
    const std::string value = environment_value("RNN_MAX_ISA");
    if (value.empty() || value == "all" || value == "default") return Isa::best;
    // oneDNN's names, such as AVX512_CORE_VNNI, stand for their families.
    if (value.find("_amx") != std::string::npos) return Isa::amx;
    if (const auto isa = find_constant(Family::isa, split(value, '_').front()))
        return static_cast<Isa>(*isa);
    if (value.starts_with("avx10")) return Isa::avx512;
    fail(RNN_INVALID_ARGUMENT, "RNN_MAX_ISA in the environment is ", in_quotes(value),
         "; expected portable, avx2, avx512, amx or best");
}

// A graph's kernels are made later, when it is too late to choose others.
bool may_execute_code(Isa isa) {
    KernelSpec spec;
    spec.vector_count = spec.known_rows = 1;
    spec.add_store({}, 0);
    try {
        x64::create_kernels(isa, {})->create(spec, "");
        return true;
    } catch (const x64::ExecutionRefused &) {
        return false;
    }
}

class CpuEngine final : public Engine {
public:
    std::unique_ptr<Executable> compile(const Model &model, const Program &program,
                                        Precision precision,
                                        const Options &options) const override {
        const auto compile_with = [&](const KernelFactory &kernels, KernelChoice choice) {
            choice.precision = precision;
            choice.layer_precisions =
                choose_precisions(model.structure(), precision, options, kernels, machine_);
            return std::make_unique<CpuExecutable>(model, program, kernels, std::move(choice),
                                                   machine_, options);
        };
        KernelChoice choice = choose_isa(options.max_isa);
        // Asking for AMX changes the process, so only a plan with a layer for it asks.
        if (choice.isa == Isa::amx && !has_layer_for_amx(model, precision, options))
            choice = {Isa::avx512, "AMX serves only layers that infer in bf16 or 8 bits"};
        if (choice.isa == Isa::amx && is_default(options.max_isa) && has_small_signal_stack())
            choice = {Isa::avx512, "this thread's signal stack may be too small for AMX"};
        if (choice.isa == Isa::amx && !request_amx())
            choice = {Isa::avx512, "the system refuses AMX"};
        if (choice.isa == Isa::portable)
            return compile_with(*portable::create_kernels(vectors_), choice);
        choice.minds_signal_stacks = choice.isa == Isa::amx && is_default(options.max_isa);
        try {
            return compile_with(
                *x64::create_kernels(choice.isa, inspection_, choice.minds_signal_stacks), choice);
        } catch (const x64::ExecutionRefused &) {
            return compile_with(*portable::create_kernels(vectors_),
                                {Isa::portable, "the system refuses executable memory"});
        }
    }

    // The stages stay off AMX, which gains only with many rows and large weights.
    std::unique_ptr<GraphKernels> create_graph_kernels(Precision precision,
                                                       const Options &options) const override {
        Isa isa = std::min(choose_isa(options.max_isa).isa, Isa::avx512);
        if (isa != Isa::portable && !may_execute_code(isa)) isa = Isa::portable;
        return std::make_unique<CpuGraphKernels>(isa == Isa::portable
                                                     ? portable::create_kernels(vectors_)
                                                     : x64::create_kernels(isa, inspection_),
                                                 isa, precision, options, machine_);
    }

    int64_t query(int32_t key) const override {
        switch (key) {
        case RNN_ENGINE_KIND: return RNN_ENGINE_CPU;
        case RNN_ENGINE_DEFAULT_ISA: return static_cast<int32_t>(choose_isa(Isa::best).isa);
        case RNN_ENGINE_MAX_ISA: return static_cast<int32_t>(choose_isa(Isa::amx).isa);
        case RNN_ENGINE_THREADS: return machine_.threads;
        default: fail_unknown_key(key, "an engine query, from RNN_ENGINE_KIND on");
        }
    }

    const std::string &description() const override { return description_; }

private:
    bool is_default(Isa option) const {
        return option == Isa::best && environment_cap_ == Isa::best;
    }

    KernelChoice choose_isa(Isa option) const {
        KernelChoice choice{widest_, "the widest that this CPU has"};
        const auto cap = [&](Isa limit, const char *reason) {
            if (limit != Isa::best && limit < choice.isa) choice = {limit, reason};
        };
        if (is_default(option))
            cap(widest_tested, "the widest tested on hardware; RNN_MAX_ISA reaches a wider one");
        cap(environment_cap_, "capped by RNN_MAX_ISA in the environment");
        cap(option, "capped by RNN_OPTION_MAX_ISA");
        return choice;
    }

    bool has_layer_for_amx(const Model &model, Precision precision, const Options &options) const {
        if (options.training) return false;
        const auto kernels = x64::create_kernels(Isa::amx, inspection_);
        return std::ranges::any_of(
            choose_precisions(model.structure(), precision, options, *kernels, machine_),
            [&](Precision chosen) { return kernels->format_for(chosen).for_matrix_unit; });
    }

    const Machine machine_ = Machine::detect();
    const Isa widest_ = x64::widest_isa();
    const Isa environment_cap_ = isa_from_environment();
    const portable::Vectors vectors_ =
        is_capped_below_avx2() ? portable::Vectors::baseline : portable::Vectors::widest;
    const x64::Inspection inspection_{environment_flag("RNN_JIT_DUMP"),
                                      environment_flag("RNN_JIT_PROFILE")};
    const std::string description_ =
        concat("cpu with ", name_of(widest_), " (static kernels for ", name_of(vectors_), "), ",
               counted(machine_.threads, "thread"), ", ", machine_.level1_bytes / 1024,
               " KiB of L1 and ", machine_.level2_bytes / 1024, " KiB of L2 cache per core");
};

} // namespace

std::vector<Precision> choose_precisions(const Structure &structure, Precision wanted,
                                         const Options &options, const KernelFactory &kernels,
                                         const Machine &machine) {
    const int64_t all_bytes = std::max(multiplied_bytes(structure), options.graph_weight_bytes);
    // Weights that stay in a core's own cache may be read faster than it widens them. With 16 lanes
    // that holds on any core for those that a sequence keeps in the L1 cache.
    const auto widening_costs_time = [&](const Layer &layer) {
        if (kernels.format_for(wanted).encodes_source() || all_bytes > machine.level2_bytes * 3 / 4)
            return false;
        return machine.widening_holds_up_multiplies ||
               (kernels.lanes() == 16 && layer.is_recurrent() &&
                layer.weight_shape(Role::hidden_weights).count() * float_bytes <=
                    machine.level1_bytes);
    };
    std::vector<Precision> precisions;
    for (const Layer &layer : structure.layers) {
        const bool is_narrow =
            options.force_precision || wanted == Precision::static_int8 ||
            (!widening_costs_time(layer) && multiplied_bytes(layer) != 0 &&
             gains_by(wanted, layer.weight_shape(Role::input_weights).all_rows(),
                      multiplied_bytes(layer), all_bytes > machine.level2_bytes, kernels));
        precisions.push_back(is_narrow && multiplied_bytes(layer) != 0 ? wanted : Precision::f32);
    }
    return precisions;
}

Machine Machine::detect() {
    constexpr int64_t kib = 1024;
    return {static_cast<int>(std::min<int64_t>(default_thread_count(), cores_in_quota())),
            cache_bytes(1, 32 * kib),
            cache_bytes(2, 512 * kib),
            cache_bytes(3, 8192 * kib),
            is_intel(),
            distance_between_cores()};
}

std::shared_ptr<const Engine> create_engine() { return std::make_shared<CpuEngine>(); }

} // namespace rnnc::cpu
