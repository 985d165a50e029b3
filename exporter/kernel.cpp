#include "exporter/kernel.hpp"

#include "expr/printer.hpp"

namespace rnnc::exporter {

Argument Argument::operator+(int64_t further) const {
    Argument moved = *this;
    moved.offset += further;
    return moved;
}

// The parentheses keep a pointer from leaving its array on the way.
Argument Argument::operator+(const Index &further) const {
    if (further.is_zero()) return *this;
    const std::string sum = further.text(offset);
    const bool is_one_term = sum.find_first_of("+-") == std::string::npos;
    return is_one_term ? concat(base, " + ", sum) : concat(base, " + (", sum, ")");
}

std::string Argument::text() const {
    return offset == 0 ? base : concat(base, offset < 0 ? " - " : " + ", std::abs(offset));
}

std::string KernelCall::text() const {
    std::vector<std::string> texts(arguments.size());
    std::ranges::transform(arguments, texts.begin(), &Argument::text);
    return concat(function, "(", join(texts, ", "), ")");
}

void Loops::open(Code &code, size_t first, size_t last) const {
    for (size_t axis = first; axis < last; ++axis)
        if (sizes[axis] != 1) code.open_loop(concat(std::string(1, letter), axis), sizes[axis]);
}

Index Loops::index(std::span<const int64_t> strides) const {
    Index sum;
    for (size_t axis = 0; axis < strides.size(); ++axis)
        if (sizes[axis] != 1) sum.add(concat(std::string(1, letter), axis), strides[axis]);
    return sum;
}

Kernel::Parameter &Kernel::parameter_for(const Argument &outer, CType type,
                                         const std::string &name) {
    for (Parameter &parameter : parameters_)
        if (parameter.outer.base == outer.base && parameter.outer.scratch == outer.scratch)
            return parameter;
    return parameters_.emplace_back(Parameter{outer, type, names_.take(name)});
}

Argument Kernel::reads(const Argument &outer, CType type, const std::string &name) {
    const Parameter &parameter = parameter_for(outer, type, name);
    return {parameter.name, outer.offset - parameter.outer.offset};
}

Argument Kernel::writes(const Argument &outer, CType type, const std::string &name) {
    parameter_for(outer, type, name).is_written = true;
    return reads(outer, type, name);
}

Argument Kernel::temporary(int64_t floats, const std::string &name) {
    return writes(Argument(std::make_shared<graph::Block>(graph::DataType::f32, floats)),
                  float_type, name);
}

void Kernel::fail_if(const std::string &condition, std::string_view status) {
    line("if (", condition, ") return ", file.status(status), ";");
    may_fail_ = true;
}

std::vector<std::string> Kernel::compute(Graph graph,
                                         const std::function<std::string(int)> &input) {
    std::vector<std::string> inputs;
    for (const int number : graph.prune()) inputs.push_back(input(number));
    const std::string statements =
        print_graph(graph, inputs, [](float number) { return literal(number); });
    for (const std::string_view printed : split(statements, '\n')) {
        // C's own sqrt is for doubles.
        std::string statement(printed);
        if (const size_t at = statement.find("sqrt("); at != std::string::npos)
            statement.insert(statement.find('(', at), "f");
        if (!statement.empty()) line(statement);
    }
    std::vector<std::string> outputs;
    for (const int node : graph.outputs()) outputs.push_back(name_of_node(node));
    return outputs;
}

KernelCall Kernel::finish(std::string_view kind) {
    close_to(1);
    if (may_fail_) line("return ", file.status("OK"), ";");
    KernelCall call{.function = {}, .arguments = {}, .may_fail = may_fail_};
    std::vector<std::string> declarations;
    for (const auto &[outer, type, name, is_written] : parameters_) {
        declarations.push_back(is_written ? concat(type.name, " *restrict ", name)
                                          : concat("const ", type.name, " *", name));
        call.arguments.push_back(outer);
    }
    call.function =
        file.add_kernel(kind, may_fail_ ? "int" : "void",
                        parameters_.empty() ? "void" : join(declarations, ", "), text());
    return call;
}

} // namespace rnnc::exporter
