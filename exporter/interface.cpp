#include "exporter/interface.hpp"

#include "exporter/source_file.hpp"

namespace rnnc::exporter {

CType port_type(graph::DataType type) {
    using enum graph::DataType;
    switch (type) {
    case u8:
    case boolean: return {"uint8_t", 1};
    case s8: return int8_type;
    case u16: return {"uint16_t", 2};
    case s16: return int16_type;
    case s32: return int32_type;
    case s64: return int64_type;
    default: return float_type;
    }
}

void Record::add(CType type, const std::string &name, std::optional<int64_t> count,
                 const std::string &note) {
    const int64_t elements = std::max<int64_t>(count.value_or(1), 1); // C has no empty array
    const auto narrower = std::ranges::find_if(
        members_, [&](const Member &each) { return each.type.bytes < type.bytes; });
    members_.insert(narrower,
                    {type, count ? concat(name, "[", elements, "]") : name, elements, note});
    check_size("the size in bytes of the state or the scratch", bytes(), 0, max_object_bytes);
}

int64_t Record::alignment() const { return members_.empty() ? 4 : members_.front().type.bytes; }

int64_t Record::bytes() const {
    int64_t total = members_.empty() ? 4 : 0;
    for (const Member &member : members_) total += member.type.bytes * member.count;
    return round_up(total, alignment());
}

void Record::print(Code &code, const std::string &name) const {
    code.open("typedef struct ", name);
    for (const auto &[type, declaration, count, note] : members_) {
        if (!note.empty()) code.line(comment(note));
        code.line(type.name, " ", declaration, ";");
    }
    if (members_.empty()) code.line("int32_t unused;");
    code.close(concat(" ", name, ";"));
}

// With these beginnings, no name is a keyword or one of the C library's.
Interface::Interface(const LoweredModel &model, std::string name)
    : model_(model), name_(std::move(name)) {
    Identifiers names;
    for (const char *ending : {"state", "scratch", "status", "reset", "run", "flush"})
        names.take(named(ending));
    const auto take = [&](const char *beginning, const std::string &port) {
        const std::string word = word_from(port);
        return names.take(concat(beginning, word.empty() ? "port" : word));
    };
    for (const LoweredInput &input : model.inputs)
        input_names.push_back(input.role == LoweredInput::Role::argument ? take("in_", input.name)
                              : input.role == LoweredInput::Role::carried
                                  ? take("carried_", input.name)
                                  : "");
    for (const LoweredOutput &output : model.outputs)
        output_names.push_back(output.carried_to.empty() ? take("out_", output.name) : "");
}

std::vector<Interface::Parameter> Interface::parameters() const {
    std::vector<Parameter> all{{"state", named("state") + " *state", true},
                               {"scratch", named("scratch") + " *scratch", true}};
    for (size_t index = 0; index < input_names.size(); ++index)
        if (const LoweredInput &input = model_.inputs[index];
            input.role == LoweredInput::Role::argument)
            all.push_back({input_names[index],
                           concat("const ", port_type(input.type).name, " *", input_names[index]),
                           !input.steps});
    for (size_t index = 0; index < output_names.size(); ++index)
        if (const LoweredOutput &output = model_.outputs[index]; output.carried_to.empty())
            all.push_back({output_names[index],
                           concat(port_type(output.type).name, " *", output_names[index]),
                           output.steps.has_value()});
    return all;
}

std::string Interface::signature(bool of_flush) const {
    std::vector<std::string> declarations;
    for (const Parameter &parameter : parameters())
        if (!of_flush || parameter.is_for_flush) declarations.push_back(parameter.declaration);
    return concat(named("status"), " ", named(of_flush ? "flush" : "run"), "(",
                  join(declarations, ", "), ")");
}

std::vector<Interface::Array> Interface::arrays() const {
    std::vector<Array> all;
    const auto add = [&](const std::string &name, const auto &port) {
        std::string description = concat(in_quotes(port.name), ", ", port_type(port.type).name, " ",
                                         shape_text(port.shape));
        if (port.steps && port.steps->timing)
            description += concat(", with the steps along axis ", port.steps->timing->axis);
        all.push_back({name, description, graph::count_of(port.shape)});
    };
    for (size_t index = 0; index < input_names.size(); ++index)
        if (model_.inputs[index].role == LoweredInput::Role::argument)
            add(input_names[index], model_.inputs[index]);
    for (size_t index = 0; index < output_names.size(); ++index)
        if (!output_names[index].empty()) add(output_names[index], model_.outputs[index]);
    return all;
}

std::vector<std::string> Interface::describe_arguments() const {
    std::vector<std::string> lines;
    for (const Array &array : arrays())
        lines.push_back(concat(array.name, ": ", array.description));
    return lines;
}

void Interface::print_sizes(Code &code) const {
    for (const auto &[name, description, count] : arrays()) {
        code.line(comment(description));
        code.line("#define ", macro_prefix(), in_capitals(name), "_COUNT ", count);
    }
    if (!model_.form) return;
    code.line(comment("In steps of the inputs: a call, and how late the outputs come."));
    code.line("#define ", macro_prefix(), "CHUNK_STEPS ", model_.periods * model_.form->period);
    code.line("#define ", macro_prefix(), "DELAY_STEPS ", model_.form->delay);
}

void Interface::print_functions(Code &code) const {
    code.line(comment("Starts a new stream or sequence. Call it before the first run."));
    code.line("void ", named("reset"), "(", named("state"), " *state);");
    code.line();
    code.line(
        comment("Each array is dense, in C order, and apart from the others. An output may be "
                "NULL. A run that fails leaves the state as it was."));
    code.line(signature(false), ";");
    if (!model_.needs_flush()) return;
    code.line();
    code.line(
        comment("Gives one more chunk of the outputs, once the input has ended. Past their own "
                "end come zeros."));
    code.line(signature(true), ";");
}

std::string Interface::header() const {
    const std::string prefix = macro_prefix();
    Code code;
    for (const char *directive : {"#ifndef ", "#define "})
        code.line(directive, prefix, "H_INCLUDED");
    for (const char *text :
         {"", "#include <stdint.h>", "", "#ifdef __cplusplus", "extern \"C\" {", "#endif", ""})
        code.line(text);
    print_sizes(code);
    code.line();
    code.open("typedef enum ", named("status"));
    code.line(prefix, "OK = 0,");
    code.line(prefix, "BAD_INDEX = 1, /* a token or an index is outside its table */");
    code.line(prefix, "BAD_LENGTH = 2, /* a row's length is negative, or past the steps */");
    code.line(prefix, "DIVISION_BY_ZERO = 3, /* of integers */");
    code.line(prefix, "FLUSHED = 4 /* the stream has ended, and needs a reset */");
    code.close(concat(" ", named("status"), ";"));
    code.line();
    code.line(comment("What passes from one run to the next. Each stream has its own, and a copy "
                      "is as good as the original."));
    state.print(code, named("state"));
    code.line();
    code.line(comment("Needed only during a call, so streams that take turns may share one."));
    scratch.print(code, named("scratch"));
    code.line();
    print_functions(code);
    for (const char *text : {"", "#ifdef __cplusplus", "}", "#endif", "", "#endif"})
        code.line(text);
    return code.text();
}

} // namespace rnnc::exporter
