// Prints a program's stages as the functions that the hand-written kernels call. Forward and
// backward stages are alike here.
//
// A kernel takes one product and then finishes its sums. So a product that needs nothing from the
// steps is taken beforehand for all of them, and waits in a buffer of sums. Where a step's stage
// has several others, each but the last becomes a stage of its own that only stores there.
#pragma once

#include "opencl/layout.hpp"
#include "opencl/tiling.hpp"
#include "opencl/weights.hpp"

namespace rnnc::opencl {

// As many as the Job of kernels/stage_job.cl has.
inline constexpr size_t max_operands = 5;

// Neighbouring gates of one matrix, times one source. If it is transposed, the source goes on
// through as many parts, and the gates make one sum.
struct Product {
    ProductShape shape(const Program &program) const;

    Term first;
    Range gates;
    int64_t first_sum = 0; // within a row of the sums
};

// What one launch of a step does.
struct PrintedStage {
    std::string text;
    ProductShape shape;      // one without a product has no depth
    bool is_carried = false; // its product reads what the step before has written

    bool operator==(const PrintedStage &) const = default;
};

// Of a Stage, or of one Recurrence.
struct LoweredStages {
    std::vector<ValueId> operands;
    std::vector<Product> hoisted;
    std::vector<PrintedStage> stages;
    std::vector<int32_t> table;
    int64_t sums_width = 0;
    // All that one unit reads of another's is posted, as kernels/sequence.cl needs.
    bool posts_all = false;
};

// The start of a program, and then each stage's functions with `kernels` after them.
std::string text_of(std::span<const PrintedStage> stages, std::string_view start,
                    std::string_view kernels);

// Outside a Scan there is no recurrence. The sums of both directions share their rows, so the
// caller says where this one's lie. Refuses stages with more than max_operands values.
LoweredStages lower_stages(const Program &program, const Layout &layout, const Weights &weights,
                           std::span<const Stage> stages, const Recurrence *recurrence,
                           Columns sums);

} // namespace rnnc::opencl
