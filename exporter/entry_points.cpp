#include "exporter/entry_points.hpp"

#include "exporter/instructions.hpp"
#include "exporter/routine.hpp"

namespace rnnc::exporter {
namespace {

using InputRole = LoweredInput::Role;
using Parameters = std::vector<Interface::Parameter>;

// In periods. Past this, nothing but the distance to a stream's end matters.
constexpr int64_t far_periods = int64_t{1} << 30;

CType held_type(graph::DataType type) { return is_wide_integer(type) ? int64_type : float_type; }

KernelCall copying(const Argument &to, const Argument &from, int64_t count, CType type) {
    return {"memcpy", {to, from, concat(count, " * sizeof(", type.name, ")")}};
}

KernelCall filling(const Argument &to, int64_t count, CType type, const std::string &value) {
    return {type == float_type ? "fill_numbers" : "fill_integers", {to, concat(count), value}};
}

// The part of a caller's array that one piece has: `runs` of `length` elements, `stride` apart.
struct Share {
    template <class AnyPort>
    Share(const AnyPort &port, int64_t periods, int64_t piece_periods)
        : length(graph::count_of(port.shape)), stride(length) {
        if (!port.steps || !port.steps->timing || periods == piece_periods || length == 0) return;
        runs = graph::count_of(std::span(port.shape).first(port.steps->timing->axis));
        stride = length / runs;
        period_elements = stride / periods;
        length = period_elements * piece_periods;
    }

    int64_t runs = 1;
    int64_t length;
    int64_t stride;
    int64_t period_elements = 0; // 0 where the piece has it all
};

class EntryPoints {
public:
    EntryPoints(const LoweredModel &model, Interface &api, SourceFile &file)
        : model_(model), api_(api), file_(file), places_(file, model.has_int8_weights) {}

    void write() {
        declare_state();
        if (model_.form) {
            write_stream(*model_.form);
        } else {
            Routine routine = routine_for(model_.steady, false);
            write_routine(api_.signature(false), api_.parameters(), routine);
        }
        if (sizes_.numbers != 0) api_.scratch.add(float_type, "numbers", sizes_.numbers);
        if (sizes_.integers != 0) api_.scratch.add(int64_type, "integers", sizes_.integers);
        Code head;
        head.open("void ", api_.named("reset"), "(", api_.named("state"), " *state)");
        file_.add_function(concat(head.text(), reset_.text(), "}\n"));
    }

private:
    // ---- The state ----

    void declare_state() {
        reset_.line("memset(state, 0, sizeof *state);");
        for (size_t index = 0; index < model_.inputs.size(); ++index) {
            const LoweredInput &input = model_.inputs[index];
            const int64_t count = graph::count_of(input.shape);
            const CType type = held_type(input.type);
            if (input.role == InputRole::carried) {
                api_.state.add(type, api_.input_names[index], count,
                               concat(in_quotes(input.name), ", ", shape_text(input.shape)));
                if (input.values && count != 0)
                    reset_.line(
                        copying(carried(index), places_.of(input.values), count, type).text(), ";");
            }
            if (has_sample(input)) api_.state.add(type, concat("sample_", index), std::nullopt);
        }
        if (model_.form) declare_memories(*model_.form);
    }

    Argument carried(size_t input) const { return concat("state->", api_.input_names[input]); }
    // Even 0 may be no valid index or divisor, so the padding repeats an integer that has come.
    bool has_sample(const LoweredInput &input) const {
        return model_.edge && input.steps && is_wide_integer(input.type) &&
               graph::count_of(input.shape) != 0;
    }

    void declare_memories(const stream::Form &form) {
        for (size_t index = 0; index < form.memories.size(); ++index) {
            const stream::Memory &memory = form.memories[index];
            const CType type = held_type(memory.layout.type);
            const int64_t count =
                checked_product(graph::count_of(memory.layout.shape), memory.past());
            const std::string name = concat("memory_", index);
            api_.state.add(type, name, count,
                           memory.node != nullptr ? "for the " + memory.node->mention() : "");
            if (memory.layout.timing)
                api_.state.add(int32_type, concat("oldest_", index), std::nullopt);
            const Argument place = "state->" + name;
            places_.set(model_.memories[index].start, place);
            if (memory.filler != 0)
                reset_.line(filling(place, count, type, literal(memory.filler)).text(), ";");
        }
        if (!model_.edge) return;
        api_.state.add(int32_type, "position", std::nullopt,
                       concat("in periods of ", counted(form.period, "step")));
        if (form.lead != 0) reset_.line("state->position = ", -form.lead, ";");
        if (!model_.needs_flush()) return;
        api_.state.add(int32_type, "flushed", std::nullopt, "periods since the input ended, or -1");
        reset_.line("state->flushed = -1;");
    }

    // ---- One program ----

    // At a stream's ends it may have no input, and `is_fed` then is 0.
    Routine routine_for(const Piece &piece, bool is_at_an_end) {
        Routine routine;
        for (size_t index = 0; index < model_.inputs.size(); ++index)
            take_input(routine, index, piece.periods, is_at_an_end);
        if (is_at_an_end && model_.form) set_gauges(routine, *model_.form, piece.periods);
        std::set<const graph::Ring *> moved_rings;
        for (const graph::Instruction &instruction : piece.program.instructions) {
            const Overloaded call_for{
                [&](const graph::Delay &delay) {
                    if (!moved_rings.insert(delay.ring).second)
                        fail(RNN_INTERNAL_ERROR, "a chunk writes one of its pasts twice");
                    return exchanging(delay);
                },
                [](const graph::Loop &) -> KernelCall {
                    fail(RNN_INTERNAL_ERROR, "a loop was not written out");
                },
                [&](const auto &work) { return kernel_for(places_, work, instruction.shape); }};
            routine.add(std::visit(call_for, instruction.work), instruction.describe());
        }
        // Nothing can fail from here on.
        for (size_t index = 0; index < model_.outputs.size(); ++index)
            give_output(routine, index, piece, is_at_an_end);
        if (model_.form) keep_states(routine, *model_.form, piece.program);
        return routine;
    }

    // Between the caller's array and a dense tensor of the type that the programs hold.
    KernelCall moving(const std::string &array, graph::DataType type, const Share &share,
                      const Argument &held, bool is_output) {
        Kernel kernel(file_);
        const Loops loops{{share.runs, share.length}};
        const Argument start = Argument(array) + Index().add("first", share.period_elements);
        const Index outside = loops.index(graph::Shape{share.stride, 1});
        const Index inside = loops.index(graph::Shape{share.length, 1});
        const CType to = is_output ? port_type(type) : held_type(type);
        const CType from = is_output ? held_type(type) : port_type(type);
        const std::string target =
            kernel.writes(is_output ? start : held, to, "y")[is_output ? outside : inside];
        const std::string source =
            kernel.reads(is_output ? held : start, from, "x")[is_output ? inside : outside];
        loops.open(kernel);
        kernel.line(target, " = ",
                    type == graph::DataType::boolean ? source + " != 0"
                    : to == from                     ? source
                                                     : concat("(", to.name, ")", source),
                    ";");
        return kernel.finish("copy");
    }

    void take_input(Routine &routine, size_t index, int64_t periods, bool is_at_an_end) {
        const LoweredInput &input = model_.inputs[index];
        const std::string &name = api_.input_names[index];
        if (input.role != InputRole::argument)
            return places_.set(input.address, input.role == InputRole::carried
                                                  ? carried(index)
                                                  : places_.of(input.values));
        const Share share(input, model_.periods, periods);
        const bool may_lack = is_at_an_end && input.steps;
        const CType type = held_type(input.type);
        if (port_type(input.type) == type && share.runs == 1 && !may_lack) {
            const Argument place = Argument(name) + Index().add("first", share.period_elements);
            return places_.set(input.address, place);
        }
        const int64_t count = share.runs * share.length;
        const Argument held(std::make_shared<graph::Block>(input.type, count));
        places_.set(input.address, held);
        if (count == 0) return;
        routine.add(moving(name, input.type, share, held, false), "", may_lack ? "is_fed" : "");
        if (may_lack)
            routine.add(filling(held, count, type,
                                has_sample(input) ? concat("state->sample_", index) : "0"),
                        "", "!is_fed");
    }

    void give_output(Routine &routine, size_t index, const Piece &piece, bool is_at_an_end) {
        const LoweredOutput &output = model_.outputs[index];
        const graph::PortValue &value = piece.program.outputs[index];
        const int64_t count = graph::count_of(value.shape);
        if (count == 0) return;
        const Argument held = places_.of(value.block) + value.offset;
        for (const size_t input : output.carried_to)
            routine.add(copying(carried(input), held, count, held_type(value.type)), "",
                        is_at_an_end ? "is_fed" : "");
        if (const std::string &name = api_.output_names[index]; !name.empty())
            routine.add(
                moving(name, output.type, Share(output, model_.periods, piece.periods), held, true),
                "", name);
    }

    void write_routine(const std::string &signature, const Parameters &parameters, Routine &routine,
                       const std::string &ending = "") {
        routine.place(sizes_);
        const std::vector<std::string> bodies = routine.bodies(api_.named("status"));
        const std::string body =
            (bodies.size() == 1 ? bodies.front() : call_in_turn(bodies, parameters)) + ending;
        Code head;
        head.open(signature);
        const std::multiset<std::string> used = words_in(body);
        for (const Interface::Parameter &parameter : parameters)
            if (!used.contains(parameter.name)) head.line("(void)", parameter.name, ";");
        file_.add_function(concat(head.text(), body, return_ok(), "}\n"));
    }

    std::string return_ok() const { return concat("    return ", file_.status("OK"), ";\n"); }

    // Each body becomes a function of the parameters that it uses.
    std::string call_in_turn(std::span<const std::string> bodies, const Parameters &parameters) {
        const std::string status_type = api_.named("status");
        Code calls(1);
        calls.line(status_type, " status;");
        for (const std::string &body : bodies) {
            const std::multiset<std::string> used = words_in(body);
            std::vector<std::string> names;
            std::vector<std::string> declarations;
            for (const Interface::Parameter &parameter : parameters) {
                if (!used.contains(parameter.name)) continue;
                names.push_back(parameter.name);
                declarations.push_back(parameter.declaration);
            }
            const std::string part =
                file_.add_kernel("part", status_type, join(declarations, ", "), body + return_ok());
            calls.line("if ((status = ", part, "(", join(names, ", "), ")) != 0) return status;");
        }
        return calls.text();
    }

    // ---- Streams ----

    KernelCall exchanging(const graph::Delay &delay) {
        const int64_t index = delay.ring - model_.memories.data();
        const graph::Block &block = *delay.steps.block;
        const int64_t steps = (delay.taps - 1) * delay.gap + delay.count;
        return {"exchange_past",
                {places_.of(delay.steps), concat("state->memory_", index),
                 concat("&state->oldest_", index), concat(block.bytes() / steps),
                 concat(delay.taps), concat(delay.dilation), concat(delay.gap),
                 concat(delay.count)}};
    }

    // As StreamState::set_gauges, with all the rows at one position.
    void set_gauges(Routine &routine, const stream::Form &form, int64_t periods) {
        const auto steps = [](const std::string &count, int64_t rate, int64_t offset) {
            return Index().add("(int64_t)" + count, rate).text(offset);
        };
        const std::string to_end = model_.needs_flush() ? concat("(state->flushed < 0 ? ",
                                                                 far_periods, " : -state->flushed)")
                                                        : concat(far_periods);
        for (size_t index = 0; index < form.gauges.size(); ++index) {
            const auto &[kind, source, taps, dilation, stride] = form.gauges[index];
            const int64_t count = form.gauges[index].count_for(periods);
            const Argument gauge(
                std::make_shared<graph::Block>(graph::DataType::f32, form.rows * count));
            places_.set(model_.gauges[index], gauge);
            const std::string begun = steps("state->position", source.rate, -source.delay);
            if (kind == stream::Gauge::Kind::has_begun)
                routine.add(filling(gauge, form.rows, float_type, begun + " > 0"));
            else
                routine.add({"count_taps",
                             {gauge, concat(form.rows), concat(count), begun,
                              steps(to_end, source.rate, source.extra + source.delay), concat(taps),
                              concat(dilation), concat(stride)}});
        }
    }

    void keep_states(Routine &routine, const stream::Form &form,
                     const graph::FixedProgram &program) {
        size_t next = model_.outputs.size();
        for (size_t index = 0; index < form.memories.size(); ++index) {
            if (form.memories[index].layout.timing) continue;
            const graph::PortValue &value = program.outputs[next++];
            if (const int64_t count = graph::count_of(value.shape); count != 0)
                routine.add(copying(concat("state->memory_", index),
                                    places_.of(value.block) + value.offset, count,
                                    held_type(value.type)));
        }
    }

    // `first` is the piece's first period in the chunk.
    void write_piece(const Piece &piece, bool is_at_an_end) {
        Routine routine = routine_for(piece, is_at_an_end);
        may_fail_ = may_fail_ || routine.may_fail();
        Parameters parameters = api_.parameters();
        parameters.push_back({"first", "int32_t first", true});
        if (is_at_an_end) parameters.push_back({"is_fed", "int32_t is_fed", true});
        std::vector<std::string> declarations(parameters.size());
        std::ranges::transform(parameters, declarations.begin(),
                               &Interface::Parameter::declaration);
        Code ending(1);
        if (model_.edge)
            ending.line("if (state->position < ", far_periods,
                        ") state->position += ", piece.periods, ";");
        if (is_at_an_end && model_.needs_flush())
            ending.line("if (state->flushed >= 0 && state->flushed < ", far_periods,
                        ") state->flushed += ", piece.periods, ";");
        write_routine(concat("NOT_INLINED static ", api_.named("status"), " ",
                             is_at_an_end ? "piece_at_an_end" : "steady_piece", "(",
                             join(declarations, ", "), ")"),
                      parameters, routine, ending.text());
    }

    // What is done with a piece: before a stream's first step, within it, or after its last.
    enum class Phase { lead, fed, flush };

    std::string arguments_for(Phase phase) const {
        std::vector<std::string> arguments;
        for (const auto &[name, declaration, is_for_flush] : api_.parameters()) {
            const bool is_output = std::ranges::count(api_.output_names, name) != 0;
            const bool is_given =
                phase == Phase::fed || (is_for_flush && (phase == Phase::flush || !is_output));
            arguments.push_back(is_given ? name : "NULL");
        }
        return join(arguments, ", ");
    }

    void run_chunk(Code &code, const Piece &piece, Phase phase) const {
        const bool is_at_an_end = &piece != &model_.steady;
        code.open("for (int32_t first = 0; first < ", model_.periods,
                  " && !status; first += ", piece.periods, ")");
        code.line("status = ", is_at_an_end ? "piece_at_an_end(" : "steady_piece(",
                  arguments_for(phase), ", first",
                  !is_at_an_end         ? ""
                  : phase == Phase::fed ? ", 1"
                                        : ", 0",
                  ");");
        code.close();
    }

    void write_chunk_function(const stream::Form &form, Phase phase) {
        const bool flushes = phase == Phase::flush;
        Code code;
        code.open(api_.signature(flushes));
        code.line(api_.named("status"), " status = ", file_.status("OK"), ";");
        if (!flushes && model_.needs_flush())
            code.line("if (state->flushed >= 0) return ", file_.status("FLUSHED"), ";");
        if (may_fail_) code.line("memcpy(scratch->earlier_state, state, sizeof *state);");
        for (size_t index = 0; index < model_.inputs.size() && !flushes; ++index)
            if (has_sample(model_.inputs[index]))
                code.line("state->sample_", index, " = ", api_.input_names[index], "[0];");
        if (form.lead != 0) {
            code.open("while (state->position < 0 && !status)");
            code.line("status = piece_at_an_end(", arguments_for(Phase::lead), ", 0, 0);");
            code.close();
        }
        if (flushes) code.line("if (state->flushed < 0) state->flushed = 0;");
        if (model_.edge && flushes) {
            run_chunk(code, *model_.edge, phase);
        } else if (model_.edge && form.settling > 0) {
            code.open("if (state->position < ", form.settling, ")");
            run_chunk(code, *model_.edge, phase);
            code.otherwise();
        }
        if (!flushes) run_chunk(code, model_.steady, phase);
        code.close_to(1);
        if (may_fail_)
            code.line("if (status) memcpy(state, scratch->earlier_state, sizeof *state);");
        code.line("return status;");
        code.close();
        file_.add_function(code.text());
    }

    void write_stream(const stream::Form &form) {
        write_piece(model_.steady, false);
        if (model_.edge) write_piece(*model_.edge, true);
        // The pasts have moved on by the time that an index turns out to be wrong.
        if (may_fail_)
            api_.scratch.add(int32_type, "earlier_state", api_.state.bytes() / int32_type.bytes);
        write_chunk_function(form, Phase::fed);
        if (model_.needs_flush()) write_chunk_function(form, Phase::flush);
    }

    const LoweredModel &model_;
    Interface &api_;
    SourceFile &file_;
    Places places_;
    Code reset_{1};
    ScratchSizes sizes_;
    bool may_fail_ = false; // of a stream
};

} // namespace

void write_entry_points(const LoweredModel &model, Interface &api, SourceFile &file) {
    EntryPoints(model, api, file).write();
}

} // namespace rnnc::exporter
