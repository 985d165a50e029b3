// The products of a graph. Large ones run on the kernels that a chain's layers have.
#include "graph/value.hpp"
#include "opencl/graph_kernels.hpp"
#include "opencl/sources.hpp"
#include "opencl/tiling.hpp"
#include "opencl/weights.hpp"

namespace rnnc::opencl {
namespace {

using graph::Shape;

// Constant weights are sent as [the loops along which they move][depth][units], so that
// neighbouring items read neighbouring weights.
struct SentWeights {
    // Gives the product the strides and steps that they will have.
    SentWeights(graph::Product &product, const Shape &loops) : view(product.weights), shape(loops) {
        for (size_t axis = 0; axis < loops.size(); ++axis)
            if (view.strides[axis] == 0) shape[axis] = 1;
        shape.insert(shape.end() - 1, product.depth.begin(), product.depth.end());
        view.strides.insert(view.strides.end() - 1, product.weight_steps.begin(),
                            product.weight_steps.end());
        Shape strides = graph::dense_strides(shape, graph::in_order(shape.size()));
        const auto depth = strides.end() - 1 - std::ssize(product.depth);
        product.weight_steps.assign(depth, strides.end() - 1);
        strides.erase(depth, strides.end() - 1);
        for (size_t axis = 0; axis < loops.size(); ++axis)
            if (product.weights.strides[axis] != 0) product.weights.strides[axis] = strides[axis];
    }

    graph::View view;
    Shape shape;
};

void append_runs(std::vector<int64_t> &table, const graph::Product &product) {
    for (const auto &starts : product.runs())
        table.insert(table.end(), starts.begin(), starts.end());
}

} // namespace

// The rows have no say, so that they change no bits.
bool LaunchWriter::is_tiled(const graph::Product &product, int64_t units) const {
    const bool is_narrowed = kernels_.forces_precision && kernels_.precision != Precision::f32 &&
                             product.weights.block->is_constant() &&
                             !product.weights.block->stays_f32;
    return is_narrowed || (graph::count_of(product.depth) >= 4 * strip_depth && units >= 16);
}

// Adds its source and its weights, and returns its part of the table, as in kernels/each_turn.cl.
std::vector<int64_t> LaunchWriter::add_product(graph::Product product, const Shape &shape,
                                               std::vector<Operand> &operands) {
    operands.push_back(operand(product.source));
    if (product.weights.block->is_constant()) {
        const SentWeights sent(product, shape);
        operands.push_back(
            {hold(kernels_.constants.plain(sent.view, sent.shape)).elements.address(),
             product.weights.strides});
    } else {
        operands.push_back(operand(product.weights));
    }
    std::vector<int64_t> own{graph::count_of(product.depth) / product.run_length(),
                             product.run_length(), product.source_steps.back(),
                             product.weight_steps.back()};
    append_runs(own, product);
    return own;
}

Launch LaunchWriter::tiled_product(graph::Product product, const Shape &shape,
                                   const graph::View &output) {
    const Device &device = kernels_.device;
    const ProductShape matrix{shape.back(), 1, graph::count_of(product.depth)};
    const bool is_constant = product.weights.block->is_constant();
    // As in kernels/graph_job.cl. The last two are the weights and their scales.
    std::array<Operand, 4> views{operand(output), operand(product.source)};
    std::string format = product.multiplies_codes ? define("GIVEN_CODES", "") : "";
    if (is_constant) {
        const SentWeights sent(product, shape);
        const Constant &weights =
            hold(product.multiplies_codes
                     ? kernels_.constants.codes(sent.view, sent.shape)
                     : kernels_.constants.weights(sent.view, sent.shape, matrix.depth,
                                                  kernels_.precision));
        format += product.multiplies_codes ? define("WEIGHT_TYPE", "short")
                                           : format_definitions(weights.precision);
        views[2] = {weights.elements.address(), product.weights.strides};
        views[3].start = weights.code_values.address();
    } else {
        format += format_definitions(Precision::f32);
        views[2] = operand(product.weights);
    }
    for (const int64_t stride : views[2].strides) views[3].strides.push_back(stride / matrix.depth);

    // The loops along which the weights move go outside, and the units are no loop.
    graph::Axes order = graph::in_order(shape.size() - 1);
    std::ranges::sort(order, {},
                      [&](size_t axis) { return std::pair(views[2].strides[axis] == 0, axis); });
    int64_t rows = 1;
    for (const size_t axis : order) rows *= views[2].strides[axis] == 0 ? shape[axis] : 1;
    const auto in_order = [&](const Shape &each) {
        Shape ordered;
        for (const size_t axis : order) ordered.push_back(each[axis]);
        return ordered;
    };
    for (Operand &view : views) view.strides = in_order(view.strides);
    const int64_t matrices = graph::count_of(shape) / matrix.units / rows;

    const StageKernels kernels(device,
                               concat(format, define("VIEWS", views.size()), sources::loop_nest,
                                      sources::product, sources::graph_job, stage_kernels_text()),
                               0);
    // An item locates its matrix, a row of the source, and each element that it stores.
    const Tuning &tuning = device.tuning;
    const int64_t locating =
        (4 + 2 * std::max(tuning.tile_each * tuning.tile_each, tuning.stacked_rows)) *
        loop_turns(std::ssize(shape), loop_turns(std::ssize(views)));
    Capacity capacity = device.capacity;
    capacity.most.turns -= locating;
    const Tiling tiling = kernels.best_tiling(capacity, matrix, rows, matrices);
    device.check_turns(tiling.group.turns + locating, "a product's depth");
    const int64_t padded_rows = tiling.row_groups * tiling.group_rows;
    device.check_fits(matrices * padded_rows, 1);

    std::vector<int64_t> own{rows,
                             tiling.row_groups,
                             padded_rows,
                             matrix.units,
                             matrix.depth,
                             matrix.part_depth(),
                             matrix.part_bits(),
                             product.source_steps.back(),
                             product.run_length(),
                             product.weight_steps.back(),
                             is_constant ? matrix.depth : product.run_length()};
    append_runs(own, product);
    Launch launch = write_nest(in_order(shape), views, own);
    launch.kernel = &kernels[tiling.method];
    launch.groups = {matrices * tiling.row_groups, tiling.unit_groups, 1};
    launch.cost = tiling.group.cost;
    return launch;
}

} // namespace rnnc::opencl
