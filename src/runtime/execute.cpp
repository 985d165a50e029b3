// The part of Session that checks a call and hands it to the engine.
#include "base/clock.hpp"
#include "model/constants.hpp"
#include "runtime/session.hpp"
#include "runtime/stream_ports.hpp"

namespace rnnc {
namespace {

constexpr int32_t known_flags = RNN_CONTINUE | RNN_BATCH_FIRST | RNN_USE_LENGTHS | RNN_LAST_STEP |
                                RNN_FINAL_STATE | RNN_NO_RECORD | RNN_AS_MODEL;

bool has_flag(int32_t flags, int32_t flag) { return (flags & flag) != 0; }

void check_apart_or_same(std::span<const std::byte> input, std::span<const std::byte> output,
                         bool are_alike) {
    const bool is_same =
        are_alike && input.data() == output.data() && input.size() == output.size();
    if (!is_same && overlap(input, output))
        fail(RNN_INVALID_ARGUMENT, "the input overlaps the output, and is not the very same array");
}

void check_apart_or_same(const Tensor &input, const Tensor &output) {
    if (input.overlaps(output) && !input.is_same_as(output))
        fail(RNN_INVALID_ARGUMENT, "the input overlaps the output, and is not the very same array");
}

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
    check_apart_or_same(read, std::as_bytes(output), !tokens);
    check_outside_scratch(*executor_, read, std::as_bytes(output));
}

const int32_t *Session::checked_lengths(int64_t steps, int64_t batch) const {
    if (std::ssize(lengths_) != batch)
        fail(RNN_INVALID_STATE, "flags has RNN_USE_LENGTHS and batch is ", batch,
             ", but rnn_session_set_lengths gave ", counted(std::ssize(lengths_), "length"));
    bool any_short = false;
    for (size_t row = 0; row < lengths_.size(); ++row) {
        if (lengths_[row] > steps)
            fail(RNN_INVALID_ARGUMENT, "lengths[", row, "] is ", lengths_[row], ", but steps is ",
                 steps);
        any_short |= lengths_[row] < steps;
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
    } else if (has_streamed_ports_) {
        fail(RNN_INVALID_STATE,
             "the stream began in rnn_session_run, and must go on there until it is reset");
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

const float *Session::staged(const Tensor &input) {
    staging_.resize(std::max<size_t>(staging_.size(), input.count()));
    Tensor copy(ElementType::f32, input.shape());
    copy.place_at(staging_.data(), input.count());
    copy.copy_from(input);
    return staging_.data();
}

void Session::execute_stream(const Request &request) {
    const Profile::Call profiled(profile_.get());
    const auto &[steps, batch, input, tokens, output, flags] = request;
    const SequenceView &view = plan_->sequence_view();
    check_size("steps", steps, 0, max_steps_or_rows);
    check_size("batch", batch, 0, max_steps_or_rows);
    view.check_steps(steps);
    const int64_t output_steps = view.output_steps(steps);
    check_count(tokens ? "token_count" : "input_count", tokens ? tokens->size() : input.size(),
                steps, batch, view.input_size);
    check_count("output_count", output.size(), output_steps, batch, view.output_size);
    const auto read = tokens ? std::as_bytes(*tokens) : std::as_bytes(input);
    check_apart_or_same(read, std::as_bytes(output), !tokens);
    const auto wrapped = [&](ElementType type, const void *data, int64_t count, int64_t width) {
        const int64_t rows = request.batch;
        const bool batch_first = has_flag(request.flags, RNN_BATCH_FIRST);
        Tensor tensor(type,
                      std::array{batch_first ? rows : count, batch_first ? count : rows, width});
        tensor.place_at(const_cast<void *>(data),
                        tensor.count()); // NOLINT(*-const-cast): an input is only read
        return tensor;
    };
    stream()->execute(
        *this,
        wrapped(tokens ? ElementType::s32 : ElementType::f32, read.data(), steps, view.input_size),
        wrapped(ElementType::f32, output.data(), output_steps, view.output_size), flags);
}

void Session::execute_stream(const Tensor &input, const Tensor &output, int32_t flags) {
    const Profile::Call profiled(profile_.get());
    const SequenceView &view = plan_->sequence_view();
    const std::span<const int64_t> shape = input.shape();
    const bool takes_tokens = !is_floating(view.input_layout.type);
    const bool is_bare_tokens = takes_tokens && view.input_size == 1 && shape.size() == 2;
    if (shape.size() != 3 && !is_bare_tokens)
        fail(RNN_INVALID_ARGUMENT, "input is ", shape_text(shape),
             "; expected the steps, the batch and the input size");
    const bool batch_first = has_flag(flags, RNN_BATCH_FIRST);
    Call call{shape[batch_first ? 1 : 0], shape[batch_first ? 0 : 1], batch_first};
    if (!takes_tokens) input.check_holds_numbers("input");
    if (shape.size() == 3 && shape[2] != view.input_size)
        check_sequence("input", input, call, view.input_size);
    view.check_steps(call.steps);
    call.steps = view.output_steps(call.steps);
    if (view.output_rate == 0) call.result = Result::last_step;
    check_result("output", output, call, view.output_size);
    plan_->engine().check_reaches("input", input);
    plan_->engine().check_reaches("output", output);
    check_apart_or_same(input, output);
    stream()->execute(*this, input, output, flags);
}

void Session::execute(const Request &request) {
    if (stream() != nullptr) return execute_stream(request);
    const int32_t flags = with_model_flags(request.flags);
    Call call = checked_sizes(request.steps, request.batch, flags);
    check_buffers(request, call.result);
    call.input = request.input.data();
    call.output = request.output.data();
    if (!request.input.empty() && request.input.data() == request.output.data()) {
        staging_.resize(std::max(staging_.size(), request.input.size()));
        std::ranges::copy(request.input, staging_.begin());
        call.input = staging_.data();
    }
    if (request.tokens) call.tokens = request.tokens->data();
    run(call, flags);
}

void Session::execute(const Tensor &input, const Tensor &output, int32_t flags) {
    if (stream() != nullptr) return execute_stream(input, output, flags);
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
    check_apart_or_same(input, output);
    check_outside_scratch(*executor_, input.host_bytes(), output.host_bytes());
    if (input.overlaps(output)) call.input = staged(input);
    call.output = OutputRows(output);
    run(call, flags);
    output.check_lost_no_nan("output");
}

void Session::run(Call &call, int32_t flags) {
    if (call.batch == 0) return;
    const Profile::Call profiled(profile_.get());
    check_continuity(call.batch, flags);
    if (has_flag(flags, RNN_USE_LENGTHS)) call.lengths = checked_lengths(call.steps, call.batch);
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
    has_streamed_ports_ = false;
    has_streamed_layers_ = true;
    if (records)
        training_->record(call, starts_afresh);
    else
        executor_->run(call);
    if (verbose_) report(call, flags, records, milliseconds_since(start));
}

void Session::run_ports(int32_t flags) {
    const Profile::Call profiled(profile_.get());
    if (executor_) executor_->wait_for_caller();
    const bool has_both = executor_ && plan_->is_stream();
    if (has_both && has_streamed_layers_ && has_flag(flags, RNN_CONTINUE))
        fail(RNN_INVALID_STATE, "the stream began in rnn_execute or with a layer's state, and must "
                                "go on in rnn_execute until it is reset");
    ports_->run(*this, flags);
    ports_->note_bound_outputs();
    if (!has_both) return;
    has_streamed_ports_ = true;
    has_streamed_layers_ = false;
}

void Session::report(const Call &call, int32_t flags, bool recorded, double milliseconds) const {
    report_verbosely("exec", [&] {
        return concat(plan_->executable().kernel_name(), ",steps:", call.steps,
                      ",batch:", call.batch, ",flags:", flags, ",",
                      recorded ? "recorded" : executor_->describe_last_run(), ",", milliseconds);
    });
}

} // namespace rnnc
