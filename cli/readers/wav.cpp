#include "readers/readers.hpp"

#include <sndfile.h>

#include <algorithm>
#include <cctype>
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

// libsndfile takes what there is, and says nothing if that differs from what the header promises.
void check_is_whole(const rnnc::Source &file) {
    // A writer to a pipe cannot know the size, and gives one near a limit.
    constexpr int64_t least_unknown_size = 0x7ff00000;
    const bool is_big_endian = file.text(0, 4) == "RIFX";
    const auto number_at = [&](int64_t offset, int64_t byte_count) {
        std::string bytes =
            file.text(offset, std::clamp<int64_t>(file.size - offset, 0, byte_count));
        if (is_big_endian) std::ranges::reverse(bytes);
        int64_t number = 0;
        bytes.copy(reinterpret_cast<char *>(&number), sizeof number);
        return number;
    };
    std::optional<int64_t> long_size; // of RF64
    for (int64_t start = 20; start <= file.size;) {
        const std::string name = file.text(start - 8, 4);
        const int64_t size = number_at(start - 4, 4);
        if (name == "ds64") long_size = number_at(std::min(start + 8, file.size), 8);
        if (name != "data") {
            start += size + size % 2 + 8;
            continue;
        }
        const int64_t present = file.size - start;
        if (long_size.value_or(size) > present && (long_size || size < least_unknown_size))
            fail(RNN_BAD_FILE, "the WAV file is cut off: ",
                 rnnc::counted(long_size.value_or(size) - present, "byte"),
                 " of its samples are missing; copy it again");
        const bool chunk_follows =
            present >= 8 && number_at(start + 4, 4) <= present - 8 &&
            std::isalpha(static_cast<unsigned char>(file.text(start, 1)[0])) != 0;
        if (long_size.value_or(size) == 0 && present != 0 && !chunk_follows)
            fail(RNN_BAD_FILE, "the WAV file's header says that it has no samples, but ",
                 rnnc::counted(present, "byte"),
                 " follow, as when a recording is interrupted; `sox --ignore-length` mends that");
        return;
    }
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
    check_is_whole(open->file);
    return {facts.frames, facts.channels, facts.samplerate, [open](std::span<float> into) {
                if (sf_read_float(open->sound, into.data(), std::ssize(into)) != std::ssize(into))
                    fail(RNN_BAD_FILE, "the WAV file's samples end early, or cannot be read");
            }};
}
