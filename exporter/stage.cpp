// A graph's Stage. With constant weights, a helper takes the product for all the units of a row;
// otherwise each unit sums its own.
#include "exporter/instructions.hpp"

namespace rnnc::exporter {
namespace {

graph::Shape joined(graph::Shape first, const graph::Shape &second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

// One side of a product, over the stage's loops and then those of the depth.
struct Side {
    Side(Places &places, Kernel &kernel, graph::View view, const graph::Shape &shape,
         const graph::Shape &depth, const graph::Shape &steps, const std::string &name) {
        view.strides = joined(view.strides, steps);
        operand = places.read(kernel, view, joined(shape, depth), name);
        if (!operand.number.empty()) return;
        depth_steps = {operand.strides.begin() + std::ssize(shape), operand.strides.end()};
        operand.strides.resize(shape.size());
    }

    std::string at(const Loops &loops, const Loops &depth) const {
        return operand.at(loops, depth.index(depth_steps));
    }

    Operand operand;
    graph::Shape depth_steps;
};

// Within all the stage's loops.
std::string sum_for_one_unit(Places &places, Kernel &kernel, const graph::Product &product,
                             const Loops &loops) {
    const Loops depth{product.depth, 'k'};
    const Side source(places, kernel, product.source, loops.sizes, product.depth,
                      product.source_steps, "source");
    const Side weights(places, kernel, product.weights, loops.sizes, product.depth,
                       product.weight_steps, "weights");
    kernel.line(product.multiplies_codes ? "int64_t" : "float", " sum = 0;");
    const int outside = kernel.depth();
    depth.open(kernel);
    if (product.multiplies_codes)
        kernel.line("sum += (int32_t)", source.at(loops, depth), " * (int32_t)",
                    weights.at(loops, depth), ";");
    else
        kernel.line("sum = times_plus(", source.at(loops, depth), ", ", weights.at(loops, depth),
                    ", sum);");
    kernel.close_to(outside);
    return product.multiplies_codes ? "(float)sum" : "sum";
}

// The helpers want it dense, so a window's taps are gathered first.
Argument dense_source(Places &places, Kernel &kernel, const graph::Product &product,
                      const Loops &loops) {
    graph::View view = product.source;
    view.strides.back() = 0;
    const Side source(places, kernel, view, loops.sizes, product.depth, product.source_steps,
                      "source");
    const Loops depth{product.depth, 'k'};
    const graph::Shape dense = packed_strides(product.depth);
    if (source.operand.number.empty() &&
        depth.index(source.depth_steps).text() == depth.index(dense).text())
        return source.operand.start + loops.index(source.operand.strides);
    Argument window = kernel.temporary(graph::count_of(product.depth), "window");
    const int outside = kernel.depth();
    depth.open(kernel);
    kernel.line(window[depth.index(dense)], " = ", source.at(loops, depth), ";");
    kernel.close_to(outside);
    return window;
}

// Within all the stage's loops but that over the units.
Argument sums_for_all_units(Places &places, Kernel &kernel, const graph::Product &product,
                            const Loops &loops) {
    const int64_t units = loops.sizes.back();
    const int64_t depth = graph::count_of(product.depth);
    graph::Shape rows = without_repeats(loops.sizes, product.weights.strides);
    rows.back() = units;
    graph::View view = product.weights;
    view.strides = joined(view.strides, product.weight_steps);
    const WeightFormat format = product.multiplies_codes ? WeightFormat::codes
                                : places.has_int8_weights && !view.block->stays_f32
                                    ? WeightFormat::int8
                                    : WeightFormat::f32;
    const Matrices &matrices =
        places.matrices(view, joined(rows, product.depth), units, depth, format);
    // Of this row's matrix, where each of its units takes `width` elements.
    const auto start_in = [&](const std::string &constant, CType type, const char *name,
                              int64_t width) {
        graph::Shape strides = packed_strides(joined(rows, {width}));
        strides.resize(rows.size() - 1);
        return kernel.reads(constant, type, name) + loops.index(strides);
    };
    const Argument source = dense_source(places, kernel, product, loops);
    const Argument weights = start_in(matrices.weights, matrices.type, "weights", depth);
    const Argument scales =
        matrices.scales.empty() ? Argument("") : start_in(matrices.scales, float_type, "scales", 1);
    Argument sums = kernel.temporary(units, "sums");
    kernel.line(matrices.multiply(sums, {"NULL"}, source, weights, scales).text(), ";");
    return sums;
}

bool is_packed(const graph::Product &product) {
    return product.weights.block->is_constant() &&
           (!product.multiplies_codes || graph::count_of(product.depth) <= max_code_depth);
}

bool reads_product(const graph::Stage &stage) {
    Graph graph = stage.graph;
    return std::ranges::any_of(graph.prune(),
                               [&](int input) { return !stage.inputs[input].exists(); });
}

} // namespace

KernelCall kernel_for(Places &places, const graph::Stage &stage, const graph::Shape &shape) {
    Kernel kernel(places.file);
    const Loops loops{shape};
    const size_t unit_axis = shape.size() - 1;
    const Operand output = places.write(kernel, stage.output, "y");
    const graph::Product *product =
        stage.product && reads_product(stage) ? &*stage.product : nullptr;
    std::string sum;
    loops.open(kernel, 0, unit_axis);
    if (product != nullptr && is_packed(*product)) {
        graph::Shape along_units(shape.size());
        along_units.back() = 1;
        sum = sums_for_all_units(places, kernel, *product, loops)[loops.index(along_units)];
    }
    loops.open(kernel, unit_axis, shape.size());
    if (product != nullptr && sum.empty()) sum = sum_for_one_unit(places, kernel, *product, loops);
    const std::vector<std::string> results = kernel.compute(stage.graph, [&](int input) {
        const graph::View &view = stage.inputs[input];
        return view.exists() ? places.read(kernel, view, shape, "x").at(loops) : sum;
    });
    kernel.line(output.at(loops), " = ", results.front(), ";");
    return kernel.finish("stage");
}

} // namespace rnnc::exporter
