#include "opencl/compiled_program.hpp"

#include <utility>

namespace rnnc::opencl {
namespace {

// The padding of a gradient holds zeros, so such products leave zeros there without a mask.
bool only_takes_back(const Stage &stage) {
    const Sum *terms = stage.inputs.empty() ? nullptr : std::get_if<Sum>(stage.inputs.data());
    return stage.graph.nodes().size() == 1 && stage.outputs.size() == 1 && terms != nullptr &&
           !terms->empty() && std::ranges::all_of(*terms, &Term::is_transposed);
}

void compile_stages(const CompiledProgram &program, CompiledInstruction &compiled) {
    const auto *stage = std::get_if<Stage>(&compiled.source.work);
    const auto *scan = std::get_if<Scan>(&compiled.source.work);
    const auto lower = [&](size_t direction, Columns sums) {
        const Recurrence *recurrence = scan != nullptr ? &scan->directions[direction] : nullptr;
        if (recurrence != nullptr) check_states(program.source, *recurrence);
        return lower_stages(program.source, program.layout, program.kit.weights,
                            recurrence != nullptr ? recurrence->stages : std::span(stage, 1),
                            recurrence, sums);
    };
    // The first lowering only measures the sums.
    std::vector<int64_t> first_sums(scan != nullptr ? scan->directions.size() : 1);
    for (size_t direction = 0; direction < first_sums.size(); ++direction)
        first_sums[direction] = std::exchange(
            compiled.sums_width, compiled.sums_width + lower(direction, {}).sums_width);
    std::vector<LoweredStages> directions;
    for (const int64_t first_sum : first_sums) {
        directions.push_back(lower(directions.size(), {compiled.sums_width, first_sum}));
        std::ranges::copy(directions.back().hoisted, std::back_inserter(compiled.products));
    }
    if (stage != nullptr && only_takes_back(*stage))
        compiled.sums_width = 0;
    else
        compiled.stages.emplace(program.kit.device, program.kit.weights, program.kit.format,
                                std::move(directions), scan != nullptr);
}

void check_row_function(const CompiledProgram &program, const RowFunction &function) {
    if (function.kind == RowFunction::Kind::drop_out || function.kind == RowFunction::Kind::sum)
        return;
    const int64_t width = program.source.width_of(function.to);
    program.kit.row_kernels.check_width(program.kit.device, width);
    for (const View view : {function.from, function.to})
        if (program.layout.columns_of(view).stride != width)
            fail(RNN_UNSUPPORTED, "on OpenCL a softmax or a normalization takes whole values");
}

std::vector<CompiledInstruction> compile(CompiledProgram &program,
                                         std::span<const Instruction> instructions) {
    std::vector<CompiledInstruction> list;
    for (const Instruction &instruction : instructions) {
        CompiledInstruction &compiled = list.emplace_back(CompiledInstruction{instruction});
        const Instruction::Work &work = instruction.work;
        if (std::holds_alternative<Segments>(work))
            fail(RNN_UNSUPPORTED, "on OpenCL a program takes a call as one segment");
        if (std::holds_alternative<Stage>(work) || std::holds_alternative<Scan>(work))
            compile_stages(program, compiled);
        if (const auto *function = std::get_if<RowFunction>(&work))
            check_row_function(program, *function);
        program.sums_width = std::max(program.sums_width, compiled.sums_width);
    }
    return list;
}

} // namespace

Toolkit::Toolkit(const Queue &queue, const Model &model, const Program &program,
                 Precision precision, bool for_training)
    : device(queue.device), structure(model.structure()),
      format(format_definitions(precision, precision == Precision::static_int8 ? model.data_coding()
                                                                               : Coding{})),
      weights(queue, model, program, precision, for_training), copier(device), row_kernels(device),
      by_matrix(device, weights, format) {
    if (for_training) by_numbers.emplace(device, weights, format_definitions(Precision::f32));
}

CompiledProgram::CompiledProgram(Program program, const Toolkit &kit)
    : source(std::move(program)), kit(kit), layout(source) {
    forward = compile(*this, source.forward);
    backward = compile(*this, source.backward);
}

int64_t CompiledProgram::chunk_steps(int64_t steps, int64_t batch) const {
    constexpr int64_t most_floats = 8 << 20; // in one buffer
    // A record holds all the steps anyway.
    if (source.needs_all_steps || !backward.empty()) return steps;
    int64_t widest = sums_width;
    for (const MemoryPlan::Block &block : layout.plan(true).blocks)
        if (block.rows == Rows::positions) widest = std::max(widest, block.width);
    return std::min(steps, divide_up(most_floats, batch * widest));
}

} // namespace rnnc::opencl
