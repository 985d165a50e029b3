// The program's commands. main.cpp and job_options.cpp parse the command line into these
// structures, and say what each argument means. Each command has a file of its own, and reaches the
// library through the public C++ binding, as any user's program does.
#pragma once

#include "failure.hpp"
#include "series.hpp"

#include <rnn.hpp>

#include <map>
#include <vector>

// With either of these flags a row has one output, in place of one for each step.
constexpr rnn::CallFlags one_step_flags = rnn::CallFlags::last_step | rnn::CallFlags::final_state;

// As a limit on a stream's delay.
constexpr int64_t any_delay = INT32_MAX;

template <class Constant>
std::map<std::string, Constant> constants_by_name() {
    std::map<std::string, Constant> by_name;
    for (const Constant constant : rnn::constants<Constant>())
        by_name.emplace(rnn::name(constant), constant);
    return by_name;
}

// Of any file that the library or the importer reads. The selection may be empty.
rnn::Model load_model(const std::string &path, const std::string &selection);

struct ModelArguments {
    rnn::Model load() const;

    std::string path;
    std::string selection;
    std::vector<std::string> carried;   // each is OUTPUT=INPUT
    std::vector<std::string> step_axes; // each is INPUT=AXIS, or AXIS
    std::vector<std::string> row_axes;
};

struct Device {
    rnn::Engine engine() const { return rnn::Engine(kind, index); }

    rnn::EngineKind kind = rnn::EngineKind::cpu;
    int32_t index = 0;
};

struct PlanArguments {
    rnn::Plan compile(const rnn::Model &model) const { return {device.engine(), model, options}; }

    Device device;
    rnn::Options options{.max_delay = any_delay};
};

void show_info(const ModelArguments &model, const PlanArguments &plan);

struct PortArguments {
    std::vector<std::string> inputs; // after the first, which may also be a chain's
    std::vector<std::string> shapes;
    std::string sequence_flag; // one that was given, and that means nothing to ports
};

struct CtcArguments {
    bool is_wanted = false;
    std::optional<int32_t> blank; // it may count from the end
    int64_t beam = 0;
    bool gives_ids = false;
};

struct RunArguments {
    std::string input;
    PortArguments ports;
    std::string tokens;
    std::vector<std::string> outputs;
    std::string lengths;
    std::string attention;
    CsvOptions csv;
    // These two are the model's own unless given.
    std::optional<bool> batch_first;
    std::optional<rnn::CallFlags> steps_flag; // every_step, last_step or final_state
    bool argmax = false;
    CtcArguments ctc;
    std::vector<float> knobs;
    int64_t chunk = 0; // steps in each call; 0 for all
};
void run_model(const ModelArguments &model, const PlanArguments &plan, const RunArguments &run);
void run_ports(const rnn::Model &model, const PlanArguments &plan, const RunArguments &run);
// Whether it names a WAV file or a knob.
bool is_for_samples(const RunArguments &run);
void run_audio(const rnn::Model &model, const PlanArguments &plan, const RunArguments &run);
// The path of a run's one output, which replaces nothing that it must not.
std::string checked_output(const rnn::Model &model, const RunArguments &run);
std::string checked_output(const rnn::Model &model, std::string path,
                           const std::vector<std::filesystem::path> &inputs);

void compare_precisions(const ModelArguments &model, const PlanArguments &plan,
                        const RunArguments &run, double seconds);

struct BenchArguments {
    std::string input;
    PortArguments ports;
    int64_t steps = 100;
    int64_t chunk = 0; // in place of the steps, for a model that must stream
    int64_t batch = 1;
    double seconds = 1;
    double pause_milliseconds = 0;
};
void bench_model(const ModelArguments &model, const PlanArguments &plan,
                 const BenchArguments &bench);

struct ConvertArguments {
    std::string output;
    bool overwrite = false;
    std::vector<std::string> metadata;
    std::optional<rnn::Precision> precision;
    RunArguments sample;
};
void convert_model(const ModelArguments &model, const ConvertArguments &convert,
                   const PlanArguments &plan);

struct ExportArguments {
    std::string output; // without an ending, or with either
    std::string name;
    bool overwrite = false;
    std::optional<rnn::Precision> precision;
    std::string input; // with the other inputs that are given, it becomes a constant
    PortArguments ports;
    int64_t chunk = 0;
    // The rest are for a chain's sequences.
    int64_t steps = 0; // 0 if not given
    int64_t batch = 1;
    bool with_lengths = false;
    std::optional<bool> batch_first;
    std::optional<rnn::CallFlags> steps_flag;
};
void export_c(const ModelArguments &model, const ExportArguments &arguments,
              const PlanArguments &plan);

struct CreateArguments {
    std::string output;
    bool overwrite = false;
    int64_t input_size = 0; // one of these two
    int64_t vocabulary = 0;
    std::vector<std::string> layers;
    int64_t seed = 0;
    std::vector<std::string> metadata;
};
void create_model_file(const CreateArguments &arguments);
// Applies the --metadata of `create` or `convert`. Each entry is KEY=TEXT.
void set_metadata(rnn::Model &model, const std::vector<std::string> &entries);

struct DataArguments {
    std::string inputs;
    std::string targets; // without them, the inputs are a series
    std::string lengths;
    std::string attention;
    std::optional<rnn::CallFlags> steps_flag; // as for a run
    SeriesOptions series;
    int64_t window = 0;
};

// Those of rnn::Loss, and the two that take labels.
enum class LossName : int32_t {
    mse = RNN_LOSS_MSE,
    l1 = RNN_LOSS_L1,
    huber = RNN_LOSS_HUBER,
    quantile = RNN_LOSS_QUANTILE,
    binary_cross_entropy = RNN_LOSS_BINARY_CROSS_ENTROPY,
    cross_entropy = 10'000,
    ctc = 10'001,
};

struct LossArguments {
    int32_t blank_class() const { return blank.value_or(0); }

    std::optional<LossName> name;
    std::optional<float> huber_delta;
    std::vector<float> quantiles;
    std::vector<float> class_weights;
    std::optional<float> smoothing;
    std::optional<int32_t> blank;
    std::vector<float> deviations; // for a series: the unit in which each output's error counts
};

// Which examples to validate on. The last two take their share of each label.
enum class HoldOut { end, sample, latest };

struct TrainArguments {
    int64_t most_epochs() const { return epochs.value_or(10); }
    double highest_rate() const { return learning_rate.value_or(1e-3); }

    DataArguments data;
    LossArguments loss;
    std::string output;
    bool overwrite = false;
    std::optional<double> validation_share; // at most one of these two
    std::optional<int64_t> validation_examples;
    std::optional<HoldOut> hold_out;
    std::optional<int64_t> epochs; // this and the rate have other defaults for a series
    std::optional<int64_t> patience;
    bool keeps_best = false;
    std::string plot;
    int64_t batch = 32;
    rnn::OptimizerKind optimizer = rnn::OptimizerKind::adamw;
    std::optional<double> learning_rate;
    std::map<rnn::OptimizerOption, double> optimizer_options;
    double warmup_share = 0;
    bool cosine = false;
    double dropout = 0;
    uint32_t seed = 0;
    double seconds_between_checkpoints = 30;
};
void train_model(const ModelArguments &model, PlanArguments plan, TrainArguments train);

struct ForecastArguments {
    std::string input;
    SeriesOptions series;
    int64_t horizon = 1;
    std::string output;
    std::string plot;
};
void forecast_series(const ModelArguments &model, const PlanArguments &plan,
                     const ForecastArguments &arguments);

struct GenerateArguments {
    std::optional<std::string> prompt; // one of these two
    std::string tokens;
    int64_t length = 100;
    std::optional<std::string> stop; // at most one of these two
    int32_t stop_token = rnn::no_token;
    size_t results = 1;
    rnn::Sampling sampling;
    int64_t beam = 0;
    double length_penalty = 0;
};
void generate_tokens(const ModelArguments &model, const PlanArguments &plan,
                     const GenerateArguments &arguments);
