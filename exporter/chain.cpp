// A call of a chain's program (program/program.hpp), as one kernel.
//
// It takes one row of the batch after another, and each in *passes* over its steps. A pass takes a
// step through all its instructions before the next, and ends only where a scan turns round. So a
// value needs room for one step, unless a later pass reads it.
#include "exporter/instructions.hpp"
#include "exporter/lowered_model.hpp"
#include "exporter/routine.hpp"

namespace rnnc::exporter {
namespace {

// A direction of a Scan, or any other instruction.
struct Task {
    const Instruction *instruction;
    const Recurrence *recurrence = nullptr;
};

struct Pass {
    bool reverse = false;
    std::vector<Task> tasks{};
};

[[noreturn]] void refuse_instruction(const Instruction &instruction) {
    fail(RNN_UNSUPPORTED, "layer ", instruction.layer, " needs a ", title_of(instruction),
         ", which cannot be exported");
}

class ChainPrinter {
public:
    ChainPrinter(Places &places, const graph::Layers &call)
        : places_(places), call_(call), chain_(dynamic_cast<const KeptChain &>(*call.executable)),
          program_(chain_.program),
          kernel_(places.file), occasion_{(call.flags & RNN_LAST_STEP) != 0 ? Result::last_step
                                          : (call.flags & RNN_FINAL_STATE) != 0
                                              ? Result::final_state
                                              : Result::every_step},
          has_lengths_(call.lengths.exists() && call.steps != 0),
          length_(has_lengths_ ? "length" : concat(call.steps)) {}

    KernelCall print() {
        find_passes();
        plan_values();
        if (call_.batch != 1) kernel_.open_loop("row", call_.batch);
        if (has_lengths_) take_length();
        for (const SessionState &state : program_.states) start(state);
        for (const auto &[reverse, tasks] : passes_) {
            if (reverse)
                kernel_.open("for (int32_t step = ", length_, " - 1; step >= 0; --step)");
            else
                kernel_.open_loop("step", length_);
            for (const Task &task : tasks) print(task);
            kernel_.close();
        }
        returns_every_step() ? clear_padding() : print_head();
        for (const graph::Layers::State &state : call_.states) give_final(state);
        return kernel_.finish("layers");
    }

private:
    // ---- Planning ----

    bool returns_every_step() const { return occasion_.result == Result::every_step; }
    ValueId held_as(ValueId value) const {
        const ValueId source = program_.values[value].picked_from;
        return returns_every_step() && source != no_value ? source : value;
    }

    void find_passes() {
        for (const Instruction &instruction : program_.forward) {
            const auto *transfer = std::get_if<Transfer>(&instruction.work);
            const auto *scan = std::get_if<Scan>(&instruction.work);
            if (!occasion_.calls_for(instruction.when)) continue;
            if (transfer != nullptr && transfer->loads()) {
                loaded_[transfer->view.value] = transfer->port;
            } else if (instruction.rows == Rows::outputs && !returns_every_step()) {
                head_.push_back({&instruction});
            } else if (scan == nullptr) {
                if (passes_.empty()) passes_.emplace_back();
                passes_.back().tasks.push_back({&instruction});
            } else {
                add_scan(instruction, *scan);
            }
        }
        if (call_.steps == 0) passes_.clear();
    }

    // The directions are independent, so the one that can join the pass at hand goes first.
    void add_scan(const Instruction &instruction, const Scan &scan) {
        const bool is_turned = !passes_.empty() && passes_.back().reverse;
        for (size_t turn = 0; turn < scan.directions.size(); ++turn) {
            const Recurrence &recurrence =
                scan.directions[is_turned ? scan.directions.size() - 1 - turn : turn];
            if (passes_.empty() || passes_.back().reverse != recurrence.reverse)
                passes_.push_back({recurrence.reverse});
            passes_.back().tasks.push_back({&instruction, &recurrence});
        }
    }

    static std::span<const Stage> stages_of(const Task &task) {
        if (task.recurrence != nullptr) return task.recurrence->stages;
        const auto *stage = std::get_if<Stage>(&task.instruction->work);
        return {stage, stage != nullptr ? 1U : 0U};
    }

    // Time is counted in passes, and the head comes last. The last tenant is for the sums.
    void plan_values() {
        const size_t end = passes_.size();
        tenants_.assign(program_.values.size() + 1, {0, SIZE_MAX, 0});
        tenants_.back() = {0, 0, end};
        for (size_t now = 0; now <= end; ++now)
            for (const Task &task : now < end ? passes_[now].tasks : head_) note_uses(task, now);
        for (ValueId value = 0; value < std::ssize(program_.values); ++value) {
            Tenant &tenant = tenants_[value];
            const int64_t width = program_.width_of({value});
            if (program_.values[value].rows == Rows::state)
                tenant = {2 * width, 0, end};
            else if (tenant.first != SIZE_MAX && !loaded_.contains(value))
                tenant.count = checked_product(width, keeps_every_step(value) ? call_.steps : 1);
        }
        memory_floats_ = place_tenants(tenants_);
    }

    void note_uses(const Task &task, size_t now) {
        std::vector<Use> uses;
        if (task.recurrence == nullptr) uses = uses_of(*task.instruction);
        for (const Stage &stage : stages_of(task)) {
            std::ranges::copy(uses_of(stage), std::back_inserter(uses));
            const int64_t sums = std::ranges::count_if(
                stage.inputs, [](const auto &input) { return std::holds_alternative<Sum>(input); });
            tenants_.back().count = std::max(tenants_.back().count, sums * stage.unit_count);
        }
        for (const Use &use : uses) {
            Tenant &tenant = tenants_[held_as(use.view.value)];
            tenant.first = std::min(tenant.first, now);
            tenant.last = now;
        }
    }

    bool keeps_every_step(ValueId value) const {
        const Rows rows = program_.values[value].rows;
        return (rows == Rows::positions || (rows == Rows::outputs && returns_every_step())) &&
               tenants_[value].first != tenants_[value].last;
    }

    // ---- Addresses ----

    Index row_index(int64_t width) const {
        return Index().add("row", call_.batch != 1 ? width : 0);
    }
    // In the caller's arrays.
    Index position_index(int64_t width) const {
        return (call_.flags & RNN_BATCH_FIRST) != 0
                   ? row_index(call_.steps * width).add("step", width)
                   : Index().add("step", call_.batch * width).add(row_index(width));
    }

    Argument memory_at(int64_t offset) {
        if (!memory_) memory_ = kernel_.temporary(memory_floats_, "memory");
        return *memory_ + offset;
    }
    Argument read(const graph::View &view, const std::string &name) {
        return kernel_.reads(places_.of(view), type_of(*view.block), name);
    }
    Argument output() { return kernel_.writes(places_.of(call_.output), float_type, "output"); }

    // At the step at hand. A state's second copy takes what this step writes.
    Argument place_of(View view, bool is_next_state = false) {
        const ValueId value = held_as(view.value);
        const int64_t width = program_.width_of({value});
        int64_t offset = is_next_state ? width : 0;
        for (int part = 0; part < view.part; ++part) offset += program_.values[value].parts[part];
        if (const auto port = loaded_.find(value); port != loaded_.end())
            return (port->second == Port::input ? read(call_.input, "input")
                                                : read(chain_.attention, "attention")) +
                   offset + position_index(width);
        return memory_at(tenants_[value].offset + offset) +
               Index().add("step", keeps_every_step(value) ? width : 0);
    }

    std::span<const float> weights_of(WeightBlock which) const {
        const WeightEntry &entry = program_.weights[which.entry];
        return share_of(chain_.model.weights_of(entry), which.block, entry.shape.blocks);
    }
    std::string constant_of(std::span<const float> numbers) {
        return places_.file.add_constant(numbers, float_type);
    }

    // ---- Statements ----

    void copy(const Argument &to, const Argument &from, int64_t count) {
        kernel_.line("memcpy(", to.text(), ", ", from.text(), ", ", count, " * sizeof(float));");
    }
    void clear(const Argument &to, int64_t count) {
        kernel_.line("memset(", to.text(), ", 0, ", count, " * sizeof(float));");
    }

    void take_length() {
        const std::string given = read(call_.lengths, "lengths")[row_index(1)];
        kernel_.fail_if(concat(given, " < 0 || ", given, " > ", call_.steps), "BAD_LENGTH");
        kernel_.line("const int32_t length = (int32_t)", given, ";");
    }

    void start(const SessionState &state) {
        for (int part = 0; part < std::ssize(state.initial_weights); ++part) {
            const View view{state.value, part};
            const int64_t size = program_.width_of(view);
            const auto given = std::ranges::find_if(call_.states, [&](const auto &each) {
                return each.layer == state.layer && each.direction_index == state.direction_index &&
                       each.state_index == part && each.initial.exists();
            });
            if (given != call_.states.end())
                copy(place_of(view), read(given->initial, "initial") + row_index(size), size);
            else if (const std::optional<int> entry = state.initial_weights[part])
                copy(place_of(view), constant_of(weights_of({*entry})), size);
            else
                clear(place_of(view), size);
        }
    }

    void give_final(const graph::Layers::State &state) {
        if (!state.final.exists()) return;
        copy(kernel_.writes(places_.of(state.final), float_type, "final") + row_index(state.size),
             place_of(
                 {program_.state_of(state.layer, state.direction_index).value, state.state_index}),
             state.size);
    }

    void clear_padding() {
        if (!has_lengths_) return;
        kernel_.open("for (int32_t step = length; step < ", call_.steps, "; ++step)");
        clear(output() + position_index(call_.output_size), call_.output_size);
        kernel_.close();
    }

    // An empty row has no last step, and gives zeros.
    void print_head() {
        const bool may_be_empty =
            occasion_.result == Result::last_step && (has_lengths_ || call_.steps == 0);
        const int outside = kernel_.depth();
        if (may_be_empty) {
            kernel_.open("if (", length_, " == 0)");
            clear(output() + row_index(call_.output_size), call_.output_size);
            kernel_.otherwise();
        }
        for (const Task &task : head_) print(task);
        kernel_.close_to(outside);
    }

    void print(const Task &task) {
        const Instruction &instruction = *task.instruction;
        for (const Stage &stage : stages_of(task)) print(stage);
        if (task.recurrence != nullptr) {
            const View state{task.recurrence->state};
            copy(place_of(state), place_of(state, true), program_.width_of(state));
        } else if (const auto *gather = std::get_if<Gather>(&instruction.work)) {
            print(*gather, instruction);
        } else if (const auto *function = std::get_if<RowFunction>(&instruction.work)) {
            print(*function, instruction);
        } else if (const auto *transfer = std::get_if<Transfer>(&instruction.work)) {
            const int64_t width = call_.output_size;
            copy(output() + (returns_every_step() ? position_index(width) : row_index(width)),
                 place_of(transfer->view), width);
        } else if (stages_of(task).empty()) {
            refuse_instruction(instruction);
        }
    }

    // The first product starts from all the biases, and each later one from what is there.
    void print(const Sum &terms, const Argument &sums, int64_t units) {
        std::vector<float> bias;
        for (const Term &term : terms) {
            if (!term.bias) continue;
            bias.resize(units);
            std::ranges::transform(bias, weights_of({*term.bias, term.matrix.block}), bias.begin(),
                                   std::plus());
        }
        Argument first(bias.empty() ? "NULL" : constant_of(bias));
        for (const Term &term : terms) {
            const Matrices matrix(places_.file, weights_of(term.matrix), units,
                                  program_.width_of(term.source),
                                  chain_.has_int8_weights ? WeightFormat::int8 : WeightFormat::f32);
            const KernelCall product =
                matrix.multiply(sums, std::exchange(first, sums), place_of(term.source),
                                matrix.weights, matrix.scales);
            kernel_.line(product.text(), ";");
        }
    }

    void print(const Stage &stage) {
        Kernel units(places_.file);
        const Loops loop{{stage.unit_count}};
        const Index unit = loop.index(graph::Shape{1});
        int64_t sums_offset = tenants_.back().offset;
        const auto read_here = [&](const Argument &place) {
            return units.reads(place, float_type, "x");
        };
        const Overloaded element_of{
            [&](const Sum &terms) {
                const Argument sums = memory_at(sums_offset);
                sums_offset += stage.unit_count;
                print(terms, sums, stage.unit_count);
                return read_here(sums)[unit];
            },
            [&](View view) { return read_here(place_of(view))[unit]; },
            [&](Broadcast one) { return read_here(place_of(one.view))[{}]; },
            [&](WeightBlock which) { return read_here(constant_of(weights_of(which)))[unit]; }};
        loop.open(units);
        const std::vector<std::string> results = units.compute(
            stage.graph, [&](int input) { return std::visit(element_of, stage.inputs[input]); });
        for (size_t index = 0; index < results.size(); ++index) {
            const auto [view, adds] = stage.outputs[index];
            const Argument place = place_of(view, program_.values[view.value].rows == Rows::state);
            units.line(units.writes(place, float_type, "y")[unit], adds ? " += " : " = ",
                       results[index], ";");
        }
        kernel_.line(units.finish("units").text(), ";");
    }

    void print(const Gather &gather, const Instruction &instruction) {
        if (gather.index == Gather::Index::token) return look_up(gather);
        const bool picks = gather.index == Gather::Index::last_step;
        if (gather.adds || (!picks && gather.index != Gather::Index::same))
            refuse_instruction(instruction);
        if (picks) kernel_.open("if (step == ", length_, " - 1)");
        copy(place_of(gather.to), place_of(gather.from), program_.width_of(gather.to));
        if (picks) kernel_.close();
    }

    void look_up(const Gather &gather) {
        const std::span<const float> table = weights_of({gather.table});
        const int64_t width = program_.width_of(gather.to);
        const int64_t size = call_.vocabulary_size;
        kernel_.line("const int64_t id = ", read(call_.input, "tokens")[position_index(1)], ";");
        kernel_.fail_if(
            concat("id < ", chain_.refuses_negative_tokens ? 0 : -size, " || id >= ", size),
            "BAD_INDEX");
        kernel_.line("const int32_t token = (int32_t)(id < 0 ? id + ", size, " : id);");
        const Index row = Index().add("token", width);
        const std::optional<ScaledRows> narrow =
            chain_.has_int8_weights ? as_int8(table, width) : std::nullopt;
        if (!narrow) return copy(place_of(gather.to), Argument(constant_of(table)) + row, width);
        const Argument codes = places_.file.add_constant<int8_t>(narrow->codes, int8_type);
        kernel_.line("widen_codes(", place_of(gather.to).text(), ", ", (codes + row).text(), ", ",
                     constant_of(narrow->scales), "[token], ", width, ");");
    }

    void print(const RowFunction &function, const Instruction &instruction) {
        using Kind = RowFunction::Kind;
        const int64_t width = program_.width_of(function.to);
        const std::string row = place_of(function.to).text();
        if (function.kind == Kind::softmax || function.kind == Kind::log_softmax)
            return kernel_.line(function.kind == Kind::softmax ? "take_softmax("
                                                               : "take_log_softmax(",
                                row, ", ", width, ");");
        if (function.kind != Kind::normalize) refuse_instruction(instruction);
        kernel_.line("standardize(", row, ", ", place_of(function.from).text(), ", ", width, ", ",
                     literal(function.epsilon), ");");
        for (const auto &[entry, operation] :
             {std::pair(function.weights, "*="), std::pair(function.bias, "+=")}) {
            if (!entry) continue;
            kernel_.open_loop("unit", width);
            kernel_.line("(", row, ")[unit] ", operation, " ", constant_of(weights_of({*entry})),
                         "[unit];");
            kernel_.close();
        }
    }

    Places &places_;
    const graph::Layers &call_;
    const KeptChain &chain_;
    const Program &program_;
    Kernel kernel_;
    Occasion occasion_;
    bool has_lengths_;
    std::string length_; // of the row at hand

    std::vector<Pass> passes_;
    std::vector<Task> head_;         // where the call returns one step, it follows the passes
    std::map<ValueId, Port> loaded_; // these are read where the caller has them
    std::vector<Tenant> tenants_;
    int64_t memory_floats_ = 0;
    std::optional<Argument> memory_;
};

} // namespace

KernelCall kernel_for(Places &places, const graph::Layers &layers, const graph::Shape & /*shape*/) {
    return ChainPrinter(places, layers).print();
}

} // namespace rnnc::exporter
