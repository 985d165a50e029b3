// A residual connection: the last layer's result plus an earlier one, which is the layer's one more
// input.
#include "base/error.hpp"
#include "ops/operator.hpp"

namespace rnnc {
namespace {

View write_residual(LayerWriter &writer) {
    const int64_t width = writer.program.width_of(writer.inputs.front());
    if (writer.inputs.size() != 2 || writer.program.width_of(writer.inputs.back()) != width ||
        writer.inputs.front() == writer.inputs.back())
        fail(RNN_INVALID_ARGUMENT,
             "a residual connection adds to its input one earlier result, of ",
             counted(width, "unit"));
    const auto forward = [=](Step &step) {
        StepStage &stage = step.add_stage(width);
        const Expr first = stage.read(Slot::input(0));
        stage.write(Slot::output(), first + stage.read(Slot::input(1)));
    };
    const auto backward = [=](Step &step) {
        StepStage &stage = step.add_stage(width);
        const Expr dy = stage.read(Slot::output().gradient());
        for (const int input : {0, 1}) stage.write(Slot::input(input).gradient(), dy);
    };
    return writer.apply({forward, backward, writer.inputs}, width);
}

} // namespace

const Operator residual_operator{.name = "residual",
                                 .kind = LayerKind::residual,
                                 .declare = [](const Layer &) { return Declaration{}; },
                                 .write = write_residual};

} // namespace rnnc
