// The sequences that `rnn run`, `compare` and `convert --sample` read, checked against the model.
#pragma once

#include "commands.hpp"
#include "npy.hpp"

// Numbers for each step of each row, held once and as they came: an array stays in its file's
// bytes, and text gains no padding.
class StepValues {
public:
    StepValues() = default;
    // Strides count steps.
    StepValues(std::string npy_bytes, int64_t width, int64_t step_stride, int64_t row_stride);
    StepValues(std::vector<double> values, int64_t width, int64_t step_stride, int64_t row_stride);
    // One row after the other.
    StepValues(std::vector<double> values, int64_t width, const std::vector<int32_t> &lengths);

    int64_t width() const { return width_; }
    double at(int64_t row, int64_t step, int64_t column) const {
        const int64_t start = row_starts_.empty() ? row * row_stride_ : row_starts_[row];
        const int64_t index = (start + step * step_stride_) * width_ + column;
        return array_ ? (*array_)[index] : values_[index];
    }

private:
    std::unique_ptr<const std::string> npy_bytes_;
    std::optional<NpyView> array_;
    std::vector<double> values_;
    std::vector<int64_t> row_starts_;
    int64_t width_ = 0; // 0 if there are none
    int64_t step_stride_ = 1;
    int64_t row_stride_ = 0;
};

struct Input {
    int32_t length_of(int64_t row) const {
        return lengths.empty() ? static_cast<int32_t>(steps) : lengths[row];
    }
    bool has_output_per_step() const { return steps_flag == rnn::CallFlags::every_step; }

    int64_t steps = 0; // with any padding
    int64_t batch = 1;
    bool has_batch_axis = false; // if not, the output has none either
    bool batch_first = false;
    rnn::CallFlags steps_flag = rnn::CallFlags::every_step; // or last_step or final_state
    bool has_tokens = false;
    std::vector<int32_t> lengths; // empty if every row has all the steps
    StepValues values;
    StepValues attention;
};

Input read_input(const rnn::Model &model, const RunArguments &arguments);
// From .npy or text.
std::vector<int32_t> read_lengths(const std::string &path, int64_t rows, int64_t steps);
// Refuses --attention for a model that has no use for it, and its absence for one that has.
void check_attention(const rnn::Plan &plan, bool is_given);
