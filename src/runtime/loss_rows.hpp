// What the losses share: the walk over a call's output, and the checks of their arrays.
#pragma once

#include "runtime/losses.hpp"

#include <algorithm>

namespace rnnc {

// One call's output, as rows of its width.
class LossRows {
public:
    LossRows(const Training &session, const LossArrays &arrays)
        : call_(session.last_call()), width_(session.output_width()), output_(arrays.output),
          gradient_(arrays.gradient) {
        check("output_count", output_.size(), width_);
        if (!gradient_.empty()) check("gradient_count", gradient_.size(), width_);
        if (gradient_.data() != output_.data()) check_apart("the output", std::as_bytes(output_));
    }

    int64_t count() const { return call_.sizes.output_steps() * call_.sizes.batch; }
    int64_t width() const { return width_; }
    bool is_valid(int64_t row) const { return call_.has_output_at(row); }

    void check(const char *name, size_t size, int64_t width) const {
        check_count(name, size, call_.sizes.output_steps(), call_.sizes.batch, width);
    }
    void check_apart(const char *name, std::span<const std::byte> other) const {
        if (overlap(other, std::as_bytes(gradient_)))
            fail(RNN_INVALID_ARGUMENT, "the gradient overlaps ", name);
    }

    void check_weights(std::span<const float> weights, bool may_be_one) const {
        check_per_output("weight", weights, may_be_one);
        for (size_t at = 0; at < weights.size(); ++at)
            if (!is_within(weights[at], 0, FLT_MAX))
                fail(RNN_INVALID_ARGUMENT, "weights[", at, "] is ", weights[at],
                     "; expected a finite number of at least 0");
    }
    void check_per_output(const char *name, std::span<const float> list, bool may_be_one) const {
        if (std::ssize(list) > (may_be_one ? 1 : 0) && std::ssize(list) != width_)
            fail(RNN_INVALID_ARGUMENT, name, "_count is ", list.size(), "; expected 0",
                 may_be_one ? ", 1" : "", " or ", width_, ", the outputs of a step");
        check_apart(name, std::as_bytes(list));
    }

    // weight_of(row) is what a row adds to the mean's divisor, or nothing if it is left out.
    // loss_of(row, its output, its gradient, 1 over that divisor) returns the row's loss.
    template <class WeightOf, class LossOf>
    double mean(WeightOf weight_of, LossOf loss_of) const {
        double divisor = 0;
        for (int64_t row = 0; row < count(); ++row) divisor += weight_of(row).value_or(0);
        const double weight = divisor > 0 ? 1 / divisor : 0;
        std::vector<float> unwanted(gradient_.empty() ? width_ : 0);
        double total = 0;
        for (int64_t row = 0; row < count(); ++row) {
            const std::span<float> gradient =
                gradient_.empty() ? unwanted : gradient_.subspan(row * width_, width_);
            if (weight_of(row))
                total += loss_of(row, output_.subspan(row * width_, width_), gradient, weight);
            else
                std::ranges::fill(gradient, 0.0F);
        }
        return total * weight;
    }

private:
    const CallShape &call_;
    int64_t width_;
    std::span<const float> output_;
    std::span<float> gradient_;
};

// Only a chain keeps the scores behind its probabilities.
inline void check_has_scores(const Plan &plan, Ending ending, const char *advice) {
    if (plan.is_chain() || plan.ending() != ending) return;
    const graph::PortModel &model = plan.ports();
    fail(RNN_UNSUPPORTED, "the output ", in_quotes(model.network.outputs[model.main_output()].name),
         " comes from the ", model.last_arithmetic()->mention(), "; ", advice);
}

[[noreturn]] inline void fail_for_other_output(int64_t index, float probability) {
    fail(RNN_INVALID_ARGUMENT, "output[", index, "] is the probability ", probability,
         ", so it is not the output of the session's last call");
}

} // namespace rnnc
