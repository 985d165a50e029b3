#include "runtime/token_model.hpp"

#include "decode/vectors.hpp"
#include "runtime/session.hpp"

namespace rnnc {
namespace {

template <class... Parts>
[[noreturn]] void fail_to_generate(const Parts &...why) {
    fail(RNN_UNSUPPORTED, "the model cannot generate: ", why...);
}

bool reads_its_output(const Structure &structure) {
    const int64_t vocabulary = structure.vocabulary_size();
    return structure.is_forward_only() &&
           (vocabulary != 0 ? structure.output_size() <= vocabulary
                            : structure.output_size() == structure.input_size);
}

[[noreturn]] void fail_for_chain(const Structure &structure) {
    if (!structure.is_forward_only()) fail_to_generate("a layer reads its steps in reverse");
    if (structure.vocabulary_size() != 0)
        fail_to_generate("it scores ", structure.output_size(), " tokens, but its embedding has ",
                         structure.vocabulary_size());
    fail_to_generate("it has no embedding, nor an input for each of its ",
                     counted(structure.output_size(), "output"), ", as one-hot vectors need");
}

} // namespace

bool TokenModel::executes(const Plan &plan) {
    if (plan.is_chain()) return plan.ports().carried.empty() && reads_its_output(plan.structure());
    if (!plan.is_stream() || !plan.has_sequence_view()) return false;
    const SequenceView &view = plan.sequence_view();
    return !is_floating(view.input_layout.type) && view.input_size == 1 && view.period == 1 &&
           view.output_rate == 1 && plan.query(RNN_PLAN_DELAY) == 0;
}

TokenModel::TokenModel(Session &session)
    : session_(session), plan_(session.plan()), executes_(executes(plan_)),
      gives_probabilities_(plan_.ending() != Ending::scores) {
    if (!executes_) {
        find_output();
    } else if (plan_.is_chain()) {
        classes_ = plan_.structure().output_size();
        vocabulary_ = std::max(classes_, plan_.structure().vocabulary_size());
        one_hot_.resize(plan_.structure().vocabulary_size() == 0 ? classes_ : 0);
    } else {
        classes_ = plan_.sequence_view().output_size;
        has_rows_ = session.ports().has_rows();
    }
    scores_.resize(classes_);
}

void TokenModel::find_output() {
    const graph::PortModel &model = plan_.ports();
    if (model.carried.empty() && plan_.is_chain()) fail_for_chain(plan_.structure());
    if (model.carried.empty() && !plan_.is_stream())
        fail_to_generate("it keeps no state; call rnn_model_carry or rnn_model_set_step_axis");
    has_rows_ = false;
    output_port_ = model.main_output();
    if (output_port_ == model.network.outputs.size())
        fail_to_generate("all its outputs are carried");
}

void TokenModel::find_input() {
    const graph::PortModel &model = plan_.ports();
    const std::vector<graph::Port> &inputs = plan_.input_ports();
    const size_t last = std::exchange(input_port_, 0);
    while (input_port_ < inputs.size() &&
           (!is_wide_integer(inputs[input_port_].type) || session_.ports().is_bound(input_port_) ||
            std::ranges::count(model.carried, input_port_, &graph::Carry::input) != 0))
        ++input_port_;
    if (input_port_ == inputs.size())
        fail_to_generate("it has no input of integers that is neither bound nor carried");
    if (token_tensor_ && input_port_ == last) return;
    const graph::Port &port = inputs[input_port_];
    const bool is_wide = port.type == graph::DataType::s64;
    token_tensor_ = std::make_shared<Tensor>(is_wide ? ElementType::s64 : ElementType::s32,
                                             graph::Shape(port.shape ? port.shape->size() : 1, 1));
    token_tensor_->place_at(is_wide ? static_cast<void *>(&wide_token_) : &token_, 1);
}

template <class Work>
void TokenModel::with_token_bound(Work work) {
    Ports &ports = session_.ports();
    const std::string &name = plan_.input_ports()[input_port_].name;
    ports.bind_input(name, token_tensor_);
    try {
        work();
    } catch (...) {
        ports.bind_input(name, nullptr);
        throw;
    }
    ports.bind_input(name, nullptr);
}

int64_t TokenModel::classes() {
    if (!executes_) {
        find_input();
        with_token_bound([&] { session_.prepare_ports(); });
        classes_ = graph::count_of(session_.ports().result(output_port_).shape);
        check_size("the number of scores", classes_, 1, max_vocabulary);
        if (session_.query(RNN_SESSION_DELAY) != 0) fail_to_generate("its output is late");
    }
    return classes_;
}

void TokenModel::execute(std::span<const int32_t> tokens, int64_t steps, int32_t flags) {
    const int64_t rows = std::ssize(tokens) / steps;
    flags |= RNN_NO_RECORD | (steps > 1 ? RNN_LAST_STEP : 0);
    if (one_hot_.empty()) return session_.execute({steps, rows, {}, tokens, scores_, flags});
    one_hot_.assign(scores_.size(), 0);
    for (int64_t row = 0; row < rows; ++row) one_hot_[row * classes_ + tokens[row]] = 1;
    session_.execute({1, rows, one_hot_, std::nullopt, scores_, flags});
}

void TokenModel::run_ports(int32_t token, float *scores, int32_t flags) {
    wide_token_ = token_ = token;
    with_token_bound([&] { session_.run_ports(flags | RNN_NO_RECORD); });
    const graph::PortValue result =
        session_.ports().output(plan_.ports().network.outputs[output_port_].name);
    Tensor target(ElementType::f32, result.shape);
    target.place_at(scores, classes_);
    store(result, target);
}

void TokenModel::run(std::span<const int32_t> tokens, int32_t flags) {
    scores_.resize(checked_product(std::ssize(tokens), classes_));
    if (has_rows_) return execute(tokens, 1, flags);
    for (size_t row = 0; row < tokens.size(); ++row) {
        const std::span<float> scores = std::span(scores_).subspan(row * classes_, classes_);
        if (!saved_rows_.empty()) session_.put_states(std::nullopt, saved_rows_[row]);
        if (executes_)
            session_.execute({1, 1, {}, tokens.subspan(row, 1), scores, flags | RNN_NO_RECORD});
        else
            run_ports(tokens[row], scores.data(), flags);
        if (!saved_rows_.empty()) session_.take_states(std::nullopt, saved_rows_[row]);
    }
}

void TokenModel::start(std::span<const int32_t> prompt, int32_t flags) {
    for (size_t at = 0; at < prompt.size(); ++at)
        if (prompt[at] < 0 || prompt[at] >= vocabulary_)
            fail(RNN_INVALID_ARGUMENT, "prompt[", at, "] is ", prompt[at], "; expected 0 to ",
                 vocabulary_ - 1);
    saved_rows_.clear();
    if (executes_ && plan_.is_chain() && one_hot_.empty()) {
        scores_.resize(classes_);
        return execute(prompt, std::ssize(prompt), flags);
    }
    for (size_t at = 0; at < prompt.size(); ++at)
        run(prompt.subspan(at, 1), at == 0 ? flags : RNN_CONTINUE);
}

void TokenModel::spread(int64_t rows) {
    if (!has_rows_) {
        session_.take_states(std::nullopt, moving_row_);
        return saved_rows_.assign(rows, moving_row_);
    }
    session_.take_states(0, moving_row_);
    session_.reset(rows);
    for (int64_t row = 0; row < rows; ++row) session_.put_states(row, moving_row_);
}

void TokenModel::copy_row(int64_t from, int64_t to) {
    if (!has_rows_) return (void)(saved_rows_[to] = saved_rows_[from]);
    session_.take_states(from, moving_row_);
    session_.put_states(to, moving_row_);
}

TokenModel::Scores TokenModel::scores_of(int64_t row) {
    const std::span<float> scores = std::span(scores_).subspan(row * classes_, classes_);
    if (gives_probabilities_) decode::logarithms(scores, scores.data());
    const float largest = decode::largest_of(scores);
    if (!std::isfinite(largest)) fail(RNN_NOT_FINITE, "the model's largest score is ", largest);
    return {scores, largest};
}

int64_t TokenModel::bytes() const {
    return static_cast<int64_t>((scores_.capacity() + one_hot_.capacity()) * sizeof(float) +
                                moving_row_.capacity() * (saved_rows_.size() + 1));
}

} // namespace rnnc
