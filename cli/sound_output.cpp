#include "sound_output.hpp"

#include "files.hpp"
#include "npy.hpp"

namespace {

// The samples are floats, so that none is rounded, or clipped where the model passes full scale.
std::string wav_header(int64_t frames, int64_t channels, int64_t sample_rate) {
    constexpr int64_t float_coding = 3;
    constexpr int64_t other_bytes = 50; // within the RIFF chunk
    constexpr int64_t most_channels = 1024;
    const int64_t frame_bytes = channels * int64_t{sizeof(float)};
    if (sample_rate == 0)
        fail("neither the input nor the model has a sample rate for the WAV file; give the model "
             "one "
             "with `rnn convert --metadata sample_rate=48000`");
    if (channels > most_channels ||
        std::max(frames, sample_rate) > (UINT32_MAX - other_bytes) / frame_bytes)
        fail("the output is past WAV's limits of 4 GiB and ", most_channels,
             " channels; write .npy");
    const auto number = [](int64_t value, size_t byte_count) {
        return std::string(reinterpret_cast<const char *>(&value), byte_count);
    };
    return rnnc::concat("RIFF", number(other_bytes + frames * frame_bytes, 4), "WAVE", "fmt ",
                        number(18, 4), number(float_coding, 2), number(channels, 2),
                        number(sample_rate, 4), number(sample_rate * frame_bytes, 4),
                        number(frame_bytes, 2), number(32, 2), number(0, 2), "fact", number(4, 4),
                        number(frames, 4), "data", number(frames * frame_bytes, 4));
}

} // namespace

bool is_wav(std::string_view start) {
    return start.size() >= 12 && start.substr(8, 4) == "WAVE" &&
           (start.starts_with("RIFF") || start.starts_with("RIFX") || start.starts_with("RF64"));
}

SoundOutput::SoundOutput(const std::string &path, int64_t frames, int64_t channels,
                         int64_t sample_rate)
    : channels_(channels), is_text_(!has_ending(path, ".wav") && !has_ending(path, ".npy")),
      output_(path) {
    if (has_ending(path, ".npz")) fail("samples are written as .wav, .npy or CSV, and not as .npz");
    if (has_ending(path, ".wav")) output_.write(wav_header(frames, channels, sample_rate));
    if (has_ending(path, ".npy")) output_.write(npy_header("<f4", std::array{frames, channels}));
}

void SoundOutput::write(std::span<const float> samples) {
    if (!is_text_)
        return output_.write(
            {reinterpret_cast<const char *>(samples.data()), samples.size_bytes()});
    for (; !samples.empty(); samples = samples.subspan(channels_))
        output_.write(rnnc::join(samples.first(channels_), ",") + '\n');
}
