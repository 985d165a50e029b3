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
    bool batch_first = false;
    bool last_step = false;
    bool final_state = false;
    bool argmax = false;
};
void run_model(const ModelArguments &model, const PlanArguments &plan, const RunArguments &run);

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
    std::vector<std::string> metadata;
};
void convert_model(const ModelArguments &model, const ConvertArguments &convert);
