// Matrix products in their three spellings. Each only lines up the axes of its two sides.
#include "graph/operators.hpp"

#include <algorithm>

namespace rnnc::graph {
namespace {

Values general_product(Call &call) {
    Builder &builder = call.builder;
    // Since opset 29 its first input has any rank, as MatMul's does.
    if ((call[0].rank() != 2 && call.opset < 29) || call[1].rank() != 2)
        reject("its inputs are ", shape_text(call[0].shape), " and ", shape_text(call[1].shape),
               "; expected two matrices");
    const auto side = [&](size_t index, const char *flag) {
        const size_t rank = call[index].rank();
        return call.take_integer(flag, 0) != 0 && rank > 1 ? call[index].with_axis_last(rank - 2)
                                                           : call[index];
    };
    const auto scaled = [&](const Value &value, float factor) {
        if (factor != 1 && !is_floating(value.type))
            refuse("it scales integers, which is not supported");
        return factor == 1 ? value
                           : arithmetic(builder, Map::Function::multiply, value, scalar(factor));
    };
    const Value product = scaled(matrix_product(builder, side(0, "transA"), side(1, "transB")),
                                 call.take_number("alpha", 1));
    // As in BLAS, C is then not read, and so may hold anything.
    const float beta = call.take_number("beta", 1);
    if (!call.has(2) || beta == 0) return {product};
    return {arithmetic(builder, Map::Function::add, product,
                       builder.stored(scaled(call[2], beta)).broadcast_to(product.shape))};
}

// A letter for each axis. Those of an ellipsis are numbers, which count down to 1 at its end.
std::string labels_of(std::string_view term, size_t rank) {
    const size_t dots = term.find("...");
    std::string labels(term);
    if (dots != std::string_view::npos && rank + 3 >= term.size()) {
        labels.erase(dots, 3);
        for (size_t number = 1; labels.size() < rank; ++number)
            labels.insert(dots, 1, static_cast<char>(number));
    }
    const auto is_letter = [](char each) { return (each | 0x20) >= 'a' && (each | 0x20) <= 'z'; };
    if (labels.size() != rank ||
        std::ranges::count_if(term, is_letter) + (dots != std::string_view::npos ? 3 : 0) !=
            std::ssize(term))
        reject("the term ", in_quotes(term), " of its equation does not suit a tensor of rank ",
               rank);
    return labels;
}

// With an axis for each of `all`, in that order.
Value lined_up(Value value, std::string labels, const std::string &all) {
    for (size_t axis = labels.size(); axis-- > 0;) {
        const size_t first = labels.find(labels[axis]);
        if (first == axis) continue;
        if (value.shape[first] != value.shape[axis])
            reject("it takes the diagonal of axes of the sizes ", value.shape[first], " and ",
                   value.shape[axis]);
        value = value.diagonal(first, axis);
        labels.erase(axis, 1);
    }
    Axes axes;
    for (const char label : all) {
        if (labels.find(label) == std::string::npos) {
            value = value.with_new_axis(value.rank());
            labels += label;
        }
        axes.push_back(labels.find(label));
    }
    return value.transposed(axes);
}

Values einstein_sum(Call &call) {
    Builder &builder = call.builder;
    std::string equation(call.take_text("equation", ""));
    std::erase(equation, ' ');
    const size_t arrow = equation.find("->");
    const std::vector<std::string_view> terms =
        split(std::string_view(equation).substr(0, arrow), ',');
    if (terms.size() != call.inputs.size() || terms.empty())
        reject("its equation ", in_quotes(equation), " does not suit ",
               counted(std::ssize(call.inputs), "input"));
    std::vector<std::string> labels;
    labels.reserve(terms.size());
    for (size_t index = 0; index < terms.size(); ++index)
        labels.push_back(labels_of(terms[index], call[index].rank()));
    const std::string used = join(labels, "");

    std::string all;
    for (char label = max_rank; label > 0; --label)
        if (used.find(label) != std::string::npos) all += label;
    if (arrow != std::string::npos) {
        const std::string_view term = std::string_view(equation).substr(arrow + 2);
        all = labels_of(term, term.find("...") != std::string_view::npos
                                  ? term.size() - 3 + all.size()
                                  : term.size());
    }
    for (char label = 'A'; arrow == std::string::npos && label <= 'z'; ++label)
        if (std::ranges::count(used, label) == 1) all += label;
    for (const char label : all)
        if (used.find(label) == std::string::npos || std::ranges::count(all, label) != 1)
            reject("the result of its equation ", in_quotes(equation),
                   " has a label twice, or one of no input");
    const size_t rank = all.size();
    for (const char label : used)
        if (all.find(label) == std::string::npos) all += label;

    Value left = lined_up(builder.stored(call[0]), labels[0], all);
    for (size_t index = 1; index < labels.size(); ++index) {
        const Value right = lined_up(builder.stored(call[index]), labels[index], all);
        if (index + 1 == labels.size()) return {builder.contract(left, right, all.size() - rank)};
        left = arithmetic(builder, Map::Function::multiply, left, right);
    }
    Axes summed = in_order(all.size());
    summed.erase(summed.begin(), summed.begin() + static_cast<int64_t>(rank));
    const Value sums =
        reduced(builder, Reduce::Kind::sum,
                is_floating(left.type) ? left : builder.cast(left, DataType::s64), summed);
    return {builder.cast(builder.reshaped(sums, {left.shape.begin(),
                                                 left.shape.begin() + static_cast<int64_t>(rank)}),
                         left.type)};
}

} // namespace

// As NumPy's matmul.
Value matrix_product(Builder &builder, Value left, Value right) {
    if (left.rank() == 0 || right.rank() == 0 ||
        left.shape.back() != right.shape[std::max<size_t>(right.rank(), 2) - 2])
        reject("it cannot multiply ", shape_text(left.shape), " by ", shape_text(right.shape));
    builder.settle(left);
    builder.settle(right);
    if (right.rank() > 1) right = right.with_axis_last(right.rank() - 2);
    if (left.rank() == 1 || right.rank() == 1) return builder.contract(left, right, 1);
    return builder.contract(left.with_new_axis(left.rank() - 1),
                            right.with_new_axis(right.rank() - 2), 1);
}

Operators product_operators() {
    static constexpr auto list = std::to_array<Operator>({
        {"MatMul", 2, "",
         [](Call &call) { return Values{matrix_product(call.builder, call[0], call[1])}; }},
        {"Gemm", 3, "alpha beta transA transB", general_product},
        {"Einsum", any_number, "equation", einstein_sum},
    });
    return list;
}

} // namespace rnnc::graph
