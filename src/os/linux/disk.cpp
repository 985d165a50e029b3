#include "base/text.hpp"
#include "os/posix/differences.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace rnnc {
namespace {

constexpr const char *own_descriptors = "/proc/self/fd/";

} // namespace

int open_unnamed_file(const char *folder) {
    if (access(own_descriptors, X_OK) != 0) return -1;
    return open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
}

int reserve_disk(int file, int64_t byte_count) { return posix_fallocate(file, 0, byte_count); }

bool name_unnamed_file(int file, const char *path) {
    return linkat(AT_FDCWD, concat(own_descriptors, file).c_str(), AT_FDCWD, path,
                  AT_SYMLINK_FOLLOW) == 0;
}

bool sync_file(int file) { return fsync(file) == 0; }

bool sync_file_system(int file_in_it) { return syncfs(file_in_it) == 0; }

} // namespace rnnc
