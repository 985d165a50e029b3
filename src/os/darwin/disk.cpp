#include "os/posix/differences.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

namespace rnnc {

// macOS has no unnamed files, so a new file has a temporary name from the start.
int open_unnamed_file(const char * /*folder*/) { return -1; }

bool name_unnamed_file(int /*file*/, const char * /*path*/) {
    errno = ENOTSUP;
    return false;
}

int reserve_disk(int file, int64_t byte_count) {
    fstore_t room{};
    room.fst_flags = F_ALLOCATEALL;
    room.fst_posmode = F_PEOFPOSMODE;
    room.fst_length = byte_count;
    return fcntl(file, F_PREALLOCATE, &room) == -1 ? errno : 0;
}

// Here fsync leaves the bytes in the drive's cache, but some file systems offer nothing more.
bool sync_file(int file) { return fcntl(file, F_FULLFSYNC) != -1 || fsync(file) == 0; }

bool sync_file_system(int file_in_it) { return fsync_volume_np(file_in_it, SYNC_VOLUME_WAIT) == 0; }

} // namespace rnnc
