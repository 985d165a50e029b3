#include "decode/score_batch.hpp"

#include "decode/vectors.hpp"

#include <algorithm>
#include <cfloat>

namespace rnnc::decode {

ScoreBatch::ScoreBatch(int64_t steps, int64_t batch, int64_t classes, std::span<const float> values,
                       std::span<const int32_t> lengths, int32_t flags)
    : steps(steps), batch(batch), classes(classes), values_(values), lengths_(lengths),
      batch_first_((flags & RNN_BATCH_FIRST) != 0),
      are_probabilities_((flags & RNN_PROBABILITIES) != 0) {
    if ((flags & ~(RNN_BATCH_FIRST | RNN_PROBABILITIES)) != 0)
        fail(RNN_INVALID_ARGUMENT, "flags is ", flags,
             "; expected 0, RNN_BATCH_FIRST or RNN_PROBABILITIES");
    check_size("steps", steps, 0, max_steps_or_rows);
    check_size("batch", batch, 0, max_steps_or_rows);
    check_size("classes", classes, 1, max_width);
    check_count("score_count", values.size(), steps, batch, classes);
    if (!lengths.empty()) check_count("length_count", lengths.size(), 1, batch, 1);
    for (int64_t row = 0; row < std::ssize(lengths); ++row)
        if (lengths[row] < 0 || lengths[row] > steps)
            fail(RNN_INVALID_ARGUMENT, "lengths[", row, "] is ", lengths[row], "; expected 0 to ",
                 steps);
    largest_.resize(steps * batch);
    logarithms_.resize(are_probabilities_ ? classes : 0);
    for (int64_t row = 0; row < batch && steps != 0; ++row)
        for (int64_t step = 0; step < length_of(row); ++step) check_step(step, row);
}

void ScoreBatch::check_step(int64_t step, int64_t row) {
    const int64_t index = index_of(step, row);
    constexpr float past_one = 1.01F; // a narrow type may round so far
    if (are_probabilities_)
        for (const float value : values_.subspan(index * classes, classes))
            if (value < 0 || value > past_one)
                fail(RNN_INVALID_ARGUMENT, "flags has RNN_PROBABILITIES, but step ", step,
                     " of row ", row, " has the value ", value);
    largest_[index] = largest_of(at(step, row));
    if (!std::isfinite(largest_[index]))
        fail(RNN_NOT_FINITE, "the largest score at step ", step, " of row ", row, " is ",
             largest_[index]);
}

std::span<const float> ScoreBatch::at(int64_t step, int64_t row) {
    const std::span<const float> given = values_.subspan(index_of(step, row) * classes, classes);
    if (!are_probabilities_) return given;
    logarithms(given, logarithms_.data());
    return logarithms_;
}

void ScoreBatch::check_per_step(const char *name, size_t count) const {
    check_count(name, count, steps, batch, 1);
}

void ScoreBatch::check_log_probabilities(std::span<const float> log_probabilities) const {
    if (!log_probabilities.empty())
        check_count("log_probability_count", log_probabilities.size(), 1, batch, 1);
    check_apart("log_probabilities", std::as_bytes(log_probabilities));
}

void ScoreBatch::check_apart(const char *name, std::span<const std::byte> written) const {
    if (overlap(written, std::as_bytes(values_)) || overlap(written, std::as_bytes(lengths_)))
        fail(RNN_INVALID_ARGUMENT, name, " overlaps the scores or the lengths");
}

void ScoreBatch::check_class(const char *name, int32_t value) const {
    if (value < 0 || value >= classes)
        fail(RNN_INVALID_ARGUMENT, name, " is ", value, "; expected 0 to ", classes - 1);
}

void ScoreBatch::take_gradient(std::span<float> gradient) {
    if (!gradient.empty()) check_count("gradient_count", gradient.size(), steps, batch, classes);
    if (gradient.data() != values_.data()) check_apart("gradient", std::as_bytes(gradient));
    gradient_ = gradient;
}

void ScoreBatch::write_gradient(int64_t step, int64_t row, std::span<const float> of_scores) {
    const int64_t first = index_of(step, row) * classes;
    if (!are_probabilities_) return (void)std::ranges::copy(of_scores, &gradient_[first]);
    for (int64_t at = 0; at < classes; ++at)
        gradient_[first + at] = of_scores[at] / std::max(values_[first + at], FLT_MIN);
}

void ScoreBatch::clear_gradient(int64_t first_step, int64_t row) {
    for (int64_t step = first_step; step < steps && wants_gradient(); ++step)
        std::fill_n(&gradient_[index_of(step, row) * classes], classes, 0.0F);
}

} // namespace rnnc::decode
