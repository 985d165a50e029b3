// The losses that compare each output with a target of its own.
#include "model/constants.hpp"
#include "runtime/loss_rows.hpp"

namespace rnnc {
namespace {

// One output's.
struct Cost {
    double loss;
    double slope;
};

struct Operands {
    double output;
    double target;
    double parameter;
    double weight;
};

double sign_of(double x) { return x > 0 ? 1 : x < 0 ? -1 : x; }

Cost squared_error(const Operands &x) {
    const double error = x.output - x.target;
    return {x.weight * error * error, x.weight * 2 * error};
}

Cost absolute_error(const Operands &x) {
    const double error = x.output - x.target;
    return {x.weight * std::abs(error), x.weight * sign_of(error)};
}

Cost huber(const Operands &x) {
    const double error = x.output - x.target;
    const double slope = std::clamp(error, -x.parameter, x.parameter);
    return {x.weight * slope * (error - slope / 2), x.weight * slope};
}

Cost pinball(const Operands &x) {
    const double error = x.output - x.target;
    const double slope = (sign_of(error) + 1) / 2 - x.parameter;
    return {x.weight * slope * error, x.weight * slope};
}

// Its output is a score.
Cost binary_cross_entropy(const Operands &x) {
    const double target = x.target + x.parameter * (0.5 - x.target);
    const double positive = x.weight * target;
    const double negative = 1 - target;
    const double small = std::exp(-std::abs(x.output));
    // Of the class that the score speaks for, and of the other.
    const auto [likelier, other] =
        x.output > 0 ? std::pair(positive, negative) : std::pair(negative, positive);
    const double slope = (other - likelier * small) / (1 + small);
    return {(likelier + other) * std::log1p(small) + (other != 0 ? other * std::abs(x.output) : 0),
            x.output > 0 ? slope : -slope};
}

// Returns the default.
double check_parameters(const LossRows &rows, const TargetLoss &loss) {
    if ((loss.kind == Loss::mse || loss.kind == Loss::l1) && !loss.parameters.empty())
        fail(RNN_INVALID_ARGUMENT, "the loss ", name_of(loss.kind), " takes no parameter");
    rows.check_per_output("parameter", loss.parameters, true);
    for (size_t at = 0; at < loss.parameters.size(); ++at) {
        const float value = loss.parameters[at];
        if (loss.kind == Loss::huber ? !(value > 0) : !is_within(value, 0, 1))
            fail(RNN_INVALID_ARGUMENT, "parameters[", at, "] is ", value, "; the loss ",
                 name_of(loss.kind), " needs ",
                 loss.kind == Loss::huber ? "more than 0" : "0 to 1");
    }
    return loss.kind == Loss::huber ? 1 : loss.kind == Loss::quantile ? 0.5 : 0;
}

// Returns the scores behind the output, if that holds probabilities.
std::vector<float> check_binary(const Training &session, const LossRows &rows,
                                std::span<const float> output, std::span<const float> target) {
    check_has_scores(session.plan(), Ending::sigmoid,
                     "for a binary cross-entropy, end the graph before that");
    if (session.plan().ending() == Ending::softmax)
        fail(RNN_UNSUPPORTED, "the model ends in a softmax, so its loss is the cross-entropy, and "
                              "not the binary one");
    std::vector<float> scores;
    if (session.last_scores().are_kept()) scores = session.last_scores().read();
    for (int64_t at = 0; at < std::ssize(target); ++at) {
        if (!rows.is_valid(at / rows.width())) continue;
        if (target[at] < 0 || target[at] > 1)
            fail(RNN_INVALID_ARGUMENT, "target[", at, "] is ", target[at], "; expected 0 to 1");
        constexpr float rounding = 0.01F; // of the narrowest tensor that may have held it
        if (!scores.empty() && std::abs(output[at] - 1 / (1 + std::exp(-scores[at]))) > rounding)
            fail_for_other_output(at, output[at]);
    }
    return scores;
}

} // namespace

double target_loss(const Training &session, const TargetLoss &loss, const LossArrays &arrays,
                   std::span<const float> target) {
    const LossRows rows(session, arrays);
    rows.check("target_count", target.size(), rows.width());
    rows.check_apart("the target", std::as_bytes(target));
    rows.check_weights(loss.weights, true);
    const double usual_parameter = check_parameters(rows, loss);
    const std::vector<float> scores = loss.kind == Loss::binary_cross_entropy
                                          ? check_binary(session, rows, arrays.output, target)
                                          : std::vector<float>();
    const auto own = [](std::span<const float> list, int64_t at, double usual) {
        return list.empty() ? usual : list[list.size() == 1 ? 0 : at];
    };
    const auto mean_of = [&]<Cost (*cost_of)(const Operands &)> {
        const auto width = static_cast<double>(rows.width());
        return rows.mean(
            [&](int64_t row) { return rows.is_valid(row) ? std::optional(1.0) : std::nullopt; },
            [&](int64_t row, std::span<const float> values, std::span<float> slopes,
                double weight) {
                double total = 0;
                for (int64_t at = 0; at < rows.width(); ++at) {
                    const int64_t index = row * rows.width() + at;
                    Cost cost = cost_of({scores.empty() ? values[at] : scores[index], target[index],
                                         own(loss.parameters, at, usual_parameter),
                                         own(loss.weights, at, 1)});
                    if (!scores.empty()) cost.slope /= sigmoid_slope(values[at]);
                    total += cost.loss;
                    slopes[at] = static_cast<float>(cost.slope * (weight / width));
                }
                return total / width;
            });
    };
    switch (loss.kind) {
    case Loss::mse: return mean_of.operator()<squared_error>();
    case Loss::l1: return mean_of.operator()<absolute_error>();
    case Loss::huber: return mean_of.operator()<huber>();
    case Loss::quantile: return mean_of.operator()<pinball>();
    default: return mean_of.operator()<binary_cross_entropy>();
    }
}

} // namespace rnnc
