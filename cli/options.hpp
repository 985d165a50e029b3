// The groups of options that several commands share.
#pragma once

#include "commands.hpp"

#include <CLI/CLI.hpp>

#include <charconv>

// CLI::Range lets NaN pass.
inline CLI::Validator finite_within(double least, double most) {
    const auto refuse_nan = [](const std::string &text) {
        return std::isnan(std::strtod(text.c_str(), nullptr)) ? text + " is not a number" : "";
    };
    return CLI::Range(least, most) & CLI::Validator(refuse_nan, "");
}

template <class Target, class Value = Target>
CLI::Option *add_choice(CLI::App &command, const std::string &option, Target &value,
                        const std::map<std::string, Value> &choices, const std::string &help) {
    return command
        .add_option_function<std::string>(
            option, [&value, choices](const std::string &name) { value = choices.at(name); }, help)
        ->transform(CLI::IsMember(choices, CLI::ignore_case));
}

// "cpu", "opencl", or "opencl:1" for the second device.
inline Device parse_device(const std::string &text) {
    if (text == "cpu") return {};
    int32_t index = 0;
    if (text.starts_with("opencl:"))
        std::from_chars(&text[text.find(':') + 1], &text[text.size()], index);
    if (text != "opencl" && text != "opencl:" + std::to_string(index))
        fail("--device is \"", text,
             "\"; expected cpu, opencl, or opencl:NUMBER as rnn info lists it");
    return {rnn::EngineKind::opencl, index};
}

inline void add_device_option(CLI::App &command, PlanArguments &plan) {
    command.add_option_function<std::string>(
        "--device", [&plan](const std::string &text) { plan.device = parse_device(text); },
        "Where the model runs: cpu, the default; opencl; or opencl:NUMBER as info lists it");
}

inline CLI::Option *add_model_options(CLI::App &command, ModelArguments &model) {
    command.add_option("-s,--select", model.selection,
                       "A state dict's modules to chain, such as embed,lstm,head:softmax, or an "
                       "ONNX file's recurrent nodes, such as '#0,#1'");
    return command.add_option(
        "model", model.path,
        "A file of ONNX, Keras, PyTorch, safetensors, or an audio model's JSON");
}

inline void add_carry_option(CLI::App &command, ModelArguments &model) {
    command
        .add_option("--carry", model.carried,
                    "OUTPUT=INPUT: a state, which each call hands to the next; may repeat")
        ->default_str("")
        ->allow_extra_args(false);
}

inline void add_stream_options(CLI::App &command, ModelArguments &model, rnn::Options &options) {
    command
        .add_option("--step-axis", model.step_axes,
                    "INPUT=AXIS, or AXIS for the only input: the axis of time, from 0, along which "
                    "the model streams; may repeat")
        ->default_str("")
        ->allow_extra_args(false);
    command
        .add_option("--row-axis", model.row_axes,
                    "Likewise, the axis that counts independent streams")
        ->default_str("")
        ->allow_extra_args(false);
    command
        .add_option<int64_t, int>(
            "--max-delay", options.max_delay,
            "The steps by which a stream's outputs may be late; default: 0 with --chunk "
            "and for export-c, else any")
        ->default_str("")
        ->check(CLI::Range(0, INT32_MAX));
}

inline void add_metadata_option(CLI::App &command, std::vector<std::string> &metadata) {
    command.add_option("--metadata", metadata, "KEY=TEXT to save with it; may repeat")
        ->allow_extra_args(false);
}

inline void add_machine_options(CLI::App &command, rnn::Options &options) {
    // Read as an int, so that a larger number is an error of usage.
    command.add_option<int64_t, int>("--threads", options.threads,
                                     "The most threads to use; 0 lets the library choose");
    add_choice(command, "--max-isa", options.max_isa, constants_by_name<rnn::Isa>(),
               "The widest instruction set to use");
    command.add_flag("--force-precision", options.force_precision,
                     "Narrow even the layers that are faster in f32");
    command.add_flag("--fast-activations", options.fast_activations,
                     "Faster sigmoid and tanh, within 1e-4 in place of 1e-6");
}

inline void add_plan_options(CLI::App &command, rnn::Options &options) {
    add_machine_options(command, options);
    add_choice(command, "--precision", options.precision, constants_by_name<rnn::Precision>(),
               "Of the weights and products");
}

inline void add_steps_options(CLI::App &command, std::optional<rnn::CallFlags> &steps_flag) {
    CLI::App &group =
        *command.add_option_group("Steps", "Which have an output; default: the model's own");
    const auto add = [&](const char *option, rnn::CallFlags flag, const char *help) {
        group.add_flag_callback(
            option, [&steps_flag, flag] { steps_flag = flag; }, help);
    };
    add("--every-step", rnn::CallFlags::every_step, "Each step of each row");
    add("--last-step", rnn::CallFlags::last_step, "Only each row's last step");
    add("--final-state", rnn::CallFlags::final_state, "Only each row's final states");
    group.require_option(0, 1);
}

inline void add_csv_options(CLI::App &command, CsvOptions &csv) {
    command.add_option("--columns", csv.columns, "The CSV columns to read, by name or from 1")
        ->delimiter(',')
        ->allow_extra_args(false);
    command.add_option("--delimiter", csv.delimiter, "Between CSV cells; default: detect");
    command.add_option("--skip-lines", csv.skip_lines,
                       "Lines above the CSV's numbers; default: detect");
    command.add_option("--skip-footer", csv.skip_footer, "Lines below them, such as totals");
    add_choice(
        command, "--empty-lines", csv.empty_lines,
        std::map<std::string, EmptyLines>{{"skip", EmptyLines::skip}, {"split", EmptyLines::split}},
        "Whether they mean nothing, or end a sequence");
}

// create, train, forecast and generate, from job_options.cpp.
void add_job_commands(CLI::App &app, ModelArguments &model, PlanArguments &plan);
