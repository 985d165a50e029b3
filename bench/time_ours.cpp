// usage: time_ours FOLDER THREADS [PRECISION]
#include "stream.hpp"
#include "timing.hpp"

namespace {

Owned<rnn_model> read_model(const Problem &problem) {
    const Shape &shape = problem.shape;
    Owned<rnn_model> model = create_model(shape);
    int32_t index = 0;
    const auto set = [&](int32_t role, const std::vector<float> &all, int directions) {
        const int64_t count = std::ssize(all) / directions;
        for (int side = 0; side < directions; ++side)
            check(rnn_model_set_weights(model.get(), index, side, role, RNN_ONEDNN,
                                        &all[side * count], count));
    };
    if (shape.vocabulary != 0) set(RNN_EMBEDDING_WEIGHTS, problem.read("embedding"), 1), ++index;
    for (int layer = 0; layer < shape.layers; ++layer, ++index) {
        set(RNN_INPUT_WEIGHTS, problem.read("input_weights", layer), shape.directions);
        set(RNN_HIDDEN_WEIGHTS, problem.read("hidden_weights", layer), shape.directions);
        set(RNN_INPUT_BIAS, problem.read("bias", layer), shape.directions);
    }
    if (shape.classes != 0) set(RNN_INPUT_WEIGHTS, problem.read("head"), 1);
    return model;
}

void restart(const Problem &problem, Stream &stream) {
    const std::vector<float> state = problem.read("state");
    for (int layer = 0; layer < problem.shape.layers; ++layer)
        for (int32_t which = RNN_HIDDEN;
             which <= (problem.shape.cell == "lstm" ? RNN_CELL : RNN_HIDDEN); ++which)
            check(rnn_session_set_state(stream.session.get(),
                                        layer + (stream.tokens.empty() ? 0 : 1), which,
                                        state.data(), std::ssize(state)));
}

void time_inference(const Problem &problem, Stream &stream) {
    const double seconds = median_seconds([&] { stream.call(); });
    restart(problem, stream);
    stream.call();
    problem.report(stream.output, seconds);
}

void time_training(const Problem &problem, const Owned<rnn_plan> &plan, Stream &stream) {
    const std::vector<float> output_gradient = problem.read("output_gradient");
    const auto optimizer =
        create(rnn_optimizer_create, rnn_optimizer_destroy, plan.get(), RNN_ADAMW);
    check(rnn_optimizer_set(optimizer.get(), RNN_OPTIMIZER_LEARNING_RATE, 0));
    const auto train = [&] {
        stream.call();
        stream.backward(output_gradient);
        if (problem.task == "step")
            check(rnn_optimizer_step(optimizer.get(), stream.session.get()));
    };
    const double seconds = median_seconds(train);
    restart(problem, stream);
    train();

    std::vector<float> gradients = stream.input_gradient;
    const int64_t count = problem.shape.hidden * problem.shape.gates() * problem.shape.hidden;
    for (int side = 0; side < problem.shape.directions; ++side) {
        gradients.resize(gradients.size() + count);
        check(rnn_session_get_gradient(stream.session.get(), 0, side, RNN_HIDDEN_WEIGHTS,
                                       RNN_ONEDNN, &gradients.end()[-count], count));
    }
    problem.report(gradients, seconds);
}

} // namespace

int main(int argc, char **argv) { // NOLINT(bugprone-exception-escape): the driver shows it
    const Problem problem(argv[1]);
    const bool trains = problem.task != "inference";
    const auto plan =
        create_plan(read_model(problem),
                    {.threads = std::stoi(argv[2]),
                     .training = trains,
                     .precision = argc > 3 ? constants_from(RNN_F32).at(argv[3]) : RNN_F32});
    Stream stream(plan, problem.shape);
    if (problem.shape.vocabulary != 0)
        stream.tokens = problem.read<int32_t>("input");
    else
        stream.input = problem.read("input");
    if (problem.shape.cell == "augru")
        check(rnn_session_set_attention(stream.session.get(), problem.read("attention").data(),
                                        problem.shape.steps * problem.shape.batch));
    if (trains)
        time_training(problem, plan, stream);
    else
        time_inference(problem, stream);
}
