#include "exporter/exporter.hpp"
#include "files.hpp"
#include "os/new_file.hpp"
#include "port_input.hpp"
#include "state_pairs.hpp"
#include "step_axes.hpp"

#include <algorithm>

namespace {

namespace exporter = rnnc::exporter;

// The source and the header, whose paths differ only in their endings.
struct Targets {
    Targets(const ModelArguments &model, const ExportArguments &arguments) {
        std::string stem = arguments.output;
        if (stem.empty())
            stem =
                !arguments.name.empty() ? arguments.name : exporter::as_name(stem_of(model.path));
        if (stem.ends_with(".c") || stem.ends_with(".h")) stem.resize(stem.size() - 2);
        source = stem + ".c";
        header = stem + ".h";
        header_name = file_name_of(header);
        const auto suits_include = [](unsigned char byte) {
            return byte >= ' ' && std::string_view("\"'\\?*\x7f").find(byte) == std::string::npos;
        };
        if (header_name == ".h" || stem == "-" || !std::ranges::all_of(header_name, suits_include))
            fail("the output is ", in_quotes(stem), "; expected the path of two files, such as ",
                 "src/model, whose name can stand in an #include");
        name = !arguments.name.empty() ? arguments.name : exporter::as_name(stem_of(header));
        if (name != exporter::as_name(name))
            fail("--name is ", in_quotes(name),
                 "; expected a letter first, single underscores within, and at most 24 characters; "
                 "try `--name ",
                 exporter::as_name(name), "`");
    }

    static std::string file_name_of(const std::string &path) {
        const std::u8string text =
            std::filesystem::path(std::u8string(path.begin(), path.end())).filename().u8string();
        return {text.begin(), text.end()};
    }
    static std::string stem_of(const std::string &path) {
        const std::string file = file_name_of(path);
        return file.substr(0, file.rfind('.'));
    }

    std::string source;
    std::string header;
    std::string header_name;
    std::string name;
};

bool has_int8_weights(const rnn::Model &model, const ExportArguments &arguments) {
    if (!arguments.precision && model.precision() == rnn::Precision::static_int8)
        fail("the model is static_int8, and exported code does not round its data; to keep only "
             "the weights narrow, add `--precision int8`");
    return arguments.precision.value_or(model.precision()) == rnn::Precision::int8;
}

exporter::Sequences sequences_for(const ModelArguments &model_arguments, const rnn::Model &model,
                                  const ExportArguments &arguments) {
    if (arguments.chunk != 0) require_chunks(model_arguments, model, false);
    const int64_t steps = std::max(arguments.steps, arguments.chunk);
    if (const std::string why = why_chain_cannot_stream(model); steps == 0 && !why.empty())
        fail("a call must take a whole sequence, since ", why,
             "; give its length with --steps, and ", "add --with-lengths if it varies");
    const rnn::CallFlags own = model.call_flags();
    rnn::CallFlags flags = arguments.steps_flag.value_or(own & one_step_flags);
    if (arguments.batch_first.value_or((own & rnn::CallFlags::batch_first) != rnn::CallFlags::none))
        flags = flags | rnn::CallFlags::batch_first;
    if (arguments.with_lengths) flags = flags | rnn::CallFlags::use_lengths;
    return {std::max<int64_t>(steps, 1), arguments.batch, static_cast<int32_t>(flags)};
}

// The exported code takes one size for good, so none is guessed, but for a state's and for rows.
void require_sizes(const rnn::Model &model, const Feed &feed) {
    if (feed.has_frames)
        fail("the input ", in_quotes(feed.port.name), " has frames, and a constant has only one");
    if (!feed.is_guessed || feed.port.carried_with) return;
    std::optional<std::vector<int64_t>> shape = feed.port.shape;
    if (shape && feed.port.row_axis) (*shape)[*feed.port.row_axis] = 1;
    if (shape ? std::ranges::count(*shape, rnn::open_size) == 0 : feed.is_given) return;
    const std::vector<StatePair> states = likely_states(model);
    if (std::ranges::count(states, feed.port.name, &StatePair::input) != 0)
        fail("the input ", in_quotes(feed.port.name),
             " has open sizes; it looks like a state, so add `", carry_flags(states),
             "`, or else --shape ", shell_word(feed.port.name + "=SIZES"));
    fail("the input ", in_quotes(feed.port.name), " is ",
         shape ? declared_shape_text(*shape) : "of any shape",
         ", and exported code needs fixed sizes; add --shape ",
         shell_word(feed.port.name + "=SIZES"),
         model.is_chain() && !has_step_axis(model.inputs()) && !has_carried(model.inputs())
             ? ", or --steps N to export its layers alone"
             : "");
}

void check_chunk(const ModelArguments &model_arguments, const rnn::Model &model,
                 const PortInput &input, int64_t chunk) {
    if (chunk == 0) return;
    require_chunks(model_arguments, model, true);
    if (input.steps != chunk)
        fail("--chunk is ", chunk, ", but --shape gives ",
             rnnc::counted(input.steps.value_or(0), "step"));
}

// Neither takes the place of an old file until both are written.
void write_files(const Targets &targets, const exporter::Export &result) {
    rnnc::NewFile header(targets.header);
    rnnc::NewFile source(targets.source);
    header.write(std::as_bytes(std::span(result.header)));
    source.write(std::as_bytes(std::span(result.source)));
    source.commit();
    header.commit();
}

void report(const Targets &targets, const exporter::Export &result) {
    std::string text =
        rnnc::concat("wrote ", rnnc::escaped(targets.source), " and ",
                     rnnc::escaped(targets.header), "; ", targets.name, "_run takes\n");
    for (const std::string &argument : result.arguments) text += rnnc::concat("  ", argument, "\n");
    constexpr int64_t roughly = 100;
    text += rnnc::concat("flash: ", result.constant_bytes, " bytes of constants, and about ",
                         (result.code_bytes / roughly + 1) * roughly, " of code\n",
                         "RAM: ", result.state_bytes + result.scratch_bytes,
                         " bytes: ", result.state_bytes, " of state and ", result.scratch_bytes,
                         " of scratch\n");
    std::fputs(text.c_str(), stdout);
}

} // namespace

void export_c(const ModelArguments &model_arguments, const ExportArguments &arguments,
              const PlanArguments &plan) {
    const rnn::Model model = model_arguments.load();
    const Targets targets(model_arguments, arguments);
    exporter::Request request{.name = targets.name,
                              .header_name = targets.header_name,
                              .origin = Targets::file_name_of(model_arguments.path),
                              .has_int8_weights = has_int8_weights(model, arguments),
                              .fast_activations = plan.options.fast_activations,
                              .max_delay = plan.options.max_delay};
    // What the library refuses to run is not exported either.
    plan.compile(model);

    const bool has_graph = model.node_count() != 0 || !model.is_chain();
    const bool names_ports = !arguments.input.empty() || uses_ports(model, "", arguments.ports);
    if (names_ports && !has_graph)
        fail("this chain has no named inputs; --steps and --batch give the size of a call");
    PortInput input;
    std::vector<rnn::TensorView> tensors;
    if (!has_graph ||
        (!names_ports && (!arguments.ports.sequence_flag.empty() || arguments.chunk != 0))) {
        request.sequences = sequences_for(model_arguments, model, arguments);
    } else {
        input = read_port_input(model, arguments.input, arguments.ports, Missing::zeros,
                                arguments.chunk);
        check_chunk(model_arguments, model, input, arguments.chunk);
        for (const Feed &feed : input.feeds) {
            require_sizes(model, feed);
            tensors.push_back(feed.array.visit([&](auto elements) {
                return rnn::TensorView::wrap(rnn::Engine(), elements, feed.array.shape);
            }));
            request.inputs.push_back({tensors.back()->raw(), feed.is_given});
        }
    }
    for (const std::string &path : {targets.source, targets.header}) {
        refuse_to_replace(model.sources(), path);
        refuse_to_replace(input.files, path);
        check_model_output(path, arguments.overwrite);
    }
    const exporter::Export result = exporter::export_model(*model.raw(), request);
    write_files(targets, result);
    report(targets, result);
    if (const std::string flags = carry_flags(likely_states(model));
        !request.sequences && !flags.empty())
        std::printf("some of those look like states, which `%s` would keep\n", flags.c_str());
}
