#include "readers/readers.hpp"

#include <sndfile.h>

#include <algorithm>
#include <cstdio>

namespace {

using rnnc::fail;

struct OpenSound {
    explicit OpenSound(rnnc::Source source) : file(std::move(source)) {}
    OpenSound(const OpenSound &) = delete;
    ~OpenSound() { sf_close(sound); }

    rnnc::Source file;
    int64_t position = 0;
    SNDFILE *sound = nullptr;
};

OpenSound &own(void *data) { return *static_cast<OpenSound *>(data); }

sf_count_t seek(sf_count_t offset, int whence, void *data) {
    OpenSound &open = own(data);
    const int64_t base = whence == SEEK_SET   ? 0
                         : whence == SEEK_CUR ? open.position
                                              : open.file.size;
    return open.position = std::clamp<int64_t>(offset, -base, open.file.size - base) + base;
}

// A failure shows as a short read, since no exception may pass through libsndfile.
sf_count_t read_bytes(void *into, sf_count_t count, void *data) try {
    OpenSound &open = own(data);
    count = std::clamp<int64_t>(count, 0, open.file.size - open.position);
    open.file.read(open.position, {static_cast<char *>(into), static_cast<size_t>(count)});
    open.position += count;
    return count;
} catch (const std::exception &) {
    return 0;
}

// libsndfile takes what there is. A writer to a pipe cannot know the size, and gives one near a
// limit.
void check_is_whole(const OpenSound &open) {
    constexpr int64_t least_unknown_size = 0x7ff00000;
    SF_CHUNK_INFO data{"data", 4, 0, nullptr};
    const SF_CHUNK_ITERATOR *chunk = sf_get_chunk_iterator(open.sound, &data);
    if (chunk == nullptr || sf_get_chunk_size(chunk, &data) != 0) return;
    const int64_t missing = open.position + data.datalen - open.file.size;
    if (missing > 0 && data.datalen < least_unknown_size)
        fail(RNN_BAD_FILE, "the WAV file is cut off: ", rnnc::counted(missing, "byte"),
             " of its samples are missing; copy it again");
}

} // namespace

Sound open_wav(rnnc::Source file) {
    const auto open = std::make_shared<OpenSound>(std::move(file));
    SF_VIRTUAL_IO access{[](void *data) -> sf_count_t { return own(data).file.size; }, seek,
                         read_bytes, nullptr,
                         [](void *data) -> sf_count_t { return own(data).position; }};
    SF_INFO facts{};
    open->sound = sf_open_virtual(&access, SFM_READ, &facts, open.get());
    if (open->sound == nullptr)
        fail(RNN_BAD_FILE, "the WAV file cannot be read: ", sf_strerror(nullptr));
    check_is_whole(*open);
    return {facts.frames, facts.channels, facts.samplerate, [open](std::span<float> into) {
                if (sf_read_float(open->sound, into.data(), std::ssize(into)) != std::ssize(into))
                    fail(RNN_BAD_FILE, "the WAV file's samples end early, or cannot be read");
            }};
}
