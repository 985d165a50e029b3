#include "os/new_file.hpp"

#include "base/error.hpp"
#include "os/posix/differences.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <memory>
#include <random>

namespace rnnc {
namespace {

constexpr std::string_view temporary_prefix = ".rnn-save-";

std::string temporary_name() { return concat(temporary_prefix, std::random_device()()); }

bool is_temporary_name(std::string_view name) {
    return name.starts_with(temporary_prefix) &&
           parse_number<uint32_t>(name.substr(temporary_prefix.size()));
}

// The last link may lead to a file that does not exist yet.
std::filesystem::path behind_links(std::filesystem::path path) {
    for (std::error_code not_a_link;;) {
        const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
        if (not_a_link) return path;
        path = path.parent_path() / next;
    }
}

// A folder that cannot be read cannot be opened to sync it, and some file systems sync no folders.
bool sync_folder(const std::filesystem::path &folder, int file_in_it) {
    const Descriptor opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (opened.number < 0) return sync_file_system(file_in_it);
    return fsync(opened.number) == 0 || errno == EINVAL;
}

} // namespace

NewFile::NewFile(std::string path) : path_(std::move(path)) {
    struct stat old {};
    const bool exists = stat(path_.c_str(), &old) == 0;
    if (!exists && (errno != ENOENT || path_.empty())) fail_with_errno("write", path_);
    if (exists) check_regular(old, "write", path_);
    target_ = behind_links(path_);
    folder_ = target_.has_parent_path() ? target_.parent_path() : ".";
    remove_abandoned_files(folder_);
    if (!open_unnamed()) open_named();
    if (exists) fchmod(file_.number, old.st_mode & ACCESSPERMS); // some file systems have no modes
}

NewFile::~NewFile() {
    if (!temporary_.empty()) unlink(temporary_.c_str());
}

bool NewFile::open_unnamed() {
    file_.reset(open_unnamed_file(folder_.c_str()));
    if (file_.number < 0) return false;
    flock(file_.number, LOCK_EX);
    return true;
}

void NewFile::open_named() {
    // Before it is locked, another process may take it for abandoned and remove it.
    do {
        temporary_ = folder_ / temporary_name();
        file_.reset(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
        if (file_.number < 0) fail_with_errno("write", path_);
        uninterrupted([&] { return flock(file_.number, LOCK_EX); });
    } while (access(temporary_.c_str(), F_OK) != 0 && errno == ENOENT);
}

void NewFile::reserve(int64_t byte_count) {
    errno = reserve_disk(file_.number, byte_count);
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) fail_with_errno("write", path_);
}

void NewFile::write(std::span<const std::byte> bytes) { file_.write(bytes, path_); }

void NewFile::commit() {
    if (!sync_file(file_.number)) fail_with_errno("write", path_);
    if (temporary_.empty()) {
        std::filesystem::path name = folder_ / temporary_name();
        if (!name_unnamed_file(file_.number, name.c_str())) fail_with_errno("write", path_);
        temporary_ = std::move(name);
    }
    if (rename(temporary_.c_str(), target_.c_str()) != 0) fail_with_errno("write", path_);
    temporary_.clear();
    if (!sync_folder(folder_, file_.number)) fail_with_errno("sync the folder of the new", path_);
}

void remove_abandoned_files(const std::filesystem::path &folder) {
    const std::unique_ptr<DIR, int (*)(DIR *)> listing(opendir(folder.c_str()), closedir);
    if (!listing) return;
    const int descriptor = dirfd(listing.get());
    if (descriptor < 0) return;
    while (const dirent *entry = readdir(listing.get())) {
        if (!is_temporary_name(entry->d_name)) continue;
        const Descriptor file(
            openat(descriptor, entry->d_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
        if (file.number >= 0 && flock(file.number, LOCK_SH | LOCK_NB) == 0)
            unlinkat(descriptor, entry->d_name, 0);
    }
}

} // namespace rnnc
