/* Reads a WAV file of 16-bit integers or 32-bit floats, once from start to end, so it may be a
 * pipe. A file that it cannot read ends the program. */
#pragma once

#include "support.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

enum { WAV_PCM = 1, WAV_FLOAT = 3, WAV_EXTENSIBLE = 0xfffe };

static const char wav_advice[] = "convert it, as with `ffmpeg -i IN -ar 16000 OUT.wav`";

typedef struct {
    FILE *file;
    uint32_t rate;
    uint32_t channels;
    uint32_t sample_bytes; /* 2 for integers, 4 for floats */
    int64_t bytes_left;    /* -1 if the sound goes on to the end of the file */
} Wav;

static inline uint32_t little_endian(const unsigned char *bytes, uint32_t count) {
    uint32_t number = 0;
    while (count-- > 0) number = number << 8 | bytes[count];
    return number;
}

static inline bool read_bytes(Wav *wav, unsigned char *bytes, size_t count) {
    if (fread(bytes, 1, count, wav->file) == count) return true;
    if (ferror(wav->file)) stop("cannot read the WAV file: %s", strerror(errno));
    return false;
}

static inline void take_format(Wav *wav, const unsigned char *format) {
    uint32_t coding = little_endian(format, 2);
    if (coding == WAV_EXTENSIBLE) coding = little_endian(format + 24, 2);
    const uint32_t bits = little_endian(format + 14, 2);
    wav->channels = little_endian(format + 2, 2);
    wav->rate = little_endian(format + 4, 4);
    wav->sample_bytes = bits / 8;
    if (coding != WAV_PCM && coding != WAV_FLOAT)
        stop("the WAV file is compressed, in format %u; %s", coding, wav_advice);
    if (bits != (coding == WAV_PCM ? 16 : 32))
        stop("the WAV file has %u-bit %s; expected 16-bit integers or 32-bit floats, so %s", bits,
             coding == WAV_PCM ? "integers" : "floats", wav_advice);
    if (wav->channels == 0 || little_endian(format + 12, 2) != wav->channels * wav->sample_bytes)
        stop("the WAV file is damaged: its channels do not fit its block size");
}

static inline Wav open_wav(const char *path) {
    Wav wav = {fopen(path, "rb"), 0, 0, 0, 0};
    if (wav.file == NULL) stop("cannot open the WAV file: %s", strerror(errno));
    unsigned char header[12];
    if (!read_bytes(&wav, header, 12) || memcmp(header, "RIFF", 4) != 0 ||
        memcmp(header + 8, "WAVE", 4) != 0)
        stop("the second file is no WAV file: it does not start with RIFF and WAVE");
    while (read_bytes(&wav, header, 8)) {
        const uint32_t size = little_endian(header + 4, 4);
        if (memcmp(header, "data", 4) == 0) {
            if (wav.channels == 0) stop("the WAV file is damaged: no format precedes its sound");
            /* A program that writes to a pipe cannot know the size, and gives a huge one. */
            wav.bytes_left = size >= 0x7ffff000 ? -1 : (int64_t)size;
            return wav;
        }
        /* Only a chunk's start is of use. One of an odd size is followed by a byte of padding. */
        unsigned char start[26] = {0};
        for (uint64_t at = 0; at < (uint64_t)size + size % 2; at++) {
            unsigned char byte = 0;
            if (!read_bytes(&wav, &byte, 1)) stop("the WAV file is cut off before its sound");
            if (at < sizeof start) start[at] = byte;
        }
        if (memcmp(header, "fmt ", 4) == 0) take_format(&wav, start);
    }
    stop("the WAV file is cut off before its sound");
}

/* The next channel's sample, from -1 to 1. Returns false at the end of the sound. */
static inline bool read_sample(Wav *wav, float *sample) {
    unsigned char bytes[4];
    if (wav->bytes_left >= 0 && wav->bytes_left < wav->sample_bytes) return false;
    if (!read_bytes(wav, bytes, wav->sample_bytes)) {
        if (wav->bytes_left < 0) return false;
        stop("the WAV file is cut off within its sound");
    }
    if (wav->bytes_left > 0) wav->bytes_left -= wav->sample_bytes;
    const uint32_t bits = little_endian(bytes, wav->sample_bytes);
    *sample = (float)(int16_t)bits / 32768;
    if (wav->sample_bytes == 4) memcpy(sample, &bits, sizeof *sample);
    if (!isfinite(*sample)) stop("the WAV file holds a NaN or an infinity");
    return true;
}
