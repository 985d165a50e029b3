#ifndef RNN_SESSION_HPP
#define RNN_SESSION_HPP

#include "decoding.hpp"
#include "plan.hpp"
#include "record.hpp"
#include "thread_pool.hpp"

#include <algorithm>
#include <cmath>

namespace rnn {
namespace detail {

// Null says that no gradient is wanted, so a moved-from tensor must not pass for it.
inline rnn_tensor *raw_or_null(Tensor *gradient) {
    if (gradient == nullptr) return nullptr;
    if (gradient->raw() == nullptr)
        throw Error(Status::invalid_argument, "input_gradient was moved from");
    return gradient->raw();
}

// Likewise, since null unbinds a port.
inline rnn_tensor *raw_to_bind(const Tensor &tensor) {
    if (tensor.raw() == nullptr) throw Error(Status::invalid_argument, "the tensor was moved from");
    return tensor.raw();
}

} // namespace detail

// The states of a batch of sequences on one plan, with scratch memory and gradients.
// It serves one thread at a time; a second gets Status::busy.
class Session {
public:
    explicit Session(const Plan &plan)
        : Session(plan, detail::create<rnn_session>(rnn_session_create, plan.raw())) {}
    Session(Plan plan, detail::Handle<rnn_session> handle)
        : plan_(std::move(plan)), model_flags_(plan_.call_flags()), handle_(std::move(handle)) {}

    // ---- Calls ---- The input is [steps, batch, input_size], or [steps, batch] of token ids, and
    // the output [steps, batch, output_size], unless the flags, or the model's, name other shapes.
    // A stream's output has Plan::output_steps() for each Plan::step_multiple(). Where the sizes
    // are equal, one span or tensor may be both input and output.

    std::vector<float> run(int64_t steps, int64_t batch, Span<const float> input,
                           CallFlags flags = CallFlags::none) {
        std::vector<float> output(output_count(steps, batch, detail::count_of(input), flags));
        execute(steps, batch, input, output, flags);
        return output;
    }
    std::vector<float> run_tokens(int64_t steps, int64_t batch, Span<const int32_t> tokens,
                                  CallFlags flags = CallFlags::none) {
        std::vector<float> output(output_count(steps, batch, detail::count_of(tokens), flags));
        execute_tokens(steps, batch, tokens, output, flags);
        return output;
    }
    void execute(int64_t steps, int64_t batch, Span<const float> input, Span<float> output,
                 CallFlags flags = CallFlags::none) {
        detail::check(rnn_execute(raw(), steps, batch, input.data(), detail::count_of(input),
                                  output.data(), detail::count_of(output), raw_flags(flags)));
    }
    void execute_tokens(int64_t steps, int64_t batch, Span<const int32_t> tokens,
                        Span<float> output, CallFlags flags = CallFlags::none) {
        detail::check(rnn_execute_tokens(raw(), steps, batch, tokens.data(),
                                         detail::count_of(tokens), output.data(),
                                         detail::count_of(output), raw_flags(flags)));
    }
    // The input's shape gives the steps and the batch.
    void execute(const Tensor &input, Tensor &output, CallFlags flags = CallFlags::none) {
        detail::check(rnn_execute_tensors(raw(), input.raw(), output.raw(), raw_flags(flags)));
    }

    // After this, execute allocates nothing in calls up to these sizes, unless they record.
    void reserve(int64_t max_steps, int64_t max_batch) {
        detail::check(rnn_session_reserve(raw(), max_steps, max_batch));
    }
    // Calls on the CPU, and optimizer steps, take at most `threads` from this pool in place of
    // OpenMP's. The session keeps it. nullptr, with 0 threads, goes back to OpenMP.
    void set_thread_pool(ThreadPool pool, int32_t threads) {
        auto kept = pool ? std::make_unique<ThreadPool>(std::move(pool)) : nullptr;
        const rnn_pool_function run = kept ? detail::run_on_pool : nullptr;
        detail::check(rnn_session_set_thread_pool(raw(), run, kept.get(), threads));
        pool_ = std::move(kept);
    }
    // Calls on the CPU work in this memory, and one that needs more is refused. Sessions that never
    // run at once may share it. The session keeps `owner` for as long as it uses the memory, which
    // must otherwise outlive that use. {} goes back to the session's own.
    void set_scratch(Span<std::byte> memory, std::shared_ptr<const void> owner = nullptr) {
        detail::check(rnn_session_set_scratch(raw(), memory.data(), detail::count_of(memory)));
        scratch_owner_ = std::move(owner);
    }
    // [batch], for calls with CallFlags::use_lengths.
    void set_lengths(Span<const int32_t> lengths) {
        detail::check(rnn_session_set_lengths(raw(), lengths.data(), detail::count_of(lengths)));
    }
    // One value for each step and row, in the input's layout.
    void set_attention(Span<const float> attention) {
        detail::check(
            rnn_session_set_attention(raw(), attention.data(), detail::count_of(attention)));
    }

    const Plan &plan() const noexcept { return plan_; }
    // The states' number of rows; 0 until a call, a reset or a setter fixes it.
    int64_t batch() const { return query(RNN_SESSION_BATCH); }
    int64_t bytes() const { return query(RNN_SESSION_BYTES); }
    int64_t record_bytes() const { return query(RNN_SESSION_RECORD_BYTES); }
    int64_t last_threads() const { return query(RNN_SESSION_LAST_THREADS); }
    // As for the plan, which cannot tell where they depend on what is bound.
    int64_t delay() const { return query(RNN_SESSION_DELAY); }
    int64_t step_multiple() const { return query(RNN_SESSION_STEP_MULTIPLE); }
    // With Options::profile, a table of each kernel's time in the calls since the last one.
    std::string take_profile() {
        return detail::output<const char *>(rnn_session_take_profile, raw());
    }

    // ---- Ports ---- These run any model, with the names, shapes and meaning that it declares.

    // Every run uses the tensor until another is bound. The Tensor may be destroyed meanwhile, but
    // memory that it wraps must stay. An output need not be bound, and a carried port cannot be.
    void bind_input(PortName name, const Tensor &tensor) {
        detail::check(rnn_session_bind_input(raw(), name.c_str(), detail::raw_to_bind(tensor)));
    }
    void bind_output(PortName name, Tensor &tensor) {
        detail::check(rnn_session_bind_output(raw(), name.c_str(), detail::raw_to_bind(tensor)));
    }
    void unbind_input(PortName name) {
        detail::check(rnn_session_bind_input(raw(), name.c_str(), nullptr));
    }
    void unbind_output(PortName name) {
        detail::check(rnn_session_bind_output(raw(), name.c_str(), nullptr));
    }
    // After this, binding and running allocate nothing while the inputs' shapes stay.
    // A stream's chunks may also be shorter.
    void prepare() { detail::check(rnn_session_prepare(raw())); }
    // With CallFlags::continue_ the carried states go on, and without it they start as zeros.
    // The other flags are CallFlags::use_lengths, CallFlags::flush and CallFlags::no_record.
    void run(CallFlags flags = CallFlags::none) {
        detail::check(rnn_session_run(raw(), detail::raw(flags) & ~RNN_AS_MODEL));
    }
    // What the last run gave, on the host. After prepare, zeros in the shape of the next run's.
    Tensor copy_output(PortName name) const {
        return Tensor(detail::create<rnn_tensor>(rnn_session_copy_output, raw(), name.c_str()));
    }
    // Once the session has been prepared or has run.
    StreamOutput stream_output(PortName name) const {
        const auto ask = [&](int32_t key) {
            return detail::output<int64_t>(rnn_session_query_output, raw(), name.c_str(), key);
        };
        return {detail::axis_or_none(ask(RNN_OUTPUT_STEP_AXIS)),
                detail::axis_or_none(ask(RNN_OUTPUT_ROW_AXIS)), ask(RNN_OUTPUT_STEPS),
                ask(RNN_OUTPUT_EXTRA_STEPS)};
    }
    // A carried state, by its input's name. After the setter, a run must have CallFlags::continue_.
    void set_carried(PortName input, const Tensor &value) {
        detail::check(rnn_session_set_carried(raw(), input.c_str(), value.raw()));
    }
    void read_carried(PortName input, Tensor &value) const {
        detail::check(rnn_session_get_carried(raw(), input.c_str(), value.raw()));
    }

    // ---- States ---- A layer's is [directions, batch, width], and a row's [directions, width].
    // After a setter, the next call must have CallFlags::continue_.

    // To the model's initial states, for this many rows; 0 leaves the number open.
    void reset(int64_t batch = 0) { detail::check(rnn_session_reset(raw(), batch)); }
    void reset_row(int64_t row) { detail::check(rnn_session_reset_row(raw(), row)); }

    // All the states of the session, or of one row. Any session on a plan of the same model,
    // precision and axes restores them, a row into any of its rows.
    std::vector<std::byte> save_state(int64_t row = all_rows) const {
        std::vector<std::byte> saved(static_cast<size_t>(saved_bytes(row)));
        save_state(saved, row);
        return saved;
    }
    // Into exactly saved_bytes(row) bytes.
    void save_state(Span<std::byte> saved, int64_t row = all_rows) const {
        detail::check(rnn_session_save_state(raw(), row, saved.data(), detail::count_of(saved)));
    }
    int64_t saved_bytes(int64_t row = all_rows) const {
        return detail::output<int64_t>(rnn_session_get_saved_bytes, raw(), row);
    }
    void restore_state(Span<const std::byte> saved, int64_t row = all_rows) {
        detail::check(rnn_session_restore_state(raw(), row, saved.data(), detail::count_of(saved)));
    }

    // For the session's batch, or for one row while that is open. For the gradients of a record
    // with another batch, use read_state.
    std::vector<float> state(int32_t layer, State which) const {
        const Layer sizes = plan_.layer(layer);
        const bool is_cell = which == State::cell || which == State::final_cell_gradient ||
                             which == State::initial_cell_gradient;
        const int64_t width = is_cell ? sizes.cell_state_size : sizes.hidden_state_size;
        std::vector<float> values(
            static_cast<size_t>(sizes.direction_count * std::max<int64_t>(batch(), 1) * width));
        read_state(layer, which, values);
        return values;
    }
    void read_state(int32_t layer, State which, Span<float> state) const {
        detail::check(rnn_session_get_state(raw(), layer, detail::raw(which), state.data(),
                                            detail::count_of(state)));
    }
    void read_state(int32_t layer, State which, Tensor &state) const {
        detail::check(rnn_session_get_state_tensor(raw(), layer, detail::raw(which), state.raw()));
    }
    void read_row_state(int32_t layer, State which, int64_t row, Span<float> state) const {
        detail::check(rnn_session_get_row_state(raw(), layer, detail::raw(which), row, state.data(),
                                                detail::count_of(state)));
    }
    void set_state(int32_t layer, State which, Span<const float> state) {
        detail::check(rnn_session_set_state(raw(), layer, detail::raw(which), state.data(),
                                            detail::count_of(state)));
    }
    void set_state(int32_t layer, State which, const Tensor &state) {
        detail::check(rnn_session_set_state_tensor(raw(), layer, detail::raw(which), state.raw()));
    }
    void set_row_state(int32_t layer, State which, int64_t row, Span<const float> state) {
        detail::check(rnn_session_set_row_state(raw(), layer, detail::raw(which), row, state.data(),
                                                detail::count_of(state)));
    }

    // ---- Generating ---- These run a token model on its own output, after a prompt of at least
    // one token. With CallFlags::continue_ they start from the session's states.

    void set_sampling(const Sampling &sampling) {
        detail::check(rnn_session_set_sampling(raw(), sampling.temperature, sampling.top_k,
                                               sampling.top_p, sampling.seed));
    }
    // Returns how many tokens it drew, with the stop token. To go on, make the last one the prompt.
    int64_t generate(Span<const int32_t> prompt, Span<int32_t> tokens,
                     int32_t stop_token = no_token, CallFlags flags = CallFlags::none) {
        int64_t count = 0;
        detail::check(rnn_generate(raw(), prompt.data(), detail::count_of(prompt), stop_token,
                                   tokens.data(), detail::count_of(tokens), &count,
                                   detail::raw(flags) & ~RNN_AS_MODEL));
        return count;
    }
    // The best comes first. There are fewer than were asked for if no more are possible.
    std::vector<Hypothesis> beam_search(Span<const int32_t> prompt, size_t max_tokens,
                                        const BeamSearch &search = {},
                                        CallFlags flags = CallFlags::none) {
        detail::Hypotheses found(static_cast<int64_t>(search.results),
                                 static_cast<int64_t>(max_tokens));
        detail::check(rnn_beam_search(
            raw(), prompt.data(), detail::count_of(prompt), search.stop_token, search.width,
            search.length_penalty, found.tokens.data(), detail::count_of(found.tokens),
            found.log_probabilities.data(), detail::count_of(found.log_probabilities),
            detail::raw(flags) & ~RNN_AS_MODEL));
        std::vector<Hypothesis> best = found.list();
        while (!best.empty() && std::isinf(best.back().log_probability)) best.pop_back();
        return best;
    }

    // ---- Training ---- All of this needs a plan with Options::training.

    // Of each output of a recurrent layer that feeds another, in calls that record.
    void set_dropout(double probability, int64_t seed) {
        detail::check(rnn_session_set_dropout(raw(), probability, seed));
    }

    // The last call's mean loss. The gradient may be left out, or be the output itself.
    double mean_squared_error(Span<const float> output, Span<const float> target,
                              Span<float> gradient = {}) const {
        return detail::output<double>(
            rnn_mean_squared_error, raw(), output.data(), detail::count_of(output), target.data(),
            detail::count_of(target), gradient.data(), detail::count_of(gradient));
    }
    // A label is the index of the right output; a negative one leaves its step out.
    double cross_entropy(Span<const float> output, Span<const int32_t> labels,
                         Span<float> gradient = {}) const {
        return detail::output<double>(
            rnn_cross_entropy, raw(), output.data(), detail::count_of(output), labels.data(),
            detail::count_of(labels), gradient.data(), detail::count_of(gradient));
    }
    // With a weight for each label, or none, and label smoothing.
    double weighted_cross_entropy(Span<const float> output, Span<const int32_t> labels,
                                  Span<const float> weights, double smoothing,
                                  Span<float> gradient = {}) const {
        return detail::output<double>(
            rnn_weighted_cross_entropy, raw(), output.data(), detail::count_of(output),
            labels.data(), detail::count_of(labels), weights.data(), detail::count_of(weights),
            smoothing, gradient.data(), detail::count_of(gradient));
    }
    // There may be no parameter, one for all of a step's outputs, or one for each; likewise
    // weights.
    double loss(Loss kind, Span<const float> output, Span<const float> target,
                Span<float> gradient = {}, Span<const float> parameters = {},
                Span<const float> weights = {}) const {
        return detail::output<double>(
            rnn_loss, raw(), detail::raw(kind), output.data(), detail::count_of(output),
            target.data(), detail::count_of(target), parameters.data(),
            detail::count_of(parameters), weights.data(), detail::count_of(weights),
            gradient.data(), detail::count_of(gradient));
    }

    // These differentiate the last recorded call. The only flag is CallFlags::accumulate.
    void backward(Span<const float> output_gradient, Span<float> input_gradient = {},
                  CallFlags flags = CallFlags::none) {
        detail::check(rnn_backward(raw(), output_gradient.data(), detail::count_of(output_gradient),
                                   input_gradient.data(), detail::count_of(input_gradient),
                                   detail::raw(flags)));
    }
    void backward(const Tensor &output_gradient, Tensor *input_gradient = nullptr,
                  CallFlags flags = CallFlags::none) {
        detail::check(rnn_backward_tensors(raw(), nullptr, output_gradient.raw(),
                                           detail::raw_or_null(input_gradient),
                                           detail::raw(flags)));
    }

    // Takes the last recorded call out of the session, so that later calls do not replace it.
    Record take_record() {
        return Record(detail::create<rnn_record>(rnn_session_take_record, raw()));
    }
    // These take a record from any session on the same plan.
    void backward(const Record &record, Span<const float> output_gradient,
                  Span<float> input_gradient = {}, CallFlags flags = CallFlags::none) {
        detail::check(rnn_backward_record(raw(), record.raw(), output_gradient.data(),
                                          detail::count_of(output_gradient), input_gradient.data(),
                                          detail::count_of(input_gradient), detail::raw(flags)));
    }
    void backward(const Record &record, const Tensor &output_gradient,
                  Tensor *input_gradient = nullptr, CallFlags flags = CallFlags::none) {
        detail::check(rnn_backward_tensors(raw(), detail::required(record), output_gradient.raw(),
                                           detail::raw_or_null(input_gradient),
                                           detail::raw(flags)));
    }

    // For a graph that is no chain. run_backward reads an output's gradient, and writes that of an
    // input or of weights. They stay bound as a port's tensor does, and carried ports have them
    // too. An output without one counts as zeros.
    void bind_output_gradient(PortName name, const Tensor &gradient) {
        bind_gradient(PortSide::output_port, name, detail::raw_to_bind(gradient));
    }
    void bind_input_gradient(PortName name, Tensor &gradient) {
        bind_gradient(PortSide::input_port, name, detail::raw_to_bind(gradient));
    }
    void bind_weight_gradient(PortName name, Tensor &gradient) {
        bind_gradient(PortSide::weight_port, name, detail::raw_to_bind(gradient));
    }
    void unbind_gradient(PortSide side, PortName name) { bind_gradient(side, name, nullptr); }
    // These differentiate a run through the ports. Copy the outputs that were not bound first.
    void run_backward(CallFlags flags = CallFlags::none) {
        detail::check(rnn_session_run_backward(raw(), nullptr, detail::raw(flags)));
    }
    void run_backward(const Record &record, CallFlags flags = CallFlags::none) {
        detail::check(
            rnn_session_run_backward(raw(), detail::required(record), detail::raw(flags)));
    }

    void read_gradient(int32_t layer, int32_t direction_index, Role role, Convention convention,
                       Span<float> gradient) const {
        detail::check(rnn_session_get_gradient(raw(), layer, direction_index, detail::raw(role),
                                               detail::raw(convention), gradient.data(),
                                               detail::count_of(gradient)));
    }
    void read_gradient(int32_t layer, int32_t direction_index, Role role, Convention convention,
                       Tensor &gradient) const {
        detail::check(rnn_session_get_gradient_tensor(raw(), layer, direction_index,
                                                      detail::raw(role), detail::raw(convention),
                                                      gradient.raw()));
    }
    void read_attention_gradient(Span<float> gradient) const {
        detail::check(
            rnn_session_get_attention_gradient(raw(), gradient.data(), detail::count_of(gradient)));
    }
    // All the weights' gradients in PyTorch's convention, in the order of Model::named_weights.
    std::vector<float> flat_gradient() const {
        std::vector<float> values(static_cast<size_t>(plan_.parameter_count()));
        read_flat_gradient(values);
        return values;
    }
    void read_flat_gradient(Span<float> gradient) const {
        detail::check(
            rnn_session_get_flat_gradient(raw(), gradient.data(), detail::count_of(gradient)));
    }
    void set_flat_gradient(Span<const float> gradient) {
        detail::check(
            rnn_session_set_flat_gradient(raw(), gradient.data(), detail::count_of(gradient)));
    }

    rnn_session *raw() const noexcept { return handle_.get(); }
    // What the C API gets for a call with these flags. The model's fill in what they leave open.
    int32_t raw_flags(CallFlags flags) const noexcept {
        int32_t bits = detail::raw(flags) & ~RNN_AS_MODEL;
        const auto settle = [&](int32_t choices, CallFlags plain) {
            if ((bits & choices) != 0) return; // with `plain` as well, the library refuses the call
            if (!has_any(flags, plain)) bits |= detail::raw(model_flags_) & choices;
            bits &= ~detail::raw(plain);
        };
        settle(RNN_BATCH_FIRST, CallFlags::steps_first);
        settle(one_step, CallFlags::every_step);
        return bits;
    }

private:
    static constexpr int32_t one_step = RNN_LAST_STEP | RNN_FINAL_STATE;

    int64_t query(int32_t key) const {
        return detail::output<int64_t>(rnn_session_query, raw(), key);
    }
    void bind_gradient(PortSide side, PortName name, rnn_tensor *gradient) {
        detail::check(rnn_session_bind_gradient(raw(), detail::raw(side), name.c_str(), gradient));
    }

    // 0 for sizes that the library is about to refuse by name, so that no memory is spent on them.
    size_t output_count(int64_t steps, int64_t batch, int64_t input_count, CallFlags flags) const {
        const int64_t input_size = plan_.input_size();
        if (input_size == 0) return 0; // a graph that runs only through its ports
        const int64_t positions = input_count / input_size;
        if (steps < 0 || batch <= 0 || batch > INT32_MAX || positions / batch != steps) return 0;
        return static_cast<size_t>(output_steps(steps, flags) * batch * plan_.output_size());
    }
    int64_t output_steps(int64_t steps, CallFlags flags) const {
        if (plan_.layer_count() != 0) return (raw_flags(flags) & one_step) != 0 ? 1 : steps;
        const int64_t rate = plan_.output_steps();
        return rate == 0 ? 1 : steps / plan_.step_multiple() * rate;
    }

    Plan plan_;
    CallFlags model_flags_;
    std::unique_ptr<ThreadPool> pool_;
    std::shared_ptr<const void> scratch_owner_;
    detail::Handle<rnn_session> handle_;
};

} // namespace rnn

#endif
