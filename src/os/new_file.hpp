// Writes a file whole or not at all, whether the disk fills, the process dies or the power fails.
//
// The bytes go to a file without a name in the same folder, which the kernel removes if the process
// dies. It is synced, named .rnn-save-NUMBER and renamed over the old file, and then the folder is
// synced. Where the file system has no unnamed files it bears that name from the start. Its writer
// holds a lock on it, so such a file that nobody has locked was abandoned, and can be removed.
#pragma once

#include "os/descriptor.hpp"

#include <cstdint>
#include <filesystem>
#include <span>

namespace rnnc {

class NewFile {
public:
    // Also removes the abandoned files of that folder.
    explicit NewFile(std::string path);
    // Without a commit, it leaves nothing behind.
    ~NewFile();

    // Keeps this much of the disk from other files.
    void reserve(int64_t byte_count);
    void write(std::span<const std::byte> bytes);
    // Puts it in the place of `path`. The old file's permissions stay, and so does a link to it.
    void commit();

private:
    bool open_unnamed();
    void open_named();

    std::string path_;
    std::filesystem::path target_;
    std::filesystem::path folder_;
    std::filesystem::path temporary_; // empty while the file has no such name
    Descriptor file_;
};

void remove_abandoned_files(const std::filesystem::path &folder);

} // namespace rnnc
