// Writes frames as they come, in the format that the path's ending names. Their number is known
// beforehand, so nothing is written twice, and the output may be a pipe.
#pragma once

#include "output.hpp"

#include <span>

bool is_wav(std::string_view start_of_file);

class SoundOutput {
public:
    // `sample_rate` may be 0, unless it is WAV.
    SoundOutput(const std::string &path, int64_t frames, int64_t channels, int64_t sample_rate);

    // Whole frames.
    void write(std::span<const float> samples);
    void finish() { output_.finish(); }

private:
    int64_t channels_;
    bool is_text_;
    Output output_;
};
