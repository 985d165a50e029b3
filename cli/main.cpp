#include "commands.hpp"

#include <CLI/CLI.hpp>

#include <iostream>

namespace {

CLI::Option *add_model_options(CLI::App &command, ModelArguments &model) {
    command.add_option("-s,--select", model.selection,
                       "A state dict's modules to chain, such as embed,lstm,head:softmax");
    return command.add_option("model", model.path, "A safetensors file");
}

void add_plan_options(CLI::App &command, PlanArguments &plan) {
    std::map<std::string, int32_t> isas;
    for (int32_t isa = RNN_ISA_BEST; rnn_constant_name(isa) != nullptr; ++isa)
        isas[rnn_constant_name(isa)] = isa;
    command.add_option("--threads", plan.threads,
                       "The most threads to use; 0 lets the library choose");
    command
        .add_option_function<std::string>(
            "--isa", [&plan, isas](const std::string &name) { plan.isa = isas.at(name); },
            "The widest instruction set to use")
        ->transform(CLI::IsMember(isas, CLI::ignore_case));
}

void add_run_options(CLI::App &command, RunArguments &run) {
    CLI::Option *input = command.add_option(
        "input", run.input,
        ".npy of [steps, width] or [steps, batch, width], or CSV with a line per step; "
        "token ids have no width; - is standard input");
    command.add_option("--tokens", run.tokens, "Token ids in place of a file, such as \"7 4 11\"")
        ->excludes(input);
    command.add_option("-o,--output", run.output,
                       "Where to write .npy or, under any other ending, CSV; default: print CSV");
    command.add_flag("--batch-first", run.batch_first, "Arrays are [batch, steps, ...]");
    command.add_option("--lengths", run.lengths, "A file with each row's number of steps");
    command.add_option("--attention", run.attention,
                       "A file with an AUGRU's value per step and row");
    command.add_flag("--last-step", run.last_step, "Give only the output at each row's last step");
    command.add_flag("--final-state", run.final_state, "Give only the output for the final states");
    command.add_flag("--argmax", run.argmax, "Give the index of each largest output");
    command.add_option("--columns", run.csv.columns, "The CSV columns to read, by name or from 1")
        ->delimiter(',')
        ->allow_extra_args(false);
    command.add_option("--delimiter", run.csv.delimiter, "Between CSV cells; default: detect");
    command.add_option("--skip-lines", run.csv.skip_lines,
                       "Lines above the CSV's numbers; default: detect");
}

void add_bench_options(CLI::App &command, BenchArguments &bench) {
    command.option_defaults()->always_capture_default();
    command.add_option("--steps", bench.steps, "Steps in each call")
        ->check(CLI::Range(1, INT32_MAX));
    command.add_option("--batch", bench.batch, "Rows in each call")
        ->check(CLI::Range(1, INT32_MAX));
    command.add_option("--seconds", bench.seconds, "How long to measure")
        ->check(CLI::Range(0.0, 3600.0));
    command.add_option("--pause", bench.pause_milliseconds, "Milliseconds to sleep between calls")
        ->check(CLI::Range(0.0, 60000.0));
}

int run_program(int argc, char **argv) {
    CLI::App app("Runs recurrent networks with librnn_c", "rnn");
    app.set_version_flag("--version", rnn_version());
    app.require_subcommand(1);
    ModelArguments model;
    PlanArguments plan;

    CLI::App &info = *app.add_subcommand("info", "Show the devices, or a model's layers and plan");
    add_model_options(info, model);
    add_plan_options(info, plan);
    info.callback([&] { show_info(model, plan); });

    RunArguments run_arguments;
    CLI::App &run = *app.add_subcommand("run", "Run a model on an input");
    add_model_options(run, model)->required();
    add_run_options(run, run_arguments);
    add_plan_options(run, plan);
    run.callback([&] { run_model(model, plan, run_arguments); });

    BenchArguments bench_arguments;
    CLI::App &bench = *app.add_subcommand("bench", "Measure a model's latency on random input");
    add_model_options(bench, model)->required();
    add_plan_options(bench, plan);
    add_bench_options(bench, bench_arguments);
    bench.callback([&] { bench_model(model, plan, bench_arguments); });

    ConvertArguments convert_arguments;
    CLI::App &convert = *app.add_subcommand("convert", "Save a model with its structure");
    add_model_options(convert, model)->required();
    convert.add_option("output", convert_arguments.output, "The file to write")->required();
    convert
        .add_option("--metadata", convert_arguments.metadata,
                    "KEY=TEXT to save with it; may repeat")
        ->allow_extra_args(false);
    convert.callback([&] { convert_model(model, convert_arguments); });

    CLI11_PARSE(app, argc, argv);
    if (!std::cout.flush()) fail("cannot write to standard output");
    return 0;
}

} // namespace

int main(int argc, char **argv) {
    try {
        return run_program(argc, argv);
    } catch (const std::bad_alloc &) {
        std::cerr << "rnn: out of memory\n";
    } catch (const std::exception &error) {
        std::cerr << "rnn: " << error.what() << '\n';
    }
    return 1;
}
