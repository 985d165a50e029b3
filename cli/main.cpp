#include "options.hpp"

#include <cfloat>
#include <csignal>
#include <iostream>

namespace {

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
    add_csv_options(command, run.csv);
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

void add_ctc_options(CLI::App &command, CtcArguments &ctc) {
    CLI::Option *wanted = command
                              .add_flag("--ctc", ctc.is_wanted,
                                        "Decode the output as CTC, into a line for each sequence")
                              ->excludes("--argmax");
    command
        .add_option("--blank", ctc.blank,
                    "Its blank class, or -1 for the last; default: the model's own")
        ->needs(wanted);
    command
        .add_option("--beam", ctc.beam,
                    "The width of a prefix beam search; default: the likeliest path")
        ->check(CLI::Range(1, INT32_MAX))
        ->needs(wanted);
    command
        .add_flag("--ids", ctc.gives_ids,
                  "Give the labels' ids, even where the model has their texts")
        ->needs(wanted);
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
    add_ctc_options(run, run_arguments.ctc);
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

    add_job_commands(app, model, plan);

    for (CLI::App *command : {&info, &run, &compare, &bench, &convert, &exporting}) {
        add_carry_option(*command, model);
        add_stream_options(*command, model, plan.options);
    }
    for (CLI::App *command : {&info, &run, &compare, &bench, &convert})
        add_device_option(*command, plan);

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
