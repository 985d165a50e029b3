// A session's life and states; execute.cpp has its calls.
#include "runtime/session.hpp"

#include "model/constants.hpp"
#include "os/memory.hpp"
#include "runtime/stream_ports.hpp"

#include <algorithm>

namespace rnnc {
namespace {

// Makes each kind of call once, on states of its own, for what it runs of other libraries.
void rehearse(const Plan &plan) {
    constexpr int64_t most_steps = 2;
    const std::vector<float> zeros(most_steps * plan.structure().input_size);
    const std::array<int32_t, most_steps> tokens{};
    const int32_t length = 1;
    std::vector<float> output(most_steps * plan.structure().output_size());
    const std::unique_ptr<Executor> executor = plan.executable().create_executor();
    executor->reserve(most_steps, 1);
    executor->reset_states({0, 1});

    Call call{.batch = 1, .attention = zeros.data(), .output = output.data()};
    if (plan.structure().vocabulary_size() != 0)
        call.tokens = tokens.data();
    else
        call.input = zeros.data();
    for (call.steps = 1; call.steps <= most_steps; ++call.steps) executor->run(call);
    call.steps = most_steps;
    call.lengths = &length;
    call.result = Result::last_step;
    executor->run(call);
}

void check_row(int64_t row, int64_t batch) {
    if (batch == 0)
        fail(RNN_INVALID_STATE,
             "the session has no rows yet; fix their number with rnn_session_reset");
    if (row < 0 || row >= batch)
        fail(RNN_INVALID_ARGUMENT, "row is ", row, ", but the session has ", counted(batch, "row"),
             ", numbered from 0");
}

// Unlike vector::reserve, this also brings in the pages.
template <class Element>
void reserve_touched(std::vector<Element> &elements, int64_t capacity) {
    const size_t size = elements.size();
    elements.resize(std::max<size_t>(size, capacity));
    elements.resize(size);
}

} // namespace

Session::Session(std::shared_ptr<const Plan> plan, std::unique_ptr<Executor> executor)
    : plan_(std::move(plan)), executor_(std::move(executor)), ports_(Ports::create(*plan_)),
      input_size_(plan_->structure().input_size), output_size_(plan_->structure().output_size()),
      vocabulary_size_(plan_->structure().vocabulary_size()),
      uses_attention_(plan_->structure().uses_attention()),
      verbose_(plan_->engine().verbosity.executions) {
    if (plan_->is_for_training()) training_ = std::make_unique<Training>(plan_, executor_.get());
    if (plan_->wants_profile()) {
        profile_ = std::make_unique<Profile>();
        if (executor_) executor_->use_profile(profile_.get());
        if (GraphExecutor *of_graph = ports_->executor()) of_graph->use_profile(profile_.get());
    }
    reset(0);
}

const std::string &Session::take_profile() {
    if (!profile_)
        fail(RNN_INVALID_STATE, "the session has no profile; set RNN_OPTION_PROFILE for its plan");
    return profile_->take();
}

Training &Session::training() {
    plan_->check_for_training();
    return *training_;
}

const Training &Session::training() const {
    plan_->check_for_training();
    return *training_;
}

void Session::reserve(int64_t max_steps, int64_t max_batch) {
    const int64_t positions = checked_positions(max_steps, max_batch);
    generator_.reserve();
    if (stream() != nullptr) {
        reserve_touched(lengths_, max_batch);
        return stream()->reserve(max_steps, max_batch);
    }
    const WeightsLock::Reading reading = plan_->use_weights();
    executor().reserve(max_steps, max_batch);
    if (input_size_ == output_size_ && vocabulary_size_ == 0)
        staging_.resize(std::max<size_t>(staging_.size(), checked_product(positions, input_size_)));
    if (training_) training_->reserve(std::max<int64_t>(max_steps, 1), max_batch);
    reserve_touched(lengths_, max_batch);
    if (uses_attention_) reserve_touched(attention_, positions);
    if (!executor_->always_runs_alone()) return;
    // So that a real-time call does not fault on a page of code.
    bring_in_own_code();
    rehearse(*plan_);
}

void Session::set_thread_pool(const ThreadPool &pool) {
    if (pool.run == nullptr && pool.threads != 0)
        fail(RNN_INVALID_ARGUMENT, "pool is NULL, but threads is ", pool.threads);
    if (pool.run != nullptr) check_size("threads", pool.threads, 1, max_threads);
    if (executor_) executor_->use_thread_pool(pool);
    if (GraphExecutor *of_graph = ports_->executor()) of_graph->use_thread_pool(pool);
}

void Session::reset(int64_t batch) {
    check_size("batch", batch, 0, max_steps_or_rows);
    if (executor_) reset_states(batch);
    ports_->reset(batch);
    has_streamed_layers_ = has_streamed_ports_ = false;
    if (training_) training_->forget_final_gradients();
}

void Session::reset_states(int64_t batch) {
    const int64_t rows = std::max<int64_t>(batch, 1);
    const WeightsLock::Reading reading = plan_->use_weights();
    executor_->reserve_states(rows);
    executor_->reset_states({0, rows});
    batch_ = batch;
    states_from_ = StatesFrom::reset;
}

Range Session::checked_row(int64_t row) const {
    check_row(row, batch_);
    return {row, row + 1};
}

void Session::checked_row_of_all(int64_t row) {
    if (!executor_ && !ports_->has_rows())
        fail(RNN_INVALID_STATE,
             "the model has no rows; call rnn_model_set_row_axis before the plan is made");
    const int64_t of_ports = ports_->rows();
    if (batch_ != 0 && of_ports != 0 && batch_ != of_ports)
        fail(RNN_INVALID_STATE, "the session's layers have ", counted(batch_, "row"),
             ", but its ports have ", of_ports, "; call rnn_session_reset");
    check_row(row, std::max(batch_, of_ports));
    if (executor_ && batch_ == 0) reset_states(of_ports);
    if (ports_->has_rows() && of_ports == 0) ports_->reset(batch_);
}

void Session::reset_row(int64_t row) {
    checked_row_of_all(row);
    const WeightsLock::Reading reading = plan_->use_weights();
    if (executor_) executor_->reset_states({row, row + 1});
    if (ports_->has_rows()) ports_->reset_row(row);
}

StreamPorts *Session::stream() const {
    return !executor_ && plan_->is_stream() ? static_cast<StreamPorts *>(ports_.get()) : nullptr;
}

Range Session::checked_state_rows(int layer, State state, std::optional<int64_t> row,
                                  int64_t count) const {
    const Structure &structure = plan_->structure();
    const int64_t width = structure.checked_state_size(layer, state);
    const int64_t directions = structure.layer(layer).direction_count();

    Range rows = row ? checked_row(*row) : Range{0, batch_};
    if (rows.empty()) rows.last = std::max<int64_t>(count / (directions * width), 1);
    check_size("the state's batch", rows.last, 1, max_steps_or_rows);
    if (count != directions * rows.size() * width)
        fail(RNN_INVALID_ARGUMENT, "count is ", count, "; expected ",
             batch_ == 0 ? "a whole number of rows, such as " : "",
             directions * rows.size() * width, " (", counted(directions, "direction"), " x ",
             counted(rows.size(), "row"), " x ", width, ") for the ", name_of(state), " state of ",
             structure.mention(layer));
    return rows;
}

void Session::set_state(int layer, State state, std::optional<int64_t> row, InputRows data,
                        int64_t count) {
    const Range rows = checked_state_rows(layer, state, row, count);
    // Training may have moved the initial state since a reset.
    if (batch_ == 0 || (states_from_ == StatesFrom::reset && training_))
        reset_states(batch_ != 0 ? batch_ : rows.size());
    const Layer &own = plan_->structure().layers[layer];
    for (int direction = 0; direction < own.direction_count(); ++direction)
        executor_->write_state(
            {layer, direction, own.state_index(state), rows, direction * rows.size()}, data);
    states_from_ = StatesFrom::setter;
    has_streamed_layers_ = true;
}

void Session::get_state(int layer, State state, std::optional<int64_t> row, OutputRows data,
                        int64_t count) const {
    const Range rows = checked_state_rows(layer, state, row, count);
    const Layer &own = plan_->structure().layers[layer];
    const Range held = batch_ == 0 ? Range{0, 1} : rows;
    if (states_from_ == StatesFrom::reset && training_) {
        const WeightsLock::Reading reading = plan_->use_weights();
        executor_->reset_states(held);
    }
    for (int direction = 0; direction < own.direction_count(); ++direction)
        for (int64_t done = 0; done < rows.size(); done += held.size())
            executor_->read_state(
                {layer, direction, own.state_index(state), held, direction * rows.size() + done},
                data);
}

void Session::check_state_tensor(int layer, State state, const Tensor &tensor) const {
    const int64_t width = plan_->structure().checked_state_size(layer, state);
    const int64_t directions = plan_->structure().layers[layer].direction_count();
    const int64_t rows = tensor.shape().size() == 3 ? tensor.shape()[1] : batch_;
    plan_->engine().check_reaches("state", tensor);
    tensor.check_holds_numbers("state");
    tensor.check_shape("state", std::array{directions, rows, width},
                       "as [directions, batch, width]");
}

void Session::set_lengths(std::span<const int32_t> lengths) {
    check_size("count", std::ssize(lengths), 0, max_steps_or_rows);
    for (size_t row = 0; row < lengths.size(); ++row)
        if (lengths[row] < 0)
            fail(RNN_INVALID_ARGUMENT, "lengths[", row, "] is ", lengths[row],
                 "; expected at least 0");
    lengths_.assign(lengths.begin(), lengths.end());
}

void Session::set_attention(std::span<const float> attention) {
    if (!uses_attention_)
        fail(RNN_INVALID_STATE, "attention would have no effect: the plan has no AUGRU layer");
    attention_.assign(attention.begin(), attention.end());
}

int64_t Session::query(int32_t key) const {
    switch (key) {
    case RNN_SESSION_BATCH: return batch_ != 0 ? batch_ : ports_->rows();
    case RNN_SESSION_DELAY:
    case RNN_SESSION_STEP_MULTIPLE:
        if (const stream::Form *form = ports_->form())
            return key == RNN_SESSION_DELAY ? form->delay : form->period;
        return plan_->query(key == RNN_SESSION_DELAY ? RNN_PLAN_DELAY : RNN_PLAN_STEP_MULTIPLE);
    case RNN_SESSION_BYTES:
        return (executor_ ? executor_->bytes() : 0) + ports_->bytes() + generator_.bytes() +
               (training_ ? training_->bytes() : 0) +
               static_cast<int64_t>(lengths_.capacity() * sizeof(int32_t) +
                                    (attention_.capacity() + staging_.capacity()) * sizeof(float));
    case RNN_SESSION_LAST_THREADS:
        return std::max(executor_ ? executor_->last_threads() : 0,
                        ports_->executor() != nullptr ? ports_->executor()->last_threads() : 0);
    case RNN_SESSION_RECORD_BYTES: return training_ ? training_->record_bytes() : 0;
    default: fail_unknown_key(key, "an RNN_SESSION_* constant");
    }
}

int64_t Session::query_output(std::string_view name, int32_t key) const {
    const size_t index = plan_->ports().output_named(name);
    const stream::Form *form = ports_->form();
    if (form == nullptr)
        fail(RNN_INVALID_STATE,
             plan_->is_stream()
                 ? "the stream's outputs are not known yet; call rnn_session_prepare first"
                 : "the model is no graph with a step axis");
    const auto &[type, shape, timing, rows] = form->outputs[index];
    switch (key) {
    case RNN_OUTPUT_STEP_AXIS: return timing ? static_cast<int64_t>(timing->axis) : -1;
    case RNN_OUTPUT_ROW_AXIS: return rows ? static_cast<int64_t>(rows->axis) : -1;
    case RNN_OUTPUT_STEPS: return timing ? timing->rate : 0;
    case RNN_OUTPUT_EXTRA_STEPS: return timing ? timing->extra : 0;
    default: fail_unknown_key(key, "an RNN_OUTPUT_* query");
    }
}

} // namespace rnnc
