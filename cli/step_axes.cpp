#include "step_axes.hpp"

#include "state_pairs.hpp"

#include <algorithm>

namespace {

using Outcome = Trial::Outcome;

// The axes of one input that may be time.
struct Candidate {
    std::string name;
    std::vector<std::optional<int32_t>> axes;
};

std::string after(std::string_view introduction, std::string_view message) {
    const size_t at = message.find(introduction);
    return std::string(at == std::string_view::npos ? message
                                                    : message.substr(at + introduction.size()));
}

std::string reason_of(const rnn::Error &error) {
    return after("cannot stream, since ", after("rnn_plan_create: ", error.what()));
}

// As along the features, whose number the weights fix. That says nothing about time.
bool fails_at_other_sizes(const Trial &trial) {
    return trial.reason.find("does not run with any number of steps") != std::string::npos;
}

bool is_for_frames(const rnn::Model &model) {
    return has_carried(model.inputs()) || !likely_states(model).empty();
}

// The one with the most axes comes first. A state has no steps.
std::vector<Candidate> candidates_of(const rnn::Model &model, bool are_open) {
    const std::vector<StatePair> states = likely_states(model);
    std::vector<Candidate> candidates;
    for (const rnn::Port &port : model.inputs()) {
        if (port.carried_with || !port.shape ||
            std::ranges::count(states, port.name, &StatePair::input) != 0)
            continue;
        Candidate candidate{port.name, {}};
        for (int32_t axis = 0; const int64_t size : *port.shape) {
            if (axis != port.row_axis && (are_open ? size == rnn::open_size : size > 1))
                candidate.axes.emplace_back(axis);
            ++axis;
        }
        if (!candidate.axes.empty()) candidates.push_back(std::move(candidate));
    }
    const auto most = std::ranges::max_element(
        candidates, {}, [](const Candidate &candidate) { return candidate.axes.size(); });
    if (most != candidates.end()) std::rotate(candidates.begin(), most, most + 1);
    return candidates;
}

// `number` has a digit for each input, which chooses among its axes. An axis cannot be taken back,
// so each trial loads the model anew.
Trial try_choice(const ModelArguments &arguments, const std::vector<Candidate> &candidates,
                 size_t number) {
    rnn::Model model = arguments.load();
    std::vector<std::string> flags;
    Trial trial;
    try {
        for (const auto &[name, axes] : candidates) {
            const std::optional<int32_t> axis = axes[number % axes.size()];
            number /= axes.size();
            if (!axis) continue;
            flags.push_back("--step-axis " + shell_word(rnnc::concat(name, "=", *axis)));
            model.set_step_axis(name, *axis);
        }
        trial = try_stream(model);
    } catch (const rnn::Error &error) {
        trial.reason = reason_of(error);
    }
    trial.flags = rnnc::join(flags, " ");
    return trial;
}

// For one axis of the first input, finds those of the others that go with it. An input with as many
// candidates most often has its steps in the same place, and one with fewer has only rows.
Trial try_axis(const ModelArguments &arguments, std::vector<Candidate> candidates, size_t place) {
    constexpr size_t most_choices = 8;
    const size_t count = candidates.front().axes.size();
    size_t choices = 1;
    for (Candidate &other : std::span(candidates).subspan(1)) {
        const size_t likeliest = other.axes.size() == count ? place : other.axes.size();
        other.axes.emplace_back();
        std::swap(other.axes.front(), other.axes[likeliest]);
        choices = std::min(choices * other.axes.size(), most_choices);
    }
    candidates.front().axes = {candidates.front().axes[place]};
    Trial first = try_choice(arguments, candidates, 0);
    for (size_t number = 1; number < choices && first.outcome == Outcome::refused; ++number)
        if (Trial other = try_choice(arguments, candidates, number);
            other.outcome == Outcome::streams)
            return other;
    return first;
}

std::vector<Trial> try_each(const ModelArguments &arguments,
                            const std::vector<Candidate> &candidates) {
    std::vector<Trial> trials;
    for (size_t place = 0; !candidates.empty() && place < candidates.front().axes.size(); ++place)
        trials.push_back(try_axis(arguments, candidates, place));
    return trials;
}

} // namespace

std::string timing_text(int64_t multiple, int64_t delay) {
    return rnnc::concat(multiple == 1 ? "in chunks of any size"
                                      : rnnc::concat("in multiples of ", multiple, " steps"),
                        ", with ",
                        delay == 0 ? "no delay" : "a delay of " + rnnc::counted(delay, "step"));
}

std::string Trial::describe() const {
    switch (outcome) {
    case Outcome::refused: return "no, since " + reason;
    case Outcome::undecided: return "that depends on the inputs, since " + reason;
    case Outcome::independent:
        if (!flags.empty()) return "nothing passes along this axis, so it may count rows";
        break;
    case Outcome::streams: break;
    }
    return "yes, " + timing_text(multiple, delay);
}

std::string Trial::advice() const {
    if (delay == 0) return flags;
    return rnnc::concat(flags, flags.empty() ? "" : " ", "--max-delay ", delay);
}

Trial try_stream(const rnn::Model &model) {
    std::optional<rnn::Plan> plan;
    try {
        plan.emplace(rnn::Engine(), model, rnn::Options{.threads = 1, .max_delay = any_delay});
        // Only its description tells what a stream keeps.
        const bool keeps_nothing = plan->describe().find("which keeps 0 ") != std::string::npos;
        const int64_t multiple = plan->step_multiple();
        return {.outcome = keeps_nothing && multiple == 1 ? Outcome::independent : Outcome::streams,
                .multiple = multiple,
                .delay = plan->delay()};
    } catch (const rnn::Error &error) {
        if (!plan) return {.reason = reason_of(error)};
        return {.outcome = Outcome::undecided, .reason = after("that, since ", error.what())};
    }
}

std::vector<Trial> try_step_axes(const ModelArguments &arguments, const rnn::Model &model) {
    const std::vector<Candidate> open = candidates_of(model, true);
    std::vector<Trial> trials = try_each(arguments, open);
    const bool starts_open = !open.empty() && open.front().axes.front() == 0;
    // With its rows taken for steps, a model has one true step, too few for a window.
    if (starts_open && trials.size() > 1 && trials.front().outcome == Outcome::undecided &&
        fails_at_other_sizes(trials.front()))
        trials.erase(trials.begin());
    // Many files fix the number of steps to that of an example, and leave at most the rows open.
    const bool may_fix_steps = open.empty() || (starts_open && open.front().axes.size() == 1);
    if (may_fix_steps && !is_for_frames(model) &&
        std::ranges::count(trials, Outcome::streams, &Trial::outcome) == 0)
        for (Trial &trial : try_each(arguments, candidates_of(model, false)))
            if (!fails_at_other_sizes(trial)) trials.push_back(std::move(trial));
    std::ranges::sort(trials, [](const Trial &left, const Trial &right) {
        return std::tie(right.outcome, left.flags) < std::tie(left.outcome, right.flags);
    });
    return trials;
}

std::string why_chain_cannot_stream(const rnn::Model &model) {
    for (int32_t index = 0; index < model.layer_count(); ++index)
        if (const rnn::Layer layer = model.layer(index);
            layer.direction && layer.direction != rnn::Direction::forward)
            return rnnc::concat("layer ", index, " has a reverse direction");
    return "";
}

void require_chunks(const ModelArguments &arguments, const rnn::Model &model, bool through_ports) {
    if (has_step_axis(model.inputs())) return;
    constexpr std::string_view refusal = "--chunk needs a model that streams, and ";
    if (const std::string reason = why_chain_cannot_stream(model); !reason.empty())
        fail(refusal, "this one's ", reason);
    if (!through_ports) return;
    if (model.is_chain() && model.node_count() == 0)
        fail(
            "--chunk takes this chain's sequences, and not its ports; leave out NAME= and --shape");
    std::vector<std::string> choices;
    const std::vector<Trial> trials = try_step_axes(arguments, model);
    for (const Trial &trial : trials)
        if (trial.outcome == std::max(trials.front().outcome, Outcome::undecided))
            choices.push_back("`" + trial.advice() + "`");
    if (is_for_frames(model) && (choices.empty() || trials.front().outcome != Outcome::streams))
        fail("--chunk needs a step axis, but this model has its states as ports; with --carry it "
             "takes a stack of frames, one in each call, and needs no --chunk");
    if (choices.empty())
        fail(refusal, "no step axis is given, nor was one found; rnn info says what prevents it");
    fail("--chunk needs to know which axis is time; add ", rnnc::join(choices, " or "));
}
