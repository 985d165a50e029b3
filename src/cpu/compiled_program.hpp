// A program with what the CPU adds to it: a place for each value, and kernels and packed weights
// for each stage. Sizes count floats. How threads share the work is decided for each call
// (schedule.hpp).
#pragma once

#include "cpu/layout.hpp"
#include "cpu/weights.hpp"

namespace rnnc::cpu {

struct CompiledStage {
    float *weights = nullptr;
    int64_t vector_count = 0;
    int64_t vector_grain = 1; // of a thread's share, and fit for both kernels

    const Kernel *kernel = nullptr;
    // Takes alone a product that needs nothing from the Scan's own steps. With few rows it is worth
    // taking for many steps at once. Null if there is no such product, or no Scan.
    const Kernel *hoisting_kernel = nullptr;

    // What one row costs for each vector of units, in vector instructions of f32.
    int64_t hoistable_multiplies = 0;
    int64_t other_multiplies = 0;
    int64_t graph_operations = 0;
};

// A Stage, or the stages of one Recurrence, with the value behind each of their kernels' buffers.
struct BoundStages {
    struct Operand {
        Buffer buffer;
        ValueId value;
        int64_t offset; // so that directions which use different parts can share a kernel
    };

    // At the first row at hand. The states and the partial sums are left to the Scan.
    void point_at_operands(Sweep &sweep, const Memory &memory) const {
        for (const auto &[buffer, value, offset] : operands)
            sweep.buffers[buffer] = memory.start_of(value) + offset;
    }

    std::vector<Operand> operands;
    RowStrides strides{};
    RowStrides step_strides{};
    std::vector<CompiledStage> stages;
};

// What the buffers hold in a product whose depth counts positions: total += left^T right.
inline constexpr Buffer left_buffer{0};
inline constexpr Buffer zeros_buffer{1};
inline constexpr Buffer total_buffer{2};
inline constexpr Buffer right_buffer = weight_buffer;

struct CompiledInstruction {
    const Instruction &source;
    std::vector<BoundStages> bound{};               // of a Stage, or for each direction of a Scan
    std::vector<const Kernel *> gradient_kernels{}; // for each item of an Accumulate of products
    std::vector<CompiledInstruction> body{};        // of Segments
};

// What the cost model knows of one layer's forward work.
struct LayerWork {
    Precision precision;
    ProductFormat format;
    bool is_recurrent = false;
    int direction_count = 1;
    std::vector<CompiledStage> stages{}; // of its first direction
    int64_t weight_bytes = 0;
    // For a profile.
    int64_t multiply_adds = 0; // at each position
    std::string description{};
};

// Owns a plan's kernels. Stages of one shape share theirs.
class KernelCache {
public:
    explicit KernelCache(const KernelFactory &factory) : factory(factory) {}

    const Kernel *find_or_create(const KernelSpec &spec, const std::string &name);
    std::vector<std::unique_ptr<Kernel>> release() && { return std::move(kernels_); }

    const KernelFactory &factory;

private:
    std::vector<KernelSpec> specs_;
    std::vector<std::unique_ptr<Kernel>> kernels_;
};

// Where two threads can overlap a stack's layers in time. The first takes a chunk of steps through
// the instructions before this one, while the second takes the chunk before through the rest.
struct Relay {
    static constexpr int64_t most_rows = 8;

    size_t first_instruction;
    int first_layer;
    std::vector<ValueId> handed_over;
};

// It points into its own program, and so stays where it is.
struct CompiledProgram {
    // `layers` has each one's precision and format. Refuses what the CPU cannot run.
    CompiledProgram(Program program, std::vector<LayerWork> layers, CpuWeights &weights,
                    KernelCache &kernels);
    CompiledProgram(const CompiledProgram &) = delete;
    CompiledProgram &operator=(const CompiledProgram &) = delete;
    ~CompiledProgram() = default;

    // For Memory::arrays, from this index on. No instruction stores to the input or the attention.
    std::array<float *, array_count> arrays_of(const Call &call, int64_t index) const {
        const auto from = [&](const void *array, int64_t width) {
            return array != nullptr
                       ? static_cast<float *>(const_cast<void *>(array)) + index * width
                       : nullptr;
        };
        return {nullptr,
                call.tokens != nullptr ? from(call.tokens, 1)
                                       : from(call.input.plain(), input_width),
                from(call.attention, 1), from(call.output.plain(), output_width)};
    }

    const Program source;
    const CpuWeights &weights;
    const int64_t lanes;
    const int64_t input_width;
    const int64_t output_width;
    const Layout layout;
    std::vector<LayerWork> layers;
    std::vector<CompiledInstruction> forward;
    std::vector<CompiledInstruction> backward;
    std::optional<Relay> relay;

    int64_t weight_bytes = 0;
    // The widest rows of each kind, in whole cache lines.
    int64_t partial_sum_width = 0;
    int64_t encoded_width = 0;
    const Kernel *exponentials = nullptr; // if it has a softmax
    // For sums to start from, and in place of vectors that are not set.
    std::vector<float> zeros;
    std::vector<float> ones;
};

// Of a forward instruction on so many positions.
Profile::Work work_of(const CompiledProgram &program, const CompiledInstruction &instruction,
                      int64_t positions);
void lap(Profile &profile, const CompiledProgram &program, const CompiledInstruction &instruction,
         int64_t positions, int threads);

} // namespace rnnc::cpu
