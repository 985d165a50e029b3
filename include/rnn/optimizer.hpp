#ifndef RNN_OPTIMIZER_HPP
#define RNN_OPTIMIZER_HPP

#include "session.hpp"

namespace rnn {

// Changes a training plan's weights by a session's gradients. It serves one thread at a time.
class Optimizer {
public:
    Optimizer(const Plan &plan, OptimizerKind kind)
        : handle_(
              detail::create<rnn_optimizer>(rnn_optimizer_create, plan.raw(), detail::raw(kind))) {}

    // An option of the other kind of optimizer is refused.
    void set(OptimizerOption option, double value) {
        detail::check(rnn_optimizer_set(raw(), detail::raw(option), value));
    }
    double get(OptimizerOption option) const { return query(detail::raw(option)); }

    // Leaves the gradients as they are, and refuses them if they are not finite.
    void step(Session &session) { detail::check(rnn_optimizer_step(raw(), session.raw())); }
    // At the last step, before any scaling.
    double gradient_norm() const { return query(RNN_OPTIMIZER_GRADIENT_NORM); }

    // A checkpoint keeps the step count and the moments: SGD's momentum, or AdamW's first and then
    // second moments, each laid out as the flat gradient.
    int64_t step_count() const { return static_cast<int64_t>(query(RNN_OPTIMIZER_STEP_COUNT)); }
    void set_step_count(int64_t count) {
        detail::check(
            rnn_optimizer_set(raw(), RNN_OPTIMIZER_STEP_COUNT, static_cast<double>(count)));
    }
    int64_t moment_count() const { return static_cast<int64_t>(query(RNN_OPTIMIZER_MOMENT_COUNT)); }
    std::vector<float> moments() const {
        std::vector<float> values(static_cast<size_t>(moment_count()));
        read_moments(values);
        return values;
    }
    void read_moments(Span<float> moments) const {
        detail::check(rnn_optimizer_get_moments(raw(), moments.data(), detail::count_of(moments)));
    }
    void set_moments(Span<const float> moments) {
        detail::check(rnn_optimizer_set_moments(raw(), moments.data(), detail::count_of(moments)));
    }

    rnn_optimizer *raw() const noexcept { return handle_.get(); }

private:
    double query(int32_t key) const {
        return detail::output<double>(rnn_optimizer_get, raw(), key);
    }

    detail::Handle<rnn_optimizer> handle_;
};

} // namespace rnn

#endif
