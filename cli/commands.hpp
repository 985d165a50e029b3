// The program's commands. main.cpp says what each argument means.
#pragma once

#include "csv.hpp"
#include "library.hpp"

#include <vector>

void show_info(const ModelArguments &model, const PlanArguments &plan);

struct RunArguments {
    std::string input;
    std::string tokens;
    std::string output;
    std::string lengths;
    std::string attention;
    CsvOptions csv;
    // These two are the model's own unless given.
    std::optional<bool> batch_first;
    std::optional<int32_t> steps_flag; // 0 for every step, RNN_LAST_STEP or RNN_FINAL_STATE
    bool argmax = false;
};
void run_model(const ModelArguments &model, const PlanArguments &plan, const RunArguments &run);

void compare_precisions(const ModelArguments &model, const PlanArguments &plan,
                        const RunArguments &run, double seconds);

struct BenchArguments {
    int64_t steps = 100;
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
    int32_t precision = 0; // 0: the model's own
    RunArguments sample;
};
void convert_model(const ModelArguments &model, const ConvertArguments &convert,
                   const DeviceName &device);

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

struct DataArguments {
    std::string inputs;
    std::string targets;
    std::string lengths;
    std::string attention;
    bool has_labels = false;
    std::optional<int32_t> steps_flag; // as for a run
};

// Which examples to validate on. The last two take their share of each label.
enum class HoldOut { end, sample, latest };

struct TrainArguments {
    DataArguments data;
    std::string output;
    bool overwrite = false;
    std::optional<double> validation_share; // at most one of these two
    std::optional<int64_t> validation_examples;
    std::optional<HoldOut> hold_out;
    int64_t epochs = 10;
    int64_t batch = 32;
    int32_t optimizer = RNN_ADAMW;
    double learning_rate = 1e-3;
    std::map<int32_t, double> optimizer_settings;
    double warmup_share = 0;
    bool cosine = false;
    double dropout = 0;
    uint32_t seed = 0;
    double seconds_between_checkpoints = 30;
};
void train_model(const ModelArguments &model, PlanArguments plan, const TrainArguments &train);
