// The part of Session that checks a call and hands it to the engine.
#include "base/clock.hpp"
#include "model/constants.hpp"
#include "runtime/session.hpp"

namespace rnnc {
namespace {

constexpr int32_t known_flags = RNN_CONTINUE | RNN_BATCH_FIRST | RNN_USE_LENGTHS | RNN_LAST_STEP |
                                RNN_FINAL_STATE | RNN_NO_RECORD | RNN_AS_MODEL;

bool has_flag(int32_t flags, int32_t flag) { return (flags & flag) != 0; }

} // namespace

int32_t Session::with_model_flags(int32_t flags) const {
    if (!executor_) fail_no_chain(plan_->ports());
    if (!has_flag(flags, RNN_AS_MODEL)) return flags;
    const int32_t own = plan_->structure().call_flags;
    return flags | (has_flag(flags, RNN_LAST_STEP | RNN_FINAL_STATE) ? own & RNN_BATCH_FIRST : own);
}

Result Session::checked_result(int32_t flags) const {
    if ((flags & ~known_flags) != 0)
        fail(RNN_INVALID_ARGUMENT, "flags is ", flags, ", of which ", flags & ~known_flags,
             " is no flag of rnn_execute");
    if ((flags & RNN_FINAL_STATE) == 0)
        return (flags & RNN_LAST_STEP) != 0 ? Result::last_step : Result::every_step;
    if ((flags & RNN_LAST_STEP) != 0)
        fail(RNN_INVALID_ARGUMENT, "flags has both RNN_LAST_STEP and RNN_FINAL_STATE; choose one");
    if (!plan_->structure().has_final_state())
        fail(RNN_INVALID_ARGUMENT, "flags has RNN_FINAL_STATE, but the plan has no recurrent layer",
             plan_->structure().has_recurrent_layer() ? " whose state alone decides the output"
                                                      : "");
    return Result::final_state;
}

void Session::check_buffers(const Request &request, Result result) const {
    const auto &[steps, batch, input, tokens, output, flags] = request;
    if (tokens && vocabulary_size_ == 0)
        fail(RNN_INVALID_ARGUMENT, "the plan has no embedding for tokens; call rnn_execute");
    if (!tokens && vocabulary_size_ != 0)
        fail(RNN_INVALID_ARGUMENT, "the plan starts with an embedding; call rnn_execute_tokens");
    check_count(tokens ? "token_count" : "input_count", tokens ? tokens->size() : input.size(),
                steps, batch, input_size_);
    check_count("output_count", output.size(), result == Result::every_step ? steps : 1, batch,
                output_size_);
    const auto read = tokens ? std::as_bytes(*tokens) : std::as_bytes(input);
    if (overlap(read, std::as_bytes(output)))
        fail(RNN_INVALID_ARGUMENT, "the input overlaps the output");
    check_outside_scratch(*executor_, read, std::as_bytes(output));
}

const int32_t *Session::checked_lengths(const Call &call) const {
    if (std::ssize(lengths_) != call.batch)
        fail(RNN_INVALID_STATE, "flags has RNN_USE_LENGTHS and batch is ", call.batch,
             ", but rnn_session_set_lengths gave ", counted(std::ssize(lengths_), "length"));
    bool any_short = false;
    for (size_t row = 0; row < lengths_.size(); ++row) {
        if (lengths_[row] > call.steps)
            fail(RNN_INVALID_ARGUMENT, "lengths[", row, "] is ", lengths_[row], ", but steps is ",
                 call.steps);
        any_short |= lengths_[row] < call.steps;
    }
    return any_short ? lengths_.data() : nullptr;
}

void Session::check_tokens(const Call &call) const {
    for (int64_t row = 0; row < call.batch; ++row) {
        for (int64_t step = 0; step < call.length_of(row); ++step) {
            const int64_t index = call.index_of(step, row);
            if (call.tokens[index] < 0 || call.tokens[index] >= vocabulary_size_)
                fail(RNN_INVALID_ARGUMENT, "tokens[", index, "] (step ", step, ", row ", row,
                     ") is ", call.tokens[index], "; expected 0 to ", vocabulary_size_ - 1);
        }
    }
}

void Session::check_continuity(int64_t batch, int32_t flags) const {
    if (!has_flag(flags, RNN_CONTINUE)) {
        if (states_from_ == StatesFrom::setter)
            fail(RNN_INVALID_STATE,
                 "a state was set, and a call without RNN_CONTINUE would lose it; "
                 "add the flag, or call rnn_session_reset first");
    } else if (batch_ != 0 && batch != batch_) {
        fail(RNN_INVALID_ARGUMENT, "batch is ", batch, ", but RNN_CONTINUE needs ", batch_,
             ", the batch of the session's states");
    }
}

Call Session::checked_sizes(int64_t steps, int64_t batch, int32_t flags) const {
    check_size("steps", steps, 0, max_steps_or_rows);
    check_size("batch", batch, 0, max_steps_or_rows);
    return {steps, batch, has_flag(flags, RNN_BATCH_FIRST), checked_result(flags)};
}

void Session::execute(const Request &request) {
    const int32_t flags = with_model_flags(request.flags);
    Call call = checked_sizes(request.steps, request.batch, flags);
    check_buffers(request, call.result);
    call.input = request.input.data();
    call.output = request.output.data();
    if (request.tokens) call.tokens = request.tokens->data();
    run(call, flags);
}

void Session::execute(const Tensor &input, const Tensor &output, int32_t flags) {
    flags = with_model_flags(flags);
    const bool takes_tokens = vocabulary_size_ != 0;
    const std::span<const int64_t> shape = input.shape();
    if (shape.size() != (takes_tokens ? 2 : 3))
        fail(RNN_INVALID_ARGUMENT, "input is ", shape_text(shape),
             "; expected the steps, the batch",
             takes_tokens ? " and no other axis" : " and the input size");
    const bool batch_first = has_flag(flags, RNN_BATCH_FIRST);
    Call call = checked_sizes(shape[batch_first ? 1 : 0], shape[batch_first ? 0 : 1], flags);
    if (takes_tokens) {
        if (input.type() != ElementType::s32 || !input.is_dense())
            fail(RNN_INVALID_ARGUMENT,
                 "the plan starts with an embedding, so input must be s32, with dense strides");
        call.tokens = static_cast<const int32_t *>(input.data());
        if (input.device() != nullptr) call.input = InputRows(input);
    } else {
        check_sequence("input", input, call, input_size_);
        call.input = InputRows(input);
    }
    check_result("output", output, call, output_size_);
    plan_->engine().check_reaches("input", input);
    plan_->engine().check_reaches("output", output);
    if (input.overlaps(output)) fail(RNN_INVALID_ARGUMENT, "the input overlaps the output");
    check_outside_scratch(*executor_, input.host_bytes(), output.host_bytes());
    call.output = OutputRows(output);
    run(call, flags);
    output.check_lost_no_nan("output");
}

void Session::run(Call &call, int32_t flags) {
    if (call.batch == 0) return;
    check_continuity(call.batch, flags);
    if (has_flag(flags, RNN_USE_LENGTHS)) call.lengths = checked_lengths(call);
    if (uses_attention_ && call.steps != 0) {
        if (std::ssize(attention_) != call.steps * call.batch)
            fail(RNN_INVALID_STATE, "the call needs ", call.steps * call.batch,
                 " attention values (steps x batch), but rnn_session_set_attention gave ",
                 attention_.size());
        call.attention = attention_.data();
    }
    if (call.tokens != nullptr) check_tokens(call);

    const WeightsLock::Reading reading = plan_->use_weights();
    const bool starts_afresh = !has_flag(flags, RNN_CONTINUE) || states_from_ == StatesFrom::reset;
    const bool records = training_ && !has_flag(flags, RNN_NO_RECORD);
    records ? executor_->reserve(0, call.batch) : executor_->reserve_for(call);
    if (training_) training_->prepare(call, records);

    const int64_t start = verbose_ ? now_in_nanoseconds() : 0;
    if (starts_afresh) executor_->reset_states({0, call.batch});
    batch_ = call.batch;
    states_from_ = StatesFrom::call;
    if (records)
        training_->record(call, starts_afresh);
    else
        executor_->run(call);
    if (verbose_) report(call, flags, records, milliseconds_since(start));
}

void Session::report(const Call &call, int32_t flags, bool recorded, double milliseconds) const {
    report_verbosely("exec", [&] {
        return concat(plan_->executable().kernel_name(), ",steps:", call.steps,
                      ",batch:", call.batch, ",flags:", flags, ",",
                      recorded ? "recorded" : executor_->describe_last_run(), ",", milliseconds);
    });
}

} // namespace rnnc
