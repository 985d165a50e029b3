// usage: time_ours FOLDER THREADS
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

} // namespace

int main(int /*argc*/, char **argv) { // NOLINT(bugprone-exception-escape): the driver shows it
    const Problem problem(argv[1]);
    Stream stream(create_plan(read_model(problem), {std::stoi(argv[2])}), problem.shape);
    if (problem.shape.vocabulary != 0)
        stream.tokens = problem.read<int32_t>("input");
    else
        stream.input = problem.read("input");
    if (problem.shape.cell == "augru")
        check(rnn_session_set_attention(stream.session.get(), problem.read("attention").data(),
                                        problem.shape.steps * problem.shape.batch));
    const double seconds = median_seconds([&] { stream.call(); });
    restart(problem, stream);
    stream.call();
    problem.report(stream.output, seconds);
}
