#include "output.hpp"

#include "files.hpp"

#include <fcntl.h>

Output::Output(std::string path) : path_(std::move(path)) {
    if (path_ == standard || is_same_file(standard, path_)) {
        path_ = "standard output";
        stream_.reset(dup(STDOUT_FILENO));
    } else if (is_stream(path_)) {
        stream_.reset(open(path_.c_str(), O_WRONLY | O_TRUNC));
    } else if (access(path_.c_str(), W_OK) == 0 || errno == ENOENT) {
        file_.emplace(path_);
    }
    if (!file_ && stream_.number < 0) rnnc::fail_with_errno("write", path_);
}

void Output::write(std::string_view bytes) {
    constexpr size_t most_pending = 1 << 16;
    pending_ += bytes;
    if (pending_.size() >= most_pending) flush();
}

void Output::flush() {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(pending_));
    if (file_)
        file_->write(bytes);
    else
        stream_.write(bytes, path_);
    pending_.clear();
}

void Output::finish() {
    flush();
    if (file_) file_->commit();
}
