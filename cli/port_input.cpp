#include "port_input.hpp"

#include "files.hpp"
#include "npz.hpp"
#include "state_pairs.hpp"

#include <algorithm>
#include <random>

namespace {

using Shape = std::vector<int64_t>;

bool fits(std::span<const int64_t> shape, const Shape &declared) {
    return std::ranges::equal(shape, declared, [](int64_t size, int64_t wanted) {
        return wanted == rnn::open_size || size == wanted;
    });
}

// "1,576" or "1x576". A scalar has no sizes.
Shape parse_sizes(std::string text) {
    if (text.empty()) return {};
    std::ranges::replace(text, 'x', ',');
    Shape shape;
    for (const std::string_view piece : rnnc::split(text, ','))
        shape.push_back(rnnc::parse_number<int64_t>(piece).value_or(-1));
    if (std::ranges::min(shape) < 0) fail("expected sizes such as 1,576");
    return shape;
}

// Each --shape takes the place of what its port declares.
void apply_shapes(Ports &ports, const std::vector<std::string> &arguments) {
    std::vector<bool> is_given(ports.size());
    for (const std::string &argument : arguments) {
        blame("--shape " + argument, [&] {
            const auto [index, sizes] = parse_named(argument, ports, "input");
            if (is_given[index]) fail("that input has a --shape already");
            const Shape shape = parse_sizes(sizes);
            std::optional<Shape> &declared = ports[index].shape;
            if (declared && !fits(shape, *declared))
                fail("the model declares ", declared_shape_text(*declared));
            declared = shape;
            is_given[index] = true;
        });
    }
}

Feed filled(const rnn::Port &port, std::string_view number) {
    Shape shape = port.shape.value_or(Shape());
    const bool is_guessed = !port.shape || std::ranges::count(shape, rnn::open_size) != 0;
    std::ranges::replace(shape, rnn::open_size, 1);
    return blame("the input " + in_quotes(port.name), [&] {
        return Feed{port, Array::filled(port.type, shape, number), false, is_guessed};
    });
}

// For an array that does not fit its port as it is.
void check_holds_frames(const rnn::Model &model, const rnn::Port &port, const Shape &declared,
                        const NpyView &npy) {
    const std::string misfit =
        rnnc::concat("its shape is ", rnnc::shape_text(npy.shape), ", but the input ",
                     in_quotes(port.name), " takes ", declared_shape_text(declared));
    if (port.carried_with || has_step_axis(model.inputs())) fail(misfit);
    const bool is_stream = has_carried(model.inputs());
    if (npy.shape.empty() || !fits(std::span(npy.shape).subspan(1), declared))
        fail(misfit, is_stream ? ", or a stack of such frames on one more axis in front" : "");
    if (!is_stream) {
        const std::string flags = carry_flags(likely_states(model));
        fail(misfit, "; a stack of frames needs a state",
             flags.empty() ? " to --carry" : rnnc::concat(", as with `", flags, "`"));
    }
    if (npy.size() == 0) fail("its shape is ", rnnc::shape_text(npy.shape), ", which is empty");
}

Feed from_file(const rnn::Model &model, const rnn::Port &port, std::string_view bytes) {
    const NpyView npy(bytes);
    if (!port.shape || fits(npy.shape, *port.shape)) return {port, Array::from_npy(port.type, npy)};
    check_holds_frames(model, port, *port.shape, npy);
    return {port, Array::from_npy(port.type, npy), true};
}

[[noreturn]] void fail_as_missing(const rnn::Model &model, const rnn::Port &port, Missing missing) {
    const std::vector<StatePair> states = likely_states(model);
    if (std::ranges::count(states, port.name, &StatePair::input) != 0)
        fail("the input ", in_quotes(port.name), " is not given; it looks like a state, so add `",
             carry_flags(states), "`, or give ", shell_word(port.name + "=FILE.npy"));
    fail("the input ", in_quotes(port.name), " is not given",
         missing == Missing::random ? ", and random integers may not suit it" : "", "; add ",
         shell_word(port.name + "=FILE.npy"), " or ", shell_word(port.name + "=NUMBER"));
}

void add_frames(PortInput &input, const Feed &feed) {
    const int64_t count = feed.array.shape.front();
    if (input.frames && input.frames != count)
        fail("the input ", in_quotes(feed.port.name), " has ", rnnc::counted(count, "frame"),
             ", but ",
             in_quotes(std::ranges::find(input.feeds, true, &Feed::has_frames)->port.name), " has ",
             *input.frames);
    input.frames = count;
}

using NamedAxis = std::optional<int32_t> rnn::Port::*;

// All inputs have the same number of steps, and of rows. So one that is made here takes the number
// from a file, or from any other that has one.
void share_size(Ports &ports, NamedAxis named, const char *unit, std::optional<int64_t> otherwise) {
    const rnn::Port *first = nullptr;
    std::optional<int64_t> size;
    for (const rnn::Port &port : ports) {
        const std::optional<int32_t> axis = port.*named;
        if (!axis || !port.shape) continue;
        if (*axis >= std::ssize(*port.shape))
            fail("the input ", in_quotes(port.name), " is ", declared_shape_text(*port.shape),
                 ", which lacks the axis ", *axis, " of its ", unit, "s");
        const int64_t own = (*port.shape)[*axis];
        if (own == rnn::open_size) continue;
        if (first != nullptr && own != size)
            fail("the input ", in_quotes(port.name), " has ", rnnc::counted(own, unit), ", but ",
                 in_quotes(first->name), " has ", size.value_or(0));
        first = &port;
        size = own;
    }
    for (rnn::Port &port : ports)
        if (const std::optional<int32_t> axis = port.*named; axis && port.shape)
            (*port.shape)[*axis] = size.value_or(otherwise.value_or(rnn::open_size));
}

// What the command line has for a port.
struct Given {
    std::string text;                   // a file, a number, or nothing
    std::optional<std::string> array{}; // its .npy, where that file is .npz
};

// Each array is for the port of its name, and a lone one of another name is taken as an .npy file
// would be. NAME= picks one.
void take_archive(const Ports &ports, const std::string &argument, const std::string &path,
                  const std::function<void(size_t, Given)> &give) {
    NamedArrays arrays = blame(path, [&] { return read_npz(path); });
    const auto index_of = [&](const std::string &name) -> size_t {
        return std::ranges::find(ports, name, &rnn::Port::name) - ports.begin();
    };
    if (argument != path ||
        (arrays.size() == 1 && index_of(arrays.begin()->first) == ports.size())) {
        const size_t index = parse_named_or_file(argument, ports, "input").index;
        const auto found = arrays.size() == 1 ? arrays.begin() : arrays.find(ports[index].name);
        if (found == arrays.end()) fail(path, ": it has no array ", in_quotes(ports[index].name));
        return give(index, {path, std::move(found->second)});
    }
    for (auto &[name, bytes] : arrays) {
        if (index_of(name) == ports.size())
            fail(path, ": its array ", in_quotes(name),
                 " is for none of the model's inputs, which are ", listing(ports),
                 "; to take one array alone, write NAME=", path);
        give(index_of(name), {path, std::move(bytes)});
    }
}

std::vector<Given> sources_of(const Ports &ports, std::vector<std::string> arguments) {
    std::erase(arguments, "");
    std::vector<Given> sources(ports.size());
    const auto give = [&](size_t index, Given given) {
        if (!sources[index].text.empty())
            fail("the input ", in_quotes(ports[index].name), " is given twice");
        sources[index] = std::move(given);
    };
    for (const std::string &argument : arguments) {
        const std::string path =
            is_file_alone(argument, ports) ? argument : parse_named(argument, ports, "input").value;
        if (is_npz_file(path)) {
            take_archive(ports, argument, path, give);
        } else {
            const auto [index, source] = parse_named_or_file(argument, ports, "input");
            give(index, {source});
        }
    }
    if (std::ranges::count(sources, "-", &Given::text) > 1)
        fail("only one input can be standard input");
    return sources;
}

// Each port that has a file gets its shape.
std::vector<std::optional<Feed>> read_files(const rnn::Model &model,
                                            const std::vector<Given> &sources, Ports &ports,
                                            PortInput &input) {
    std::vector<std::optional<Feed>> feeds(ports.size());
    for (size_t index = 0; index < ports.size(); ++index) {
        const auto &[source, array] = sources[index];
        const bool is_number =
            rnnc::parse_number<double>(source) && !std::filesystem::exists(source);
        if (source.empty() || is_number) continue;
        input.files.emplace_back(source);
        const auto parse = [&](std::string_view bytes) {
            return from_file(model, ports[index], bytes);
        };
        Feed feed = array ? blame(source, [&, &bytes = *array] { return parse(bytes); })
                          : with_file(source, parse);
        ports[index].shape = feed.call_shape();
        feeds[index] = std::move(feed);
    }
    return feeds;
}

void refuse_sequence_flag(const rnn::Model &model, const PortArguments &arguments,
                          Missing missing) {
    if (!arguments.sequence_flag.empty())
        fail(arguments.sequence_flag, " is for a chain's sequences, and ",
             model.is_chain() ? "named inputs, --shape, --carry and axes run a model"
                              : "this model is a graph that is no chain, so it runs",
             " through its ports, in their own shapes",
             missing != Missing::refused ? "; set those with --shape NAME=SIZES" : "");
}

} // namespace

PortInput read_port_input(const rnn::Model &model, const std::string &first_input,
                          const PortArguments &arguments, Missing missing, int64_t open_steps) {
    refuse_sequence_flag(model, arguments, missing);
    Ports ports = model.inputs();
    // A stream takes any number of steps, even if its file has a fixed one.
    for (rnn::Port &port : ports)
        if (port.step_axis && port.shape) (*port.shape)[*port.step_axis] = rnn::open_size;
    apply_shapes(ports, arguments.shapes);
    std::vector<std::string> given = arguments.inputs;
    given.insert(given.begin(), first_input);
    const std::vector<Given> sources = sources_of(ports, given);

    PortInput input;
    std::vector<std::optional<Feed>> read = read_files(model, sources, ports, input);
    share_size(ports, &rnn::Port::step_axis, "step", open_steps);
    share_size(ports, &rnn::Port::row_axis, "row", std::nullopt);

    std::mt19937 generator(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): the same input in every run
    for (size_t index = 0; index < ports.size(); ++index) {
        const rnn::Port &port = ports[index];
        const std::string &source = sources[index].text;
        if (std::optional<Feed> &feed = read[index]) {
            input.feeds.push_back(std::move(*feed));
            if (input.feeds.back().has_frames) add_frames(input, input.feeds.back());
        } else if (port.step_axis && !port.shape) {
            fail("the model does not say the shape of the input ", in_quotes(port.name),
                 "; add --shape ", shell_word(port.name + "=SIZES"), ", or give it a file");
        } else if (!source.empty()) {
            input.feeds.push_back(filled(port, source));
        } else if (port.carried_with) {
            if (!port.shape)
                fail("the model does not say the shape of the state ", in_quotes(port.name),
                     "; add --shape ", shell_word(port.name + "=SIZES"));
            input.feeds.push_back(filled(port, "0"));
        } else if (missing == Missing::zeros) {
            input.feeds.push_back(filled(port, "0"));
        } else if (missing == Missing::random && is_floating(port.type)) {
            std::ranges::generate(
                input.feeds.emplace_back(filled(port, "0")).array.as_span<float>(),
                [&] { return std::uniform_real_distribution(-1.0F, 1.0F)(generator); });
        } else {
            fail_as_missing(model, port, missing);
        }
        input.feeds.back().is_given = !source.empty();
        if (port.step_axis) input.steps = input.feeds.back().array.shape[*port.step_axis];
    }
    return input;
}

std::string advice_on_guesses(const PortInput &input) {
    std::vector<std::string> guesses;
    for (const Feed &feed : input.feeds)
        if (feed.is_guessed)
            guesses.push_back(in_quotes(feed.port.name) + " " + rnnc::shape_text(feed.array.shape));
    if (guesses.empty()) return "";
    return rnnc::concat("; sizes that the model leaves open were taken as 1, in ",
                        rnnc::join(guesses, " and "), ", and --shape NAME=SIZES sets them");
}
