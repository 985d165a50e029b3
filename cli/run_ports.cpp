// `rnn run` through a model's ports.
#include "files.hpp"
#include "npz.hpp"
#include "output.hpp"
#include "transcript.hpp"
#include "whole_run.hpp"

#include <cmath>

namespace {

struct Destination {
    rnn::Port port;
    std::string path;
};

std::vector<Destination> destinations_of(const Ports &ports, std::vector<std::string> arguments) {
    if (arguments.empty()) arguments.emplace_back("-");
    std::vector<Destination> destinations;
    for (const std::string &argument : arguments) {
        if (argument.empty() || argument == "-") {
            for (const rnn::Port &port : results_among(ports))
                destinations.push_back({port, Output::standard});
        } else if (has_ending(argument, ".npz") && is_file_alone(argument, ports)) {
            for (const rnn::Port &port : ports) destinations.push_back({port, argument});
        } else {
            const auto [index, path] = parse_named_or_file(argument, ports, "output");
            destinations.push_back({ports[index], path == "-" ? Output::standard : path});
        }
    }
    return destinations;
}

void check_destinations(const std::vector<Destination> &destinations, const rnn::Model &model,
                        const PortInput &input) {
    for (auto one = destinations.begin(); one != destinations.end(); ++one) {
        const std::string &path = one->path;
        refuse_to_replace(model.sources(), path);
        refuse_to_replace(input.files, path);
        if (path == Output::standard) continue;
        refuse_to_replace_model(path);
        for (auto other = destinations.begin(); other != one; ++other)
            if (path != "/dev/null" && resolved(path) == resolved(other->path) &&
                !(path == other->path && has_ending(path, ".npz")))
                fail("two outputs would go to ", path, "; name a file for each");
    }
}

Array largest_indices(const Array &scores, const rnn::Port &port, bool has_frames) {
    if (scores.shape.size() == (has_frames ? 1 : 0) || scores.shape.back() == 0)
        fail("--argmax needs an axis of scores, and the output ", in_quotes(port.name),
             " has none");
    const int64_t width = scores.shape.back();
    Array indices(rnn::ElementType::s32, {scores.shape.begin(), scores.shape.end() - 1});
    scores.visit([&](auto rest) {
        if (std::ranges::any_of(rest, [](auto value) { return std::isnan(value); }))
            fail("the output ", in_quotes(port.name), " holds NaN, so it has no largest value");
        for (int32_t &index : indices.as_span<int32_t>()) {
            index = static_cast<int32_t>(std::max_element(rest.begin(), rest.begin() + width) -
                                         rest.begin());
            rest = rest.subspan(width);
        }
    });
    return indices;
}

// Nothing says which of two axes has the steps, so there must be only one.
std::string transcript_of(const Transcriber &transcriber, const Array &scores,
                          const rnn::Port &port) {
    if (!is_floating(scores.type) || scores.shape.size() < 2 || scores.shape.back() == 0 ||
        std::count_if(scores.shape.begin(), scores.shape.end() - 1,
                      [](int64_t size) { return size != 1; }) > 1)
        fail("--ctc needs the scores of one sequence, and the output ", in_quotes(port.name),
             " is ", rnnc::shape_text(scores.shape),
             "; run one at a time, or choose an output with -o NAME=-");
    return transcriber.line_of(scores.as_span<float>(), scores.shape.back());
}

// A line holds the last axis, except that a vector is a column.
void write_csv(Output &output, const Array &array) {
    const int64_t width = array.shape.size() > 1 ? array.shape.back() : 1;
    array.visit([&](auto elements) {
        for (int64_t written = 0; const auto element : elements)
            output.write(rnnc::concat(+element, ++written % width == 0 ? "\n" : ","));
    });
}

} // namespace

void run_ports(const rnn::Model &model, const PlanArguments &plan, const RunArguments &run) {
    const std::vector<Destination> destinations = destinations_of(model.outputs(), run.outputs);
    const PortInput input = read_port_input(model, run.input, run.ports, Missing::refused);
    check_destinations(destinations, model, input);

    const rnn::Plan compiled = plan.compile(model);
    Ports wanted;
    std::map<std::string, Output> outputs;
    for (const auto &[port, path] : destinations) {
        wanted.push_back(port);
        outputs.try_emplace(path, path);
    }
    WholeRun whole(model, compiled, plan, input, wanted, run.chunk);
    std::vector<Array> results = whole.results();
    report_misfit(whole, run.chunk);
    for (size_t at = 0; at < wanted.size(); ++at)
        if (run.argmax && !wanted[at].carried_with)
            results[at] = largest_indices(results[at], wanted[at], input.frames.has_value());

    std::map<std::string, NamedArrays> archives;
    const bool prints_several =
        std::ranges::count(destinations, Output::standard, &Destination::path) > 1;
    for (size_t at = 0; at < wanted.size(); ++at) {
        const std::string &path = destinations[at].path;
        const Array &result = results[at];
        Output &output = outputs.at(path);
        if (path == Output::standard && prints_several)
            output.write(rnnc::concat("# ", rnnc::escaped(wanted[at].name), " ",
                                      rnnc::shape_text(result.shape), "\n"));
        if (run.ctc.is_wanted && !wanted[at].carried_with) {
            output.write(transcript_of(Transcriber(model, run.ctc), result, wanted[at]));
        } else if (has_ending(path, ".npz")) {
            archives[path][wanted[at].name] =
                result.npy_start().append(result.bytes.data(), result.bytes.size());
        } else if (has_ending(path, ".npy")) {
            output.write(result.npy_start());
            output.write({result.bytes.data(), result.bytes.size()});
        } else {
            write_csv(output, result);
        }
    }
    for (auto &[path, arrays] : archives) outputs.at(path).write(npz_bytes(std::move(arrays)));
    // A full disk then shows before any file is replaced.
    for (auto &[path, output] : outputs) output.flush();
    for (auto &[path, output] : outputs) output.finish();
}
