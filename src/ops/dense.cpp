// The layers that end in an activation: of a product, of a constant scale and shift, or of the
// input itself. A softmax needs the whole row, so the stage leaves its argument and a row function
// follows. A sigmoid whose argument a loss may read is a stage of its own too.
#include "ops/operator.hpp"

#include <cfloat>

namespace rnnc {
namespace {

Declaration declare_dense(const Layer &layer) {
    Declaration own;
    own.add_matrix(Role::input_weights, 1, layer.unit_count, layer.input_size);
    own.add_vector(Role::input_bias, 1, layer.unit_count);
    return own;
}

Declaration declare_scaling(const Layer &layer) { return normalization_operator.declare(layer); }

View write_activated(LayerWriter &writer) {
    const int64_t size = writer.layer.unit_count;
    const auto &[options, weights] = writer.directions.front();
    const Nonlinearity activation{writer.shows_scores ? Activation(ActivationKind::identity)
                                                      : options.output,
                                  INFINITY, Slot::temporary(0)};
    const bool multiplies = weights.contains(Role::input_weights);
    const bool scales = weights.contains(Role::normalization_weights);
    const bool shifts = weights.contains(Role::normalization_bias);
    const auto scaled = [=](StepStage &stage, Expr x) {
        return scales ? x * stage.weights({Role::normalization_weights, 0}) : x;
    };
    const auto forward = [=](Step &step) {
        StepStage &stage = step.add_stage(size);
        Expr x = multiplies ? stage.sum({input_term(0)}) : scaled(stage, stage.read(Slot::input()));
        if (shifts) x = x + stage.weights({Role::normalization_bias, 0});
        stage.write(Slot::output(), activation.apply(stage, x));
    };
    const auto backward = [=](Step &step) {
        StepStage &stage = step.add_stage(size);
        const Expr dy = stage.read(Slot::output().gradient());
        const Expr dx = dy * activation.recall(stage).slope;
        if (multiplies) return stage.write_gradient(StepSum{input_term(0)}, dx);
        stage.write(Slot::input().gradient(), scaled(stage, dx));
    };
    return writer.apply({forward, backward, writer.inputs}, size);
}

// A slope that has underflowed counts as the least normal float, here and in the binary
// cross-entropy. The two cancel, so the scores get their true gradient.
View write_sigmoid(LayerWriter &writer, View scores) {
    const int64_t size = writer.layer.unit_count;
    const Nonlinearity sigmoid{Activation(ActivationKind::sigmoid), INFINITY, Slot::temporary(0)};
    const auto forward = [=](Step &step) {
        StepStage &stage = step.add_stage(size);
        stage.write(Slot::output(), sigmoid.apply(stage, stage.read(Slot::input())));
    };
    const auto backward = [=](Step &step) {
        StepStage &stage = step.add_stage(size);
        stage.write(Slot::input().gradient(), stage.read(Slot::output().gradient()) *
                                                  at_least(FLT_MIN, sigmoid.recall(stage).slope));
    };
    return writer.apply({forward, backward, {scores}}, size);
}

View finish_activation(LayerWriter &writer, View output) {
    const Activation &activation = writer.directions.front().options.output;
    if (writer.shows_scores && !activation.needs_whole_row()) return write_sigmoid(writer, output);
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
                              .write = write_activated,
                              .finish = finish_activation,
                              .has_activation = true};

const Operator scaling_operator{.name = "scaling",
                                .kind = LayerKind::scaling,
                                .declare = declare_scaling,
                                .write = write_activated,
                                .finish = finish_activation,
                                .has_activation = true,
                                .is_trained = false};

const Operator activation_operator{.name = "activation",
                                   .kind = LayerKind::activation,
                                   .declare = [](const Layer &) { return Declaration{}; },
                                   .write = write_activated,
                                   .finish = finish_activation,
                                   .has_activation = true};

} // namespace rnnc
