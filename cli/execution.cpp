#include "execution.hpp"

#include <algorithm>
#include <array>

namespace {

// Time-major, with each row's last valid step in place of its padding.
template <class Number>
std::vector<Number> as_sample(const Input &input, const std::vector<Number> &given) {
    const int64_t width = std::ssize(given) / std::max<int64_t>(input.steps * input.batch, 1);
    std::vector<Number> sample(given.size());
    for (int64_t row = 0; row < input.batch; ++row) {
        const int64_t length = input.lengths.empty() ? input.steps : input.lengths[row];
        for (int64_t step = 0; step < input.steps && length > 0; ++step)
            std::copy_n(&given[input.index_of(std::min(step, length - 1), row) * width], width,
                        &sample[(step * input.batch + row) * width]);
    }
    return sample;
}

} // namespace

Execution::Execution(const Owned<rnn_plan> &plan, const Input &input, const RunArguments &run)
    : input_(input), session_(create_session(plan)),
      flags_((input.batch_first ? RNN_BATCH_FIRST : 0) | input.steps_flag |
             (input.lengths.empty() ? 0 : RNN_USE_LENGTHS)),
      output_((input.steps_flag != 0 ? 1 : input.steps) * input.batch *
              query(rnn_plan_query, plan, RNN_PLAN_OUTPUT_SIZE)) {
    check(rnn_session_set_lengths(session_.get(), input.lengths.data(), std::ssize(input.lengths)));
    if (!run.attention.empty())
        check(rnn_session_set_attention(session_.get(), input.attention.data(),
                                        std::ssize(input.attention)));
    else if (query(rnn_plan_query, plan, RNN_PLAN_USES_ATTENTION) != 0)
        fail("the model has an AUGRU layer, so it needs --attention");
}

const std::vector<float> &Execution::call() {
    execute(session_, {input_.steps, input_.batch, input_.values, input_.tokens, input_.has_tokens},
            output_, flags_);
    return output_;
}

Input read_input_for(const Owned<rnn_model> &model, const RunArguments &run) {
    const auto ask = [&](int32_t key) { return query(rnn_model_query, model, key); };
    const bool has_tokens = ask(RNN_MODEL_VOCABULARY_SIZE) != 0;
    Input input = read_input(run, has_tokens ? 0 : ask(RNN_MODEL_INPUT_SIZE),
                             run.batch_first.value_or(is_batch_first(model)));
    input.steps_flag = run.steps_flag.value_or(steps_flag_of(model));
    input.has_tokens = has_tokens;
    return input;
}

void calibrate(const Owned<rnn_model> &model, const Input &input, const DeviceName &device) {
    const std::array shape{input.steps, input.batch,
                           query(rnn_model_query, model, RNN_MODEL_INPUT_SIZE)};
    const auto calibrate_on = [&](auto sample, int32_t type, int64_t rank) {
        const auto tensor =
            create(rnn_tensor_wrap, rnn_tensor_destroy, create_engine(device).get(), type,
                   shape.data(), nullptr, rank, sample.data(), std::ssize(sample));
        check(rnn_model_calibrate(model.get(), RNN_TYPE_U8, tensor.get()));
    };
    if (input.has_tokens) return calibrate_on(as_sample(input, input.tokens), RNN_TYPE_S32, 2);
    calibrate_on(as_sample(input, input.values), RNN_TYPE_F32, 3);
}
