// The two passes of Training; gradients.cpp has the reading and writing of gradients.
#include "runtime/training.hpp"

#include "base/clock.hpp"
#include "model/constants.hpp"
#include "runtime/host_weights.hpp"

#include <cmath>

namespace rnnc {
namespace {

void check_apart(bool gradients_overlap) {
    if (gradients_overlap) fail(RNN_INVALID_ARGUMENT, "the output's gradient overlaps the input's");
}

} // namespace

Scores::Scores(const Plan &plan)
    : engine_(plan.engine()),
      width_(plan.is_chain() && plan.ending() != Ending::scores ? plan.structure().output_size()
                                                                : 0),
      tensor_(ElementType::f32, std::array<int64_t, 1>{0}) {}

void Scores::reserve(int64_t rows) {
    const int64_t count = checked_product(std::max<int64_t>(rows, 1), width_);
    if (count <= reserved_.count) return;
    auto on_device = engine_.allocate(Tensor(ElementType::f32, std::array{count}));
    auto on_host = on_device ? nullptr : std::make_shared<AlignedBuffer>(count);
    reserved_ = {count, std::move(on_device), std::move(on_host)};
}

OutputRows Scores::place_for(const Call &call) {
    if (!are_kept()) return {};
    std::array shape{call.output_steps(), call.batch, width_};
    if (call.batch_first && call.result == Result::every_step) std::swap(shape[0], shape[1]);
    used_ = reserved_;
    tensor_ = Tensor(ElementType::f32, shape);
    if (used_.on_device)
        tensor_.place_on(used_.on_device);
    else
        tensor_.place_at(used_.on_host->data(), used_.count);
    return OutputRows(tensor_);
}

CallGradients::CallGradients(const Structure &structure, const Call &sizes)
    : initial_states(structure.layers.size()),
      attention(structure.uses_attention() ? sizes.steps * sizes.batch : 0) {
    for (size_t layer = 0; layer < initial_states.size(); ++layer)
        for (const StateShape &state : structure.layers[layer].declared.states)
            initial_states[layer].emplace_back(structure.layers[layer].direction_count() *
                                               sizes.batch * state.size);
}

int64_t Record::query(int32_t key) const {
    switch (key) {
    case RNN_RECORD_BYTES: return tape->bytes();
    case RNN_RECORD_STEPS: return sizes.steps;
    case RNN_RECORD_BATCH: return sizes.batch;
    default: fail_unknown_key(key, "an RNN_RECORD_* constant");
    }
}

Training::Training(const std::shared_ptr<const Plan> &plan, Executor *executor)
    : executor_(executor), output_width_(plan->structure().output_size()), scores_(*plan),
      final_states_(CallGradients(plan->structure(), {}).initial_states) {
    record_.plan = plan;
    if (executor == nullptr) {
        gradients_ = std::make_unique<HostGradients>(plan->table());
        return;
    }
    std::unique_ptr<Trainer> trainer = executor->create_trainer();
    trainer_ = trainer.get();
    gradients_ = std::move(trainer);
}

void Training::note_run(const graph::Shape &shape) {
    output_width_ = shape.empty() ? 1 : std::max<int64_t>(shape.back(), 1);
    last_call_.sizes = {graph::count_of(shape) / output_width_, 1};
}

void Training::record_run(const std::function<void(std::unique_ptr<Tape> &)> &fill) {
    record_.weights_version = -1; // until the tape is whole
    fill(record_.tape);
    record_.weights_version = plan().weights_version();
}

HostGradients &Training::gradients_of_graph() {
    has_gradients_ = true;
    return dynamic_cast<HostGradients &>(*gradients_);
}

void Training::set_dropout(double probability, uint64_t seed) {
    if (std::isnan(probability) || probability < 0 || probability > 1)
        fail(RNN_INVALID_ARGUMENT, "probability is ", probability, "; expected 0 to 1");
    bool has_effect = probability == 0;
    for (int64_t layer = 0; layer < std::ssize(plan().structure().layers); ++layer)
        has_effect |= plan().structure().has_dropout_after(layer);
    if (!has_effect)
        fail(RNN_INVALID_STATE,
             "dropout would have no effect: no recurrent layer of the plan feeds another");
    dropout_probability_ = probability;
    dropout_seed_ = seed;
    calls_since_seed_ = 0;
}

void Training::reserve(int64_t output_steps, int64_t batch) {
    last_call_.lengths.reserve(batch);
    scores_.reserve(output_steps * batch);
}

void Training::prepare(Call &call, bool records) {
    reserve(call.output_steps(), call.batch);
    if (records) trainer_->prepare_record(call, record_.tape);
    last_call_.assign(call);
    call.scores = scores_.place_for(call);
}

void Training::record(const Call &call, bool starts_afresh) {
    record_.sizes = last_call_.sizes;
    record_.started_afresh = starts_afresh;
    record_.weights_version = plan().weights_version();
    trainer_->record(call, {dropout_probability_, random_key(dropout_seed_, calls_since_seed_++)},
                     *record_.tape);
}

const CallShape &Training::last_call() const {
    if (last_call_.sizes.batch == 0)
        fail(RNN_INVALID_STATE, "the session has run no call yet; call rnn_execute first");
    return last_call_;
}

const Record &Training::own_record() const {
    if (!record_.tape)
        fail(RNN_INVALID_STATE, "the session holds no record: no rnn_execute has made one, "
                                "without RNN_NO_RECORD, or it was taken");
    return record_;
}

Record Training::take_record() {
    const Record &own = own_record();
    return {own.plan, own.sizes, own.started_afresh, own.weights_version, std::move(record_.tape)};
}

void Training::check_record(const Record &record, int32_t flags) const {
    if (record.plan != record_.plan)
        fail(RNN_INVALID_ARGUMENT, "the record was made on another plan than the session's");
    if (record.weights_version != plan().weights_version())
        fail(RNN_INVALID_STATE,
             "the plan's weights have changed since the record was made; run the call again");
    if ((flags & ~RNN_ACCUMULATE) != 0)
        fail(RNN_INVALID_ARGUMENT, "flags is ", flags,
             "; expected 0 or RNN_ACCUMULATE, since the rest is the recorded call's");
}

void Training::check_backward(const Record &record, bool wants_input_gradient,
                              int32_t flags) const {
    const Structure &structure = plan().structure();
    const Call &sizes = record.sizes;
    if (trainer_ == nullptr)
        fail(RNN_UNSUPPORTED, "the model is no chain of layers; call rnn_session_run_backward");
    check_record(record, flags);
    if (wants_input_gradient && structure.vocabulary_size() != 0)
        fail(RNN_INVALID_ARGUMENT,
             "token ids have no gradient; pass NULL for it, with an input_count of 0");

    for (int layer = 0; layer < std::ssize(final_states_); ++layer) {
        const Layer &own = structure.layers[layer];
        for (const StateShape &state : own.declared.states) {
            const int64_t given = std::ssize(final_states_[layer][own.state_index(state.name)]);
            const int64_t per_row = own.direction_count() * state.size;
            if (given != 0 && given != per_row * sizes.batch)
                fail(RNN_INVALID_STATE, "the gradient that was set for the final ",
                     name_of(state.name), " state of ", structure.mention(layer), " has ",
                     counted(given / per_row, "row"), ", but the record has ", sizes.batch);
        }
    }
}

void Training::backward(const Record &record, const BackwardRequest &request) {
    const WeightsLock::Reading reading = plan().use_weights();
    check_backward(record, !request.input_gradient.empty(), request.flags);
    const Structure &structure = plan().structure();
    const Call &sizes = record.sizes;
    check_count("output_count", request.output_gradient.size(), sizes.output_steps(), sizes.batch,
                structure.output_size());
    if (!request.input_gradient.empty())
        check_count("input_count", request.input_gradient.size(), sizes.steps, sizes.batch,
                    structure.input_size);
    check_apart(
        overlap(std::as_bytes(request.output_gradient), std::as_bytes(request.input_gradient)));
    check_outside_scratch(*executor_, std::as_bytes(request.output_gradient),
                          std::as_bytes(request.input_gradient));
    run_backward(record, request.output_gradient.data(),
                 request.input_gradient.empty() ? nullptr : request.input_gradient.data(),
                 request.flags);
}

void Training::backward(const Record &record, const Tensor &output_gradient,
                        const Tensor *input_gradient, int32_t flags) {
    const WeightsLock::Reading reading = plan().use_weights();
    check_backward(record, input_gradient != nullptr, flags);
    const Structure &structure = plan().structure();
    check_result("output_gradient", output_gradient, record.sizes, structure.output_size());
    plan().engine().check_reaches("output_gradient", output_gradient);
    check_outside_scratch(*executor_, output_gradient.host_bytes(), {});
    if (input_gradient == nullptr)
        return run_backward(record, InputRows(output_gradient), {}, flags);
    check_sequence("input_gradient", *input_gradient, record.sizes, structure.input_size);
    plan().engine().check_reaches("input_gradient", *input_gradient);
    check_apart(output_gradient.overlaps(*input_gradient));
    check_outside_scratch(*executor_, {}, input_gradient->host_bytes());
    run_backward(record, InputRows(output_gradient), OutputRows(*input_gradient), flags);
    input_gradient->check_lost_no_nan("input_gradient");
}

void Training::run_backward(const Record &record, InputRows output_gradient,
                            OutputRows input_gradient, int32_t flags) {
    const Call &sizes = record.sizes;
    trainer_->prepare_backward(*record.tape);

    const int64_t start = now_in_nanoseconds();
    trainer_->backward(*record.tape, {output_gradient, input_gradient, final_states_,
                                      record.started_afresh, flags == RNN_ACCUMULATE});
    has_gradients_ = has_differentiated_ = true;
    forget_final_gradients();
    if (plan().engine().verbosity.executions)
        report_verbosely("backward", [&] {
            return concat(plan().executable().kernel_name(), ",steps:", sizes.steps,
                          ",batch:", sizes.batch, ",flags:", flags, ",", milliseconds_since(start));
        });
}

} // namespace rnnc
