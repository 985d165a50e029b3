// A product and an activation, or an activation alone. A softmax needs the whole row, so the stage
// leaves its argument and a row function follows.
#include "ops/operator.hpp"

namespace rnnc {
namespace {

Declaration declare_dense(const Layer &layer) {
    Declaration own;
    own.add_matrix(Role::input_weights, 1, layer.unit_count, layer.input_size);
    own.add_vector(Role::input_bias, 1, layer.unit_count);
    return own;
}

template <bool multiplies>
View write_activated(LayerWriter &writer) {
    const int64_t size = writer.layer.unit_count;
    const Nonlinearity activation{writer.directions.front().options.output, INFINITY,
                                  Slot::temporary(0)};
    const auto forward = [=](Step &step) {
        StepStage &stage = step.add_stage(size);
        const Expr x = multiplies ? stage.sum({input_term(0)}) : stage.read(Slot::input());
        stage.write(Slot::output(), activation.apply(stage, x));
    };
    const auto backward = [=](Step &step) {
        StepStage &stage = step.add_stage(size);
        const Expr dy = stage.read(Slot::output().gradient());
        const Expr dx = dy * activation.recall(stage).slope;
        if (multiplies) return stage.write_gradient(StepSum{input_term(0)}, dx);
        stage.write(Slot::input().gradient(), dx);
    };
    return writer.apply({forward, backward, writer.inputs}, size);
}

View finish_softmax(LayerWriter &writer, View output) {
    const Activation &activation = writer.directions.front().options.output;
    if (activation.needs_whole_row())
        writer.emit(RowFunction{activation.kind == ActivationKind::softmax
                                    ? RowFunction::Kind::softmax
                                    : RowFunction::Kind::log_softmax,
                                output, output});
    return output;
}

} // namespace

const Operator dense_operator{.name = "dense",
                              .kind = LayerKind::dense,
                              .declare = declare_dense,
                              .write = write_activated<true>,
                              .finish = finish_softmax,
                              .has_activation = true};

const Operator activation_operator{.name = "activation",
                                   .kind = LayerKind::activation,
                                   .declare = [](const Layer &) { return Declaration{}; },
                                   .write = write_activated<false>,
                                   .finish = finish_softmax,
                                   .has_activation = true};

} // namespace rnnc
