// `rnn run` for a model of samples: sound goes through it a block at a time, with the knobs beside
// each sample. Each channel is a stream of its own.
#include "base/sizes.hpp"
#include "files.hpp"
#include "npy.hpp"
#include "port_arguments.hpp"
#include "readers/readers.hpp"
#include "sound_output.hpp"

#include <cmath>

namespace {

constexpr int64_t usual_block = 4096;

// Sound, or an array that may already have its knobs beside it.
struct Samples : Sound {
    int64_t columns = 1; // of each channel
};

Samples from_array(const std::shared_ptr<const std::string> &bytes) {
    const NpyView array(*bytes);
    if (array.shape.empty() || array.shape.size() > 2)
        fail("its shape is ", rnnc::shape_text(array.shape),
             "; expected [samples] or [samples, 1 + knobs]");
    const auto read = [bytes, array, next = int64_t{0}](std::span<float> into) mutable {
        for (float &value : into) value = static_cast<float>(array[next++]);
    };
    return {{array.shape[0], 1, 0, read}, array.shape.size() == 2 ? array.shape[1] : 1};
}

Samples open_samples(const std::string &path) {
    if (is_wav(start_of_file(path))) return {open_wav(rnnc::file_source(path.c_str()))};
    const auto bytes = std::make_shared<const std::string>(read_file(path));
    if (is_npy(*bytes)) return from_array(bytes);
    if (!is_wav(*bytes)) fail("it is neither WAV nor .npy, as samples must be");
    // From a pipe, in which libsndfile could not look back.
    return {open_wav({std::ssize(*bytes), [bytes](int64_t offset, std::span<char> into) {
                          bytes->copy(into.data(), into.size(), offset);
                      }})};
}

// 0 if neither the input nor the model says it.
int64_t sample_rate_of(const rnn::Model &model, const Samples &samples, const std::string &path) {
    const std::optional<std::string> text = model.metadata("sample_rate");
    if (!text) return samples.sample_rate;
    const double rate = rnnc::parse_number<double>(*text).value_or(0);
    if (std::isnan(rate) || rate < 1 || rate > INT32_MAX)
        fail("the model's sample_rate is ", in_quotes(*text), "; expected a number of hertz");
    if (samples.sample_rate != 0 && samples.sample_rate != std::llround(rate))
        fail(path, " has a sample rate of ", samples.sample_rate, " Hz, but the model is for ",
             *text, " Hz, and would sound wrong; resample it, as with `sox ", shell_word(path),
             " -r ", *text, " resampled.wav`");
    return std::llround(rate);
}

void check_takes_samples(const rnn::Model &model, const RunArguments &run) {
    if (!run.ports.sequence_flag.empty() || run.argmax || !run.ports.inputs.empty() ||
        !run.ports.shapes.empty() || run.outputs.size() > 1)
        fail("samples take one input and one output, and no flags for sequences or ports",
             run.ports.sequence_flag.empty() ? "" : ", such as " + run.ports.sequence_flag);
    if (run.input.empty()) fail("name an input file");
    if (!model.is_chain() && !has_step_axis(model.inputs()))
        fail("WAV and --knob are for a model that streams samples; name this one's axis of time "
             "with --step-axis, for which `rnn info` has advice");
    if (model.is_chain() && (!model.is_forward_only() || model.vocabulary_size() ||
                             rnn::has_any(model.call_flags(), one_step_flags)))
        fail("WAV and --knob are for a model that gives an output for each sample as it comes; "
             "this one ",
             model.vocabulary_size()   ? "takes token ids"
             : model.is_forward_only() ? "gives only its last step"
                                       : "has a reverse direction");
}

void check_widths(const rnn::Plan &plan, const Samples &samples, int64_t knob_count) {
    if (plan.output_steps() != plan.step_multiple())
        fail("the model gives ", rnnc::counted(plan.output_steps(), "step"), " for ",
             plan.step_multiple(), ", and not one for each sample");
    if (samples.columns + knob_count == plan.input_size()) return;
    if (samples.columns != 1)
        fail("the input has ", rnnc::counted(samples.columns, "column"), " and ",
             rnnc::counted(knob_count, "knob"), ", but the model takes ", plan.input_size(),
             " numbers a step");
    if (plan.input_size() == 1) fail("the model has no knobs; leave out --knob");
    fail("beside each sample the model takes ", rnnc::counted(plan.input_size() - 1, "knob"),
         ", and ", knob_count, knob_count == 1 ? " is" : " are",
         " given; pass `--knob VALUE` for each, in their order");
}

void stream(const rnn::Plan &plan, const Samples &samples, const RunArguments &run,
            SoundOutput &output) {
    const int64_t multiple = plan.step_multiple();
    if (run.chunk % multiple != 0)
        fail("--chunk is ", run.chunk, ", but the model's strides need a multiple of ", multiple,
             " steps");
    const int64_t block = rnnc::round_up(
        std::min(run.chunk != 0 ? run.chunk : usual_block, samples.frames), multiple);
    const int64_t width = plan.input_size();
    const int64_t output_width = plan.output_size();
    std::vector<rnn::Session> sessions;
    while (std::ssize(sessions) < samples.channels) sessions.emplace_back(plan);
    std::vector<float> frames(block * samples.channels * samples.columns);
    std::vector<float> steps(block * width);
    std::vector<float> results(block * output_width);
    std::vector<float> output_frames(results.size() * samples.channels);
    for (int64_t step = 0; step < block; ++step)
        std::ranges::copy(run.knobs, &steps[step * width] + samples.columns);

    // Silence fills up the last stride, and then the late outputs are flushed.
    const int64_t padded = rnnc::round_up(samples.frames, multiple);
    const int64_t end = padded == 0 ? 0 : padded + rnnc::round_up(plan.delay(), multiple);
    for (int64_t first = 0, count = 0; first < end; first += count) {
        count = std::min(block, (first < padded ? padded : end) - first);
        std::ranges::fill(frames, 0);
        const int64_t real = std::clamp<int64_t>(samples.frames - first, 0, count);
        blame(run.input, [&] {
            samples.read(std::span(frames).first(real * samples.channels * samples.columns));
        });
        for (int64_t channel = 0; channel < samples.channels; ++channel) {
            const auto place = [&](int64_t step) { return step * samples.channels + channel; };
            for (int64_t step = 0; step < count; ++step)
                std::copy_n(&frames[place(step) * samples.columns], samples.columns,
                            &steps[step * width]);
            sessions[channel].execute(
                count, 1, std::span(steps).first(count * width),
                std::span(results).first(count * output_width),
                rnn::CallFlags::continue_ |
                    (first < padded ? rnn::CallFlags::none : rnn::CallFlags::flush));
            for (int64_t step = 0; step < count; ++step)
                std::copy_n(&results[step * output_width], output_width,
                            &output_frames[place(step) * output_width]);
        }
        const int64_t from = std::clamp<int64_t>(plan.delay() - first, 0, count);
        const int64_t to = std::clamp<int64_t>(plan.delay() + samples.frames - first, from, count);
        const int64_t each = samples.channels * output_width;
        output.write(std::span(output_frames).subspan(from * each, (to - from) * each));
    }
}

} // namespace

bool is_for_samples(const RunArguments &run) {
    return !run.knobs.empty() || is_wav(start_of_file(run.input)) ||
           std::ranges::any_of(run.outputs,
                               [](const std::string &path) { return has_ending(path, ".wav"); });
}

void run_audio(const rnn::Model &model, const PlanArguments &plan_arguments,
               const RunArguments &run) {
    check_takes_samples(model, run);
    const std::string path = checked_output(model, run);
    const Samples samples = blame(run.input, [&] { return open_samples(run.input); });
    const int64_t rate = sample_rate_of(model, samples, run.input);
    const rnn::Plan plan = plan_arguments.compile(model);
    check_widths(plan, samples, std::ssize(run.knobs));
    SoundOutput output(path, samples.frames, samples.channels * plan.output_size(), rate);
    stream(plan, samples, run, output);
    output.finish();
}
