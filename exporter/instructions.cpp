// Map, Reduce and Indexed. A Stage is in stage.cpp, and Layers are in chain.cpp.
#include "exporter/instructions.hpp"

namespace rnnc::exporter {
namespace {

using Function = graph::Map::Function;
using Reduction = graph::Reduce::Kind;

// These two are of the variables a and b.
const char *integer_expression(Function function) {
    switch (function) {
    case Function::add: return "wrapping_sum(a, b)";
    case Function::subtract: return "wrapping_sum(a, wrapping_product(b, -1))";
    case Function::multiply: return "wrapping_product(a, b)";
    case Function::divide: return "b == -1 ? wrapping_product(a, b) : a / b";
    case Function::floored_remainder: return "floored_remainder(a, b)";
    case Function::truncated_remainder: return "b == -1 ? 0 : a % b";
    case Function::power: return "integer_power(a, b)";
    case Function::minimum: return "smaller_integer(a, b)";
    case Function::maximum: return "larger_integer(a, b)";
    case Function::less: return "a < b";
    case Function::equal: return "a == b";
    case Function::checked_index: return "a < 0 ? a + b : a";
    case Function::wrap_unsigned: return "a & (((int64_t)1 << b) - 1)";
    case Function::wrap_signed: return "(int64_t)((uint64_t)a << (64 - b)) >> (64 - b)";
    default: fail(RNN_INTERNAL_ERROR, "a function of integers has no expression");
    }
}

const char *float_expression(Function function) {
    switch (function) {
    case Function::truncated_remainder: return "fmodf(a, b)";
    case Function::power: return "powf(a, b)";
    case Function::logarithm: return "logf(a)";
    case Function::sine: return "sinf(a)";
    case Function::cosine: return "cosf(a)";
    case Function::round_to_f16: return "round_to_f16(a)";
    case Function::round_to_bf16: return "round_to_bf16(a)";
    default: fail(RNN_INTERNAL_ERROR, "a function of floats has no expression");
    }
}

std::string joining(Reduction kind, bool of_integers, const std::string &a, const std::string &b) {
    const auto call = [&](const char *function) { return concat(function, "(", a, ", ", b, ")"); };
    switch (kind) {
    case Reduction::product: return of_integers ? call("wrapping_product") : concat(a, " * ", b);
    case Reduction::minimum: return call(of_integers ? "smaller_integer" : "smaller");
    case Reduction::maximum: return call(of_integers ? "larger_integer" : "larger");
    default: return of_integers ? call("wrapping_sum") : concat(a, " + ", b);
    }
}

const char *neutral_for(Reduction kind, bool of_integers) {
    switch (kind) {
    case Reduction::product: return "1";
    case Reduction::minimum: return of_integers ? "INT64_MAX" : "INFINITY";
    case Reduction::maximum: return of_integers ? "INT64_MIN" : "-INFINITY";
    default: return "0";
    }
}

// The part of a Reduce's kernel for one row, within the instruction's loops.
class RowReducer {
public:
    RowReducer(Places &places, Kernel &kernel, const graph::Reduce &reduce, const Loops &loops)
        : places_(places), kernel_(kernel), reduce_(reduce), loops_(loops),
          type_(type_of(*reduce.input.block)), output_(places.write(kernel, reduce.output, "y")) {}

    void fold() {
        // The library sums in doubles, and a float alone is as good only for a few numbers.
        constexpr int64_t longest_plain_sum = 4;
        const bool runs = reduce_.kind == Reduction::running_sum;
        const bool of_integers = type_ == int64_type;
        const bool is_paired =
            !of_integers &&
            (runs || (reduce_.kind == Reduction::sum && reduce_.length > longest_plain_sum));
        const std::string total = is_paired ? "total[0]" : "total";
        kernel_.line(type_.name, is_paired ? " total[2] = {0, 0}" : " total = ",
                     is_paired ? "" : neutral_for(reduce_.kind, of_integers), ";");
        // Two floats take the place of the library's double.
        const Index turn = loops_.index(packed_strides(loops_.sizes));
        const bool continues = reduce_.first_totals.exists();
        if (continues)
            kernel_.line("memcpy(&total, &",
                         kernel_.reads(places_.of(reduce_.first_totals), int64_type, "first")[turn],
                         ", sizeof total);");
        if (reduce_.length != 0) {
            kernel_.open_loop("k", reduce_.length);
            if (is_paired)
                kernel_.line("add_to_total(total, ", element("k"), ");");
            else
                kernel_.line("total = ", joining(reduce_.kind, of_integers, total, element("k")),
                             ";");
            if (runs) kernel_.line(result("k"), " = ", total, ";");
            kernel_.close();
        }
        if (!runs) kernel_.line(output_.at(loops_), " = ", total, ";");
        if (continues)
            kernel_.line("memcpy(&",
                         kernel_.writes(places_.of(reduce_.last_totals), int64_type, "last")[turn],
                         ", &total, sizeof total);");
    }

    // Each element is inserted among those kept so far. A NaN comes before any number.
    void order() {
        kernel_.open_loop("k", reduce_.length);
        kernel_.line("int32_t place = k < ", reduce_.kept, " ? k : ", reduce_.kept, ";");
        kernel_.open("for (; place > 0; --place)");
        kernel_.line("const int32_t other = (int32_t)", result("(place - 1)"), ";");
        kernel_.line("const ", type_.name, " a = ", element("k"), ", b = ", element("other"), ";");
        kernel_.line("if (!(a ", reduce_.kind == Reduction::smallest_first ? "<" : ">", " b",
                     type_ == float_type ? " || (isnan(a) && !isnan(b))" : "", ")) break;");
        kernel_.line("if (place < ", reduce_.kept, ") ", result("place"), " = other;");
        kernel_.close();
        kernel_.line("if (place < ", reduce_.kept, ") ", result("place"), " = k;");
        kernel_.close();
    }

private:
    std::string element(const char *at) {
        const Argument start = kernel_.reads(places_.of(reduce_.input), type_, "x");
        return start[loops_.index(reduce_.input.strides).add(at, reduce_.step)];
    }
    std::string result(const char *at) const { return output_.at(loops_, Index().add(at, 1)); }

    Places &places_;
    Kernel &kernel_;
    const graph::Reduce &reduce_;
    const Loops &loops_;
    CType type_;
    Operand output_;
};

} // namespace

KernelCall kernel_for(Places &places, const graph::Map &map, const graph::Shape &shape) {
    Kernel kernel(places.file);
    const Loops loops{shape};
    const Function function = map.function;
    const CType from = type_of(*map.first.block);
    const std::string output = places.write(kernel, map.output, "y").at(loops);
    const std::string first = places.read(kernel, map.first, shape, "x").at(loops);
    loops.open(kernel);
    if (function == Function::copy) {
        const char *conversion = from == type_of(*map.output.block) ? ""
                                 : from == float_type               ? "truncated"
                                                                    : "(float)";
        kernel.line(output, " = ", *conversion != 0 ? concat(conversion, "(", first, ")") : first,
                    ";");
        return kernel.finish("copy");
    }
    kernel.line("const ", from.name, " a = ", first, ";");
    if (from == int64_type || function == Function::truncated_remainder ||
        function == Function::power) {
        const Operand second = places.read(kernel, map.second, shape, "x");
        // Not const, since compilers would warn of dividing by a 0 that is never reached.
        kernel.line(from.name, " b = ", second.at(loops), ";");
        if (from == int64_type && function >= Function::divide &&
            function <= Function::truncated_remainder &&
            (second.number.empty() || second.number == "0"))
            kernel.fail_if("b == 0", "DIVISION_BY_ZERO");
    }
    if (function == Function::checked_index) kernel.fail_if("a < -b || a >= b", "BAD_INDEX");
    kernel.line(output, " = ",
                from == int64_type ? integer_expression(function) : float_expression(function),
                ";");
    return kernel.finish("map");
}

KernelCall kernel_for(Places &places, const graph::Reduce &reduce, const graph::Shape &shape) {
    Kernel kernel(places.file);
    const Loops loops{shape};
    RowReducer row(places, kernel, reduce, loops);
    loops.open(kernel);
    reduce.kind >= Reduction::largest_first ? row.order() : row.fold();
    return kernel.finish("reduce");
}

// An earlier Map has checked the offsets.
KernelCall kernel_for(Places &places, const graph::Indexed &indexed, const graph::Shape &shape) {
    using Kind = graph::Indexed::Kind;
    Kernel kernel(places.file);
    const Loops loops{shape};
    const CType type = type_of(*indexed.far.block);
    const bool gathers = indexed.kind == Kind::gather;
    const Operand near = gathers ? places.write(kernel, indexed.near, "y")
                                 : places.read(kernel, indexed.near, shape, "x");
    const Operand far =
        gathers ? Operand{kernel.reads(places.of(indexed.far), type, "x"), indexed.far.strides}
                : places.write(kernel, indexed.far, "y");
    loops.open(kernel);
    kernel.line("const int32_t further = (int32_t)",
                places.read(kernel, indexed.offsets, shape, "offsets").at(loops), ";");
    const std::string here = near.at(loops);
    const std::string there = far.at(loops, Index().add("further", 1));
    const Reduction how = indexed.kind == Kind::scatter_multiply  ? Reduction::product
                          : indexed.kind == Kind::scatter_minimum ? Reduction::minimum
                          : indexed.kind == Kind::scatter_maximum ? Reduction::maximum
                                                                  : Reduction::sum;
    if (gathers)
        kernel.line(here, " = ", there, ";");
    else
        kernel.line(there, " = ",
                    indexed.kind == Kind::scatter ? here
                                                  : joining(how, type == int64_type, here, there),
                    ";");
    return kernel.finish(gathers ? "gather" : "scatter");
}

} // namespace rnnc::exporter
