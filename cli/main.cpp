#include "commands.hpp"

#include <CLI/CLI.hpp>

#include <cfloat>
#include <charconv>
#include <csignal>
#include <iostream>

namespace {

// CLI::Range lets NaN pass.
CLI::Validator finite_within(double least, double most) {
    const auto refuse_nan = [](const std::string &text) {
        return std::isnan(std::strtod(text.c_str(), nullptr)) ? text + " is not a number" : "";
    };
    return CLI::Range(least, most) & CLI::Validator(refuse_nan, "");
}

// "cpu", "opencl", or "opencl:1" for the second device.
Device parse_device(const std::string &text) {
    if (text == "cpu") return {};
    int32_t index = 0;
    if (text.starts_with("opencl:"))
        std::from_chars(&text[text.find(':') + 1], &text[text.size()], index);
    if (text != "opencl" && text != "opencl:" + std::to_string(index))
        fail("--device is \"", text,
             "\"; expected cpu, opencl, or opencl:NUMBER as rnn info lists it");
    return {rnn::EngineKind::opencl, index};
}

CLI::Option *add_model_options(CLI::App &command, ModelArguments &model) {
    command.add_option("-s,--select", model.selection,
                       "A state dict's modules to chain, such as embed,lstm,head:softmax, or an "
                       "ONNX file's recurrent nodes, such as '#0,#1'");
    return command.add_option(
        "model", model.path,
        "A file of ONNX, Keras, PyTorch, safetensors, or an audio model's JSON");
}

void add_carry_option(CLI::App &command, ModelArguments &model) {
    command
        .add_option("--carry", model.carried,
                    "OUTPUT=INPUT: a state, which each call hands to the next; may repeat")
        ->default_str("")
        ->allow_extra_args(false);
}

void add_stream_options(CLI::App &command, ModelArguments &model, rnn::Options &options) {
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

CLI::Option *add_chunk_option(CLI::App &command, int64_t &chunk) {
    return command
        .add_option("--chunk", chunk, "Stream the input, with this many steps in each call")
        ->default_str("")
        ->check(CLI::Range(1, INT32_MAX));
}

// Whoever asks for chunks is told of a delay, as a caller of the library is.
void limit_delay(const CLI::App &command, rnn::Options &options) {
    if (command.count("--chunk") != 0 && command.count("--max-delay") == 0) options.max_delay = 0;
}

// The library's advice names its own option.
std::string with_flags(std::string message) {
    constexpr std::string_view option = "set RNN_OPTION_MAX_DELAY to at least ";
    if (const size_t at = message.rfind(option); at != std::string::npos) {
        const size_t end = message.find_first_not_of("0123456789", at + option.size());
        message.insert(std::min(end, message.size()), "`");
        message.replace(at, option.size(), "pass `--max-delay ");
    }
    return message;
}

void add_port_options(CLI::App &command, PortArguments &ports) {
    command.add_option("more", ports.inputs, "Further inputs, each NAME=FILE.npy or NAME=NUMBER");
    command
        .add_option("--shape", ports.shapes,
                    "NAME=SIZES, such as x=1,576: an input's shape in each call, where the model "
                    "leaves it open; may repeat")
        ->allow_extra_args(false);
}

// Whether such a flag is wrong shows only once the model is loaded.
std::string first_sequence_flag(const CLI::App &command) {
    for (const char *flag :
         {"--tokens", "--batch-first", "--steps-first", "--columns", "--delimiter", "--skip-lines",
          "--skip-footer", "--empty-lines", "--lengths", "--attention", "--every-step",
          "--last-step", "--final-state", "--steps", "--batch", "--with-lengths"})
        if (const CLI::Option *option = command.get_option_no_throw(flag);
            option != nullptr && !option->empty())
            return flag;
    return "";
}

template <class Target, class Value = Target>
CLI::Option *add_choice(CLI::App &command, const std::string &option, Target &value,
                        const std::map<std::string, Value> &choices, const std::string &help) {
    return command
        .add_option_function<std::string>(
            option, [&value, choices](const std::string &name) { value = choices.at(name); }, help)
        ->transform(CLI::IsMember(choices, CLI::ignore_case));
}

void add_metadata_option(CLI::App &command, std::vector<std::string> &metadata) {
    command.add_option("--metadata", metadata, "KEY=TEXT to save with it; may repeat")
        ->allow_extra_args(false);
}

void add_machine_options(CLI::App &command, rnn::Options &options) {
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

void add_plan_options(CLI::App &command, rnn::Options &options) {
    add_machine_options(command, options);
    add_choice(command, "--precision", options.precision, constants_by_name<rnn::Precision>(),
               "Of the weights and products");
}

void add_steps_options(CLI::App &command, std::optional<rnn::CallFlags> &steps_flag) {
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

void add_order_options(CLI::App &command, std::optional<bool> &is_batch_first) {
    CLI::Option *batch_first = command.add_flag_callback(
        "--batch-first", [&] { is_batch_first = true; },
        "Arrays are [batch, steps, ...]; default: the model's own layout");
    command
        .add_flag_callback(
            "--steps-first", [&] { is_batch_first = false; }, "Arrays are [steps, batch, ...]")
        ->excludes(batch_first);
}

void add_layout_options(CLI::App &command, RunArguments &run) {
    add_order_options(command, run.batch_first);
    command.add_option("--columns", run.csv.columns, "The CSV columns to read, by name or from 1")
        ->delimiter(',')
        ->allow_extra_args(false);
    command.add_option("--delimiter", run.csv.delimiter, "Between CSV cells; default: detect");
    command.add_option("--skip-lines", run.csv.skip_lines,
                       "Lines above the CSV's numbers; default: detect");
    command.add_option("--skip-footer", run.csv.skip_footer, "Lines below them, such as totals");
    add_choice(
        command, "--empty-lines", run.csv.empty_lines,
        std::map<std::string, EmptyLines>{{"skip", EmptyLines::skip}, {"split", EmptyLines::split}},
        "Whether they mean nothing, or end a sequence");
    command.add_option("--lengths", run.lengths, "A file with each row's number of steps");
}

void add_input_options(CLI::App &command, RunArguments &run) {
    CLI::Option *input = command.add_option(
        "input", run.input,
        ".npy of [steps, width] or [steps, batch, width], or CSV with a line per step; "
        "token ids have no width; - is standard input. For a port: .npy of its own shape, as "
        "NAME=FILE.npy; with --carry, one more axis in front counts frames. An .npz has arrays by "
        "the ports' names. For run, also WAV");
    add_port_options(command, run.ports);
    command.add_option("--tokens", run.tokens, "Token ids in place of a file, such as \"7 4 11\"")
        ->excludes(input);
    add_layout_options(command, run);
    command.add_option("--attention", run.attention,
                       "A file with an AUGRU's value per step and row");
    add_steps_options(command, run.steps_flag);
    add_chunk_option(command, run.chunk);
}

void add_bench_options(CLI::App &command, BenchArguments &bench) {
    command.add_option("input", bench.input,
                       "NAME=FILE.npy or NAME=NUMBER, for a port that is not to be random");
    add_port_options(command, bench.ports);
    command.option_defaults()->always_capture_default();
    command.add_option("--steps", bench.steps, "Steps in each call of a chain")
        ->check(CLI::Range(1, INT32_MAX));
    add_chunk_option(command, bench.chunk)->excludes("--steps");
    command.add_option("--batch", bench.batch, "Rows in each call of a chain")
        ->check(CLI::Range(1, INT32_MAX));
    command.add_option("--seconds", bench.seconds, "How long to measure")
        ->check(finite_within(0, 3600));
    command
        .add_option("--pause-ms", bench.pause_milliseconds, "Milliseconds to sleep between calls")
        ->check(finite_within(0, 60000));
}

void add_export_options(CLI::App &command, ExportArguments &arguments, rnn::Options &options) {
    command.add_option("input", arguments.input,
                       "NAME=FILE.npy or NAME=NUMBER: an input that becomes a constant, or the "
                       "start of a carried state");
    add_port_options(command, arguments.ports);
    command.add_option("-o,--output", arguments.output,
                       "The path of both files, without .c and .h; default: the model's name");
    command.add_option("--name", arguments.name,
                       "With which its identifiers start; default: the output's name");
    command.add_flag("--overwrite", arguments.overwrite, "Replace the outputs if they exist");
    add_choice(command, "--precision", arguments.precision,
               std::map<std::string, rnn::Precision>{{"f32", rnn::Precision::f32},
                                                     {"int8", rnn::Precision::int8}},
               "Of the weights; default: int8 for a model that is saved so, else f32");
    command.add_flag("--fast-activations", options.fast_activations,
                     "Faster sigmoid and tanh, within 1e-4 in place of 1e-6");
    command.add_option("--steps", arguments.steps, "Steps in each call of a chain; default: 1")
        ->check(CLI::Range(1, INT32_MAX));
    add_chunk_option(command, arguments.chunk)->excludes("--steps");
    command.add_option("--batch", arguments.batch, "Rows in each call of a chain; default: 1")
        ->check(CLI::Range(1, INT32_MAX));
    command.add_flag("--with-lengths", arguments.with_lengths,
                     "A call of a chain also takes each row's number of steps");
    add_order_options(command, arguments.batch_first);
    add_steps_options(command, arguments.steps_flag);
}

void add_create_options(CLI::App &command, CreateArguments &create) {
    command.add_option("output", create.output, "The file to write")->required();
    command
        .add_option("layers", create.layers,
                    "Such as embedding:32 bi-lstm:128 normalization lbr_gru:64 conv:64:relu:taps=5 "
                    "residual dense:10")
        ->required();
    command.add_option("--input-size", create.input_size, "How many numbers each step has");
    command
        .add_option("--vocabulary-size", create.vocabulary, "How many token ids an embedding has")
        ->excludes("--input-size");
    command.add_flag("--overwrite", create.overwrite, "Replace the output if it exists");
    command.add_option("--seed", create.seed, "For the random weights")->capture_default_str();
    add_metadata_option(command, create.metadata);
}

void add_data_options(CLI::App &command, DataArguments &data) {
    command
        .add_option("inputs", data.inputs,
                    ".npy of [examples, steps, width]; token ids have no width")
        ->required();
    command
        .add_option("targets", data.targets,
                    ".npy of [examples, steps, width]; labels have no width")
        ->required();
    add_choice(command, "--loss", data.has_labels, {{"mse", false}, {"cross_entropy", true}},
               "Mean squared error from numbers, or cross-entropy from labels")
        ->required();
    command.add_option("--lengths", data.lengths, "A file with each example's number of steps");
    command.add_option("--attention", data.attention, ".npy of [examples, steps], for an AUGRU");
    add_steps_options(command, data.steps_flag);
}

void add_optimizer_options(CLI::App &command, TrainArguments &train) {
    const auto add_number = [&](const char *option, rnn::OptimizerOption key, const char *help) {
        command.add_option_function<double>(
            option, [&train, key](double value) { train.optimizer_options[key] = value; }, help);
    };
    add_choice(command, "--optimizer", train.optimizer, constants_by_name<rnn::OptimizerKind>(),
               "Default: adamw");
    command.add_option("--learning-rate", train.learning_rate, "At its highest");
    command
        .add_option("--warmup-share", train.warmup_share, "Of the steps, over which the rate rises")
        ->check(finite_within(0, 1));
    command.add_flag("--cosine", train.cosine, "After that, lower the rate to 0 along a cosine");
    add_number("--weight-decay", rnn::OptimizerOption::weight_decay,
               "Default: 0.01 for adamw, 0 for sgd");
    add_number("--momentum", rnn::OptimizerOption::momentum, "For sgd; default: 0");
    add_number("--max-gradient-norm", rnn::OptimizerOption::max_gradient_norm,
               "Scale a longer gradient down to it");
}

void add_train_options(CLI::App &command, TrainArguments &train) {
    add_data_options(command, train.data);
    command
        .add_option("-o,--output", train.output,
                    "Where to save the trained model; checkpoints go to OUTPUT.checkpoint")
        ->required();
    command.option_defaults()->always_capture_default();
    command.add_flag("--overwrite", train.overwrite, "Replace the output if it exists");
    command
        .add_option("--validation-share", train.validation_share,
                    "Of the examples, at their end, not to train on; default: a fair tenth")
        ->check(finite_within(0, 1));
    command.add_option("--validation-examples", train.validation_examples, "The same as a number")
        ->check(CLI::Range(int64_t{0}, INT64_MAX))
        ->excludes("--validation-share");
    add_choice(command, "--hold-out", train.hold_out,
               std::map<std::string, HoldOut>{{"end", HoldOut::end}, {"sample", HoldOut::sample}},
               "Whether those are the last examples, or a random sample of each label");
    command.add_option("--epochs", train.epochs, "Passes over the examples")
        ->check(CLI::Range(1, INT32_MAX));
    command.add_option("--batch", train.batch, "Examples in each step")
        ->check(CLI::Range(1, INT32_MAX));
    add_optimizer_options(command, train);
    command.add_option("--dropout", train.dropout, "Between recurrent layers");
    command.add_option("--seed", train.seed,
                       "For the sample held out, the order of the examples, and dropout");
    command
        .add_option("--save-every", train.seconds_between_checkpoints,
                    "Seconds between checkpoints")
        ->check(finite_within(0, 1e6));
}

int run_program(int argc, char **argv) {
    CLI::App app("Runs and trains recurrent networks with librnn_c", "rnn");
    app.allow_windows_style_options(false); // or a path could not start with a slash
    app.set_version_flag("--version", std::string(rnn::version()));
    app.require_subcommand(1);
    app.failure_message([](const CLI::App *, const CLI::Error &error) {
        return rnnc::escaped(error.what()) + "\nRun with --help for more information.\n";
    });
    ModelArguments model;
    PlanArguments plan;

    CLI::App &info = *app.add_subcommand(
        "info", "Show the devices, or a model's layers, ports, plan and whether it streams");
    add_model_options(info, model);
    add_plan_options(info, plan.options);
    info.callback([&] { show_info(model, plan); });

    RunArguments run_arguments;
    CLI::App &run = *app.add_subcommand("run", "Run a model on an input");
    add_model_options(run, model)->required();
    add_input_options(run, run_arguments);
    run.add_option("-o,--output", run_arguments.outputs,
                   "Where to write .npy, .npz, .wav or, under any other ending, CSV; default: "
                   "print CSV. For "
                   "ports it may repeat, as NAME=FILE")
        ->allow_extra_args(false);
    run.add_option("--knob", run_arguments.knobs,
                   "A setting that the model takes beside each sample of a WAV file; may repeat")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(finite_within(-FLT_MAX, FLT_MAX).description(""));
    run.add_flag("--argmax", run_arguments.argmax, "Give the index of each largest output");
    add_plan_options(run, plan.options);
    run.callback([&] {
        run_arguments.ports.sequence_flag = first_sequence_flag(run);
        limit_delay(run, plan.options);
        run_model(model, plan, run_arguments);
    });

    double compare_seconds = 2;
    CLI::App &compare =
        *app.add_subcommand("compare", "Show each precision's time, size and error on an input");
    add_model_options(compare, model)->required();
    add_input_options(compare, run_arguments);
    add_machine_options(compare, plan.options);
    compare.add_option("--seconds", compare_seconds, "How long to measure")
        ->capture_default_str()
        ->check(finite_within(0, 3600));
    compare.callback([&] {
        run_arguments.ports.sequence_flag = first_sequence_flag(compare);
        limit_delay(compare, plan.options);
        compare_precisions(model, plan, run_arguments, compare_seconds);
    });

    BenchArguments bench_arguments;
    CLI::App &bench = *app.add_subcommand("bench", "Measure a model's latency on random input");
    add_model_options(bench, model)->required();
    add_plan_options(bench, plan.options);
    add_bench_options(bench, bench_arguments);
    bench.add_flag("--profile", plan.options.profile,
                   "Also give each kernel's time, multiply-adds and bytes");
    bench.callback([&] {
        bench_arguments.ports.sequence_flag = first_sequence_flag(bench);
        limit_delay(bench, plan.options);
        bench_model(model, plan, bench_arguments);
    });

    ConvertArguments convert_arguments;
    CLI::App &convert = *app.add_subcommand("convert", "Save a model with its structure");
    add_model_options(convert, model)->required();
    convert.add_option("output", convert_arguments.output, "The file to write")->required();
    add_metadata_option(convert, convert_arguments.metadata);
    add_choice(convert, "--precision", convert_arguments.precision,
               constants_by_name<rnn::Precision>(), "In which to save it; default: its own");
    convert.add_flag("--overwrite", convert_arguments.overwrite, "Replace the output if it exists");
    convert.add_option("--sample", convert_arguments.sample.input,
                       "Input as for run, from which static_int8 takes its scales");
    add_layout_options(convert, convert_arguments.sample);
    convert.callback([&] { convert_model(model, convert_arguments, plan); });

    ExportArguments export_arguments;
    CLI::App &exporting =
        *app.add_subcommand("export-c", "Write a model as one C99 file and a header");
    add_model_options(exporting, model)->required();
    add_export_options(exporting, export_arguments, plan.options);
    exporting.callback([&] {
        export_arguments.ports.sequence_flag = first_sequence_flag(exporting);
        if (exporting.count("--max-delay") == 0) plan.options.max_delay = 0;
        export_c(model, export_arguments, plan);
    });

    CreateArguments create_arguments;
    CLI::App &create = *app.add_subcommand("create", "Make a model with random weights, to train");
    add_create_options(create, create_arguments);
    create.callback([&] { create_model_file(create_arguments); });

    TrainArguments train_arguments;
    CLI::App &train = *app.add_subcommand("train", "Fit a model to examples, or resume doing so");
    add_model_options(train, model)->required();
    add_train_options(train, train_arguments);
    train.add_flag("--recompute", plan.options.recompute, "Use less memory and more time");
    add_plan_options(train, plan.options);
    // CLI11 does not find the default of an option that is read as another type.
    train.get_option("--threads")->default_str("0");
    train.callback([&] { train_model(model, plan, train_arguments); });

    for (CLI::App *command : {&info, &run, &compare, &bench, &convert, &exporting}) {
        add_carry_option(*command, model);
        add_stream_options(*command, model, plan.options);
    }
    for (CLI::App *command : {&info, &run, &compare, &bench, &convert, &train})
        command->add_option_function<std::string>(
            "--device", [&](const std::string &text) { plan.device = parse_device(text); },
            "Where the model runs: cpu, the default; opencl; or opencl:NUMBER as info lists it");

    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError &error) {
        if (const int status = app.exit(error)) return status;
    }
    if (!std::cout.flush() || std::ferror(stdout) != 0) fail("cannot write to standard output");
    return 0;
}

} // namespace

int main(int argc, char **argv) {
#ifndef _WIN32
    std::signal(SIGXFSZ, SIG_IGN); // a limit on file sizes then fails a write, as a full disk does
#endif
    try {
        return run_program(argc, argv);
    } catch (const std::bad_alloc &) {
        std::cerr << "rnn: out of memory\n";
    } catch (const std::exception &error) {
        std::cerr << "rnn: " << rnnc::escaped(with_flags(error.what())) << '\n';
    }
    return 1;
}
