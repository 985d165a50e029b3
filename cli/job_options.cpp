// The options of create, train, forecast and generate.
#include "options.hpp"

#include <cfloat>

namespace {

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

void add_series_options(CLI::App &command, SeriesOptions &series) {
    add_csv_options(command, series.csv);
    command.add_option("--date-column", series.date_column,
                       "The column that orders the lines, or none; default: detect");
    add_choice(command, "--date-order", series.date_order,
               std::map<std::string, DateOrder>{
                   {"dmy", DateOrder::dmy}, {"mdy", DateOrder::mdy}, {"ymd", DateOrder::ymd}},
               "Of day, month and year, where the dates do not show it");
    command.add_flag("--ignore-gaps", series.ignores_gaps,
                     "Take each line as the step after the one above it");
}

void add_loss_options(CLI::App &command, LossArguments &loss) {
    std::map<std::string, LossName> names{{"cross_entropy", LossName::cross_entropy},
                                          {"ctc", LossName::ctc}};
    for (const auto &[name, kind] : constants_by_name<rnn::Loss>())
        names.emplace(name, static_cast<LossName>(kind));
    add_choice(command, "--loss", loss.name, names,
               "Needed for arrays; for a series, mse by default");
    const auto add_list = [&](const char *option, std::vector<float> &list, double most,
                              const char *help) {
        command.add_option(option, list, help)
            ->delimiter(',')
            ->allow_extra_args(false)
            ->check(finite_within(0, most).description(""));
    };
    command
        .add_option("--huber-delta", loss.huber_delta,
                    "Where huber turns from square to linear; default: 1")
        ->check(finite_within(FLT_MIN, FLT_MAX).description(""));
    add_list("--quantile", loss.quantiles, 1,
             "For quantile: one, or one for each output; default: 0.5");
    add_list("--class-weights", loss.class_weights, FLT_MAX,
             "For each label; or, if binary, for each output's positive class");
    command.add_option("--label-smoothing", loss.smoothing, "For either cross-entropy; default: 0")
        ->check(finite_within(0, 1));
    command
        .add_option("--blank", loss.blank,
                    "For ctc: the blank class; default: the model's own, or 0")
        ->check(CLI::Range(0, INT32_MAX));
}

// Two files are arrays, and one is a series.
void check_kind_of_data(const CLI::App &train) {
    if (train.count("targets") == 0) return;
    if (train.count("--loss") == 0) throw CLI::RequiredError("--loss");
    for (const char *flag :
         {"--window", "--target", "--columns", "--delimiter", "--skip-lines", "--skip-footer",
          "--empty-lines", "--date-column", "--date-order", "--ignore-gaps"})
        if (train.count(flag) != 0)
            fail(flag,
                 " is for a series in one CSV file, and not for arrays of inputs and targets");
}

void add_data_options(CLI::App &command, DataArguments &data) {
    command
        .add_option("inputs", data.inputs,
                    ".npy of [examples, steps, width]; token ids have no width. Or a series as "
                    "CSV, without targets")
        ->required();
    command.add_option(
        "targets", data.targets,
        ".npy of [examples, steps, width]; labels have no width; for ctc, [examples, most labels]");
    command
        .add_option("--window", data.window,
                    "For a series: the steps from which the next is predicted")
        ->check(CLI::Range(1, INT32_MAX));
    command
        .add_option("--target", data.series.targets,
                    "The columns to predict; default: those that are read")
        ->delimiter(',')
        ->allow_extra_args(false);
    add_series_options(command, data.series);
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
    command.add_option("--learning-rate", train.learning_rate,
                       "At its highest; default: 0.001, and 0.003 for a series");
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
    add_loss_options(command, train.loss);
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
    command
        .add_option(
            "--epochs", train.epochs,
            "Passes over the examples; default: 10, and for a series 200 with a patience of 20")
        ->check(CLI::Range(1, INT32_MAX));
    command
        .add_option("--patience", train.patience,
                    "Stop after so many epochs without a lower validation loss")
        ->check(CLI::Range(1, INT32_MAX));
    command.add_flag("--keep-best", train.keeps_best,
                     "Save the epoch with the lowest validation loss, as a series always does");
    command.add_option("--plot", train.plot, "FILE.svg, to draw the losses of the epochs");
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

void add_forecast_options(CLI::App &command, ForecastArguments &forecast) {
    command
        .add_option("series", forecast.input,
                    "CSV whose last lines it goes on from; - is standard input")
        ->required();
    // Each step's values are held until all are known to be finite.
    command.add_option("--horizon", forecast.horizon, "How many steps to forecast")
        ->capture_default_str()
        ->check(CLI::Range(1, 10'000'000));
    command.add_option("-o,--output", forecast.output, "Where to write the CSV; default: print it");
    command.add_option("--plot", forecast.plot,
                       "FILE.svg, to draw the end of the series with its forecast");
    add_series_options(command, forecast.series);
}

void add_generate_options(CLI::App &command, GenerateArguments &generate) {
    command.add_option("--prompt", generate.prompt,
                       "Text to go on from, in the model's alphabet or vocabulary");
    command.add_option("--tokens", generate.tokens, "Token ids in its place, such as \"7 4 11\"")
        ->excludes("--prompt");
    command.add_option("--stop", generate.stop, "The character or word that ends the text");
    command.add_option("--stop-token", generate.stop_token, "The same by its id")
        ->excludes("--stop");
    command.option_defaults()->always_capture_default();
    command.add_option("--length", generate.length, "The most tokens to add")
        ->check(CLI::Range(1, INT32_MAX));
    command
        .add_option("--results", generate.results,
                    "How many texts to give, each ending in a new line")
        ->check(CLI::Range(1, INT32_MAX));
    CLI::Option *beam =
        command
            .add_option("--beam", generate.beam,
                        "Search for the likeliest with a beam of this width, in place of drawing")
            ->default_str("")
            ->check(CLI::Range(1, INT32_MAX));
    command
        .add_option("--length-penalty", generate.length_penalty,
                    "Rank by the log-probability over the length to this power")
        ->needs(beam);
    rnn::Sampling &sampling = generate.sampling;
    command
        .add_option("--temperature", sampling.temperature,
                    "Lower is tamer; 0 takes each likeliest token")
        ->excludes(beam);
    command.add_option("--top-k", sampling.top_k, "Draw among so many of the likeliest; 0 for all")
        ->excludes(beam);
    command
        .add_option("--top-p", sampling.top_p, "And among the fewest of those that have this share")
        ->excludes(beam);
    command.add_option("--seed", sampling.seed, "For the draws")->excludes(beam);
}

// Returns the arguments, which live as long as the command.
template <class Arguments, class Work>
Arguments &on_command(CLI::App &command, Work work) {
    const auto arguments = std::make_shared<Arguments>();
    command.callback([arguments, work] { work(*arguments); });
    return *arguments;
}

} // namespace

void add_job_commands(CLI::App &app, ModelArguments &model, PlanArguments &plan) {
    CLI::App &create = *app.add_subcommand("create", "Make a model with random weights, to train");
    add_create_options(create, on_command<CreateArguments>(create, create_model_file));

    CLI::App &train =
        *app.add_subcommand("train", "Fit a model to examples or to a series, or resume doing so");
    add_model_options(train, model)->required();
    add_train_options(train,
                      on_command<TrainArguments>(train, [&](const TrainArguments &arguments) {
                          check_kind_of_data(train);
                          train_model(model, plan, arguments);
                      }));
    train.add_flag("--recompute", plan.options.recompute, "Use less memory and more time");

    CLI::App &forecast =
        *app.add_subcommand("forecast", "Go on with a series, by a model that was trained on one");
    add_model_options(forecast, model)->required();
    add_forecast_options(
        forecast, on_command<ForecastArguments>(forecast, [&](const ForecastArguments &arguments) {
            forecast_series(model, plan, arguments);
        }));

    CLI::App &generate = *app.add_subcommand("generate", "Run a token model on its own output");
    add_model_options(generate, model)->required();
    add_generate_options(
        generate, on_command<GenerateArguments>(generate, [&](const GenerateArguments &arguments) {
            generate_tokens(model, plan, arguments);
        }));
    add_carry_option(generate, model);
    add_stream_options(generate, model, plan.options);

    for (CLI::App *command : {&train, &forecast, &generate}) {
        command->option_defaults()->always_capture_default(false);
        add_plan_options(*command, plan.options);
        add_device_option(*command, plan);
    }
}
