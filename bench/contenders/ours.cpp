// librnn_c as a contender. Its settings choose the engine, the precision and a cap on threads.
#include "ours.hpp"

namespace {

// A stream's arrays in a device's memory, where they stay between calls.
struct DeviceArrays {
    rnn::Tensor input, input_gradient, output, output_gradient;
};

class Ours {
public:
    explicit Ours(const Problem &problem)
        : problem_(problem),
          engine_(constant_named(problem.setting("engine", "cpu"), rnn::EngineKind::cpu)),
          plan_(engine_, make_model(problem),
                {.threads = problem.number("threads"),
                 .precision =
                     constant_named(problem.setting("precision", "f32"), rnn::Precision::f32),
                 .training = problem.trains}),
          stream_(problem, plan_) {
        if (engine_.kind() != rnn::EngineKind::cpu)
            device_ = {upload(stream_.input), upload(stream_.input), upload(stream_.output),
                       upload(stream_.output_gradient)};
        if (problem.setting("task") != "step") return;
        // At a rate of 0 a step does all its work, and the results can still be checked.
        optimizer_.emplace(plan_, rnn::OptimizerKind::adamw);
        optimizer_->set(rnn::OptimizerOption::learning_rate, 0);
    }

    void call() {
        rnn::Session &session = stream_.session;
        if (device_) {
            session.execute(device_->input, device_->output, stream_.flags);
            if (problem_.trains)
                session.backward(device_->output_gradient, &device_->input_gradient);
        } else {
            stream_.forward();
            if (problem_.trains) stream_.backward();
        }
        if (optimizer_) optimizer_->step(session);
    }

    void write_results() {
        const int first = problem_.vocabulary != 0 ? 1 : 0;
        const Floats state = problem_.read("state");
        for (int layer = first; layer < first + problem_.layers; ++layer) {
            stream_.session.set_state(layer, rnn::State::hidden, state);
            if (problem_.cell == "lstm") stream_.session.set_state(layer, rnn::State::cell, state);
        }
        call();
        if (device_) {
            wrap(stream_.output).copy_from(device_->output);
            wrap(stream_.input_gradient).copy_from(device_->input_gradient);
        }
        problem_.write_result("output", stream_.output);
        if (!problem_.trains) return;
        if (first == 0) problem_.write_result("input_gradient", stream_.input_gradient);
        for (int layer = 0; layer < problem_.layers; ++layer)
            for (int direction = 0; direction < problem_.directions; ++direction)
                for (const auto &[name, role] : roles) {
                    Floats gradient = problem_.read(name, layer, direction);
                    stream_.session.read_gradient(first + layer, direction, role,
                                                  rnn::Convention::onednn, gradient);
                    problem_.write_gradient(name, layer, gradient);
                }
    }

private:
    rnn::Tensor wrap(Floats &sequence) const {
        const int64_t width = std::ssize(sequence) / problem_.positions();
        return rnn::Tensor::wrap(engine_, sequence, {problem_.steps, problem_.batch, width});
    }
    rnn::Tensor upload(Floats &sequence) const {
        const rnn::Tensor source = wrap(sequence);
        rnn::Tensor tensor(engine_, rnn::ElementType::f32, source.shape());
        tensor.copy_from(source);
        return tensor;
    }

    const Problem &problem_;
    rnn::Engine engine_;
    rnn::Plan plan_;
    Stream stream_;
    std::optional<DeviceArrays> device_;
    std::optional<rnn::Optimizer> optimizer_;
};

} // namespace

int main(int argc, char **argv) { return serve<Ours>(argc, argv); }
