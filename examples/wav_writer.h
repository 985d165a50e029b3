/* Writes a WAV file whole or not at all. The sound goes to a draft beside the file, which takes the
 * file's name only once it is complete, and is removed if the program ends before that. */
#pragma once

#include "wav_reader.h"

#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WAV_HEADER_BYTES = 44 };

typedef struct {
    Wav format; /* its file is the draft */
    const char *path;
    uint32_t sound_bytes;
} NewWav;

static char wav_draft[PATH_MAX + 32];

static inline void remove_draft(void) { unlink(wav_draft); }

static inline void remove_draft_and_die(int signal_number) {
    remove_draft();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static inline void check_written(const NewWav *wav, bool is_written) {
    if (!is_written) stop("cannot write %s: %s", wav->path, strerror(errno));
}

static inline void write_number(NewWav *wav, uint32_t number, uint32_t byte_count) {
    for (; byte_count > 0; byte_count--, number >>= 8)
        check_written(wav, fputc((int)(number & 255), wav->format.file) != EOF);
}

static inline void write_header(NewWav *wav) {
    const Wav *format = &wav->format;
    const uint32_t block = format->channels * format->sample_bytes;
    check_written(wav, fputs("RIFF", format->file) >= 0);
    write_number(wav, WAV_HEADER_BYTES - 8 + wav->sound_bytes, 4);
    check_written(wav, fputs("WAVEfmt ", format->file) >= 0);
    write_number(wav, 16, 4);
    write_number(wav, format->sample_bytes == 2 ? WAV_PCM : WAV_FLOAT, 2);
    write_number(wav, format->channels, 2);
    write_number(wav, format->rate, 4);
    write_number(wav, format->rate * block, 4);
    write_number(wav, block, 2);
    write_number(wav, format->sample_bytes * 8, 2);
    check_written(wav, fputs("data", format->file) >= 0);
    write_number(wav, wav->sound_bytes, 4);
}

/* A slip on the command line must cost neither the recording nor a model. */
static inline void check_replaceable(const char *path, const struct stat *old, const Wav *source) {
    struct stat input;
    if (fstat(fileno(source->file), &input) == 0 && input.st_dev == old->st_dev &&
        input.st_ino == old->st_ino)
        stop("the output would replace the input; name another file");
    if (!S_ISREG(old->st_mode)) stop("%s is a link, a folder or a device; name a plain file", path);
    if (old->st_size == 0) return;
    char start[12] = {0};
    FILE *file = fopen(path, "rb+");
    if (file == NULL) stop("cannot write %s: %s", path, strerror(errno));
    const bool is_wav =
        fread(start, sizeof start, 1, file) == 1 && memcmp(start + 8, "WAVE", 4) == 0;
    fclose(file);
    if (!is_wav) stop("the output would replace %s, which is no WAV file; name another", path);
}

/* It has the rate, the channels and the type of samples of `source`. */
static inline NewWav create_wav(const char *path, const Wav *source) {
    struct stat old;
    const bool exists = lstat(path, &old) == 0;
    if (exists) check_replaceable(path, &old, source);
    NewWav wav = {*source, path, 0};
    snprintf(wav_draft, sizeof wav_draft, "%s.%ld.part", path, (long)getpid());
    wav.format.file = fopen(wav_draft, "wbx");
    check_written(&wav, wav.format.file != NULL);
    atexit(remove_draft);
    signal(SIGINT, remove_draft_and_die);
    signal(SIGTERM, remove_draft_and_die);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file sizes then fails a write, as a full disk does */
    if (exists) check_written(&wav, fchmod(fileno(wav.format.file), old.st_mode & 0777) == 0);
    write_header(&wav);
    return wav;
}

/* The next channel's sample. Integers are clipped to their range. */
static inline void write_sample(NewWav *wav, float sample) {
    if (wav->sound_bytes > UINT32_MAX - WAV_HEADER_BYTES)
        stop("the sound is longer than the 4 GiB that a WAV file holds");
    uint32_t bits = 0;
    memcpy(&bits, &sample, sizeof bits);
    if (wav->format.sample_bytes == 2) {
        const float code = sample * 32768 + (sample < 0 ? -0.5F : 0.5F);
        bits = (uint32_t)(code < INT16_MIN ? INT16_MIN : code > INT16_MAX ? INT16_MAX : (int)code);
    }
    write_number(wav, bits, wav->format.sample_bytes);
    wav->sound_bytes += wav->format.sample_bytes;
}

static inline void finish_wav(NewWav *wav) {
    FILE *file = wav->format.file;
    check_written(wav, fseek(file, 0, SEEK_SET) == 0);
    write_header(wav);
    check_written(wav, fflush(file) == 0 && fsync(fileno(file)) == 0 && fclose(file) == 0 &&
                           rename(wav_draft, wav->path) == 0);
}
