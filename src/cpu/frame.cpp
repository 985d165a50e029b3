#include "cpu/frame.hpp"

namespace rnnc::cpu {

Frame::Frame(const CompiledProgram &program) : program_(program) {
    for (const CompiledInstruction &instruction : program.forward) {
        const Instruction &source = instruction.source;
        const auto *scan = std::get_if<Scan>(&source.work);
        const auto *transfer = std::get_if<Transfer>(&source.work);
        if (source.when != When::always) continue;
        for (size_t index = 0; index < instruction.bound.size(); ++index)
            add_stages(instruction, instruction.bound[index],
                       scan != nullptr ? scan->directions[index].state : no_value);
        if (transfer != nullptr && transfer->port == Port::output)
            output_ = transfer->view.value;
        else if (instruction.bound.empty() &&
                 (transfer == nullptr || !transfer->loads() ||
                  program.layout.placement(true).places[transfer->view.value].array == no_array))
            entries_.push_back({&instruction});
    }
}

void Frame::add_stages(const CompiledInstruction &instruction, const BoundStages &bound,
                       ValueId state) {
    Entry entry{&instruction, &bound, nullptr, state};
    for (const auto &[buffer, value, offset] : bound.operands) {
        const CallersArray array = program_.layout.placement(true).places[value].array;
        if (array == input_array) entry.input = buffer;
        if (array == attention_array) entry.attention = buffer;
    }
    for (const CompiledStage &stage : bound.stages) {
        entry.stage = &stage;
        entries_.push_back(entry);
    }
}

void Frame::bind(const Memory &memory) {
    memory_ = memory;
    output_rows_ = memory.start_of(output_);
    output_stride_ = program_.layout.values[output_].stride;
    for (Entry &entry : entries_) {
        for (int64_t parity = 0; entry.stage != nullptr && parity < 2; ++parity) {
            Sweep &sweep = entry.sweeps.at(parity);
            sweep = {.vectors = {0, entry.stage->vector_count}, .backward = parity != 0};
            entry.bound->point_at_operands(sweep, memory);
            sweep.buffers[weight_buffer] = entry.stage->weights;
            sweep.buffers[encoded_buffer] = memory.encoded;
            if (entry.state == no_value) continue;
            sweep.buffers[last_state_buffer] = memory.start_of(entry.state, parity);
            sweep.buffers[next_state_buffer] = memory.start_of(entry.state, parity ^ 1);
        }
    }
}

void Frame::run(const Call &call, const Machine &machine, const Schedule &alone, int64_t parity,
                Profile *profile) {
    if (profile != nullptr) profile->lap();
    for (Entry &entry : entries_) {
        if (entry.stage == nullptr) {
            Call every_step = call;
            every_step.result = Result::every_step;
            run_plain(*entry.instruction, {program_,
                                           program_.layers,
                                           machine,
                                           alone,
                                           every_step,
                                           {Result::every_step},
                                           parity,
                                           profile});
            continue;
        }
        Sweep &sweep = entry.sweeps[parity];
        // No kernel stores to these.
        sweep.buffers[entry.input] = const_cast<float *>(call.input.plain());
        sweep.buffers[entry.attention] = const_cast<float *>(call.attention);
        sweep.rows = call.batch;
        entry.stage->kernel->run(sweep);
        if (profile != nullptr && entry.stage == &entry.instruction->bound.back().stages.back())
            lap(*profile, program_, *entry.instruction, call.batch, 1);
    }
    call.output.write(Range{0, call.batch}, program_.output_width, output_rows_, output_stride_);
}

void Frame::run_plain(const CompiledInstruction &instruction, const Job &job) {
    memory_.arrays = program_.arrays_of(job.call, 0);
    memory_.arrays[output_array] = nullptr;
    Barrier unused(nullptr, 0);
    Team team({0, 1}, 0, unused);
    Runner(job, team, memory_, {{0, job.call.batch}, 1, nullptr, nullptr}).run(instruction);
}

} // namespace rnnc::cpu
