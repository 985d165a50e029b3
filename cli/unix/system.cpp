#include "system.hpp"

#include "files.hpp"

#include <fcntl.h>
#include <sys/file.h>

bool is_same_file(const std::string &source, const std::string &output) {
    struct stat read {};
    struct stat written {};
    return (source == "-" ? fstat(STDIN_FILENO, &read) : stat(source.c_str(), &read)) == 0 &&
           stat(output.c_str(), &written) == 0 && read.st_dev == written.st_dev &&
           read.st_ino == written.st_ino;
}

// A name such as /dev/fd/3 stands for a file that the caller holds open, and would not see
// replaced.
bool is_stream(const std::string &path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 &&
           (!S_ISREG(status.st_mode) || path == "/dev/stderr" || path.starts_with("/dev/fd/") ||
            path.starts_with("/proc/"));
}

bool lock_folder(const std::filesystem::path &folder, rnnc::Descriptor &lock) {
    lock.reset(open(folder.c_str(), O_RDONLY | O_DIRECTORY));
    if (lock.number < 0) fail("cannot open ", folder.string(), ": ", last_system_error());
    return flock(lock.number, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void remove_locked_folder_if_empty(const std::filesystem::path &folder,
                                   rnnc::Descriptor & /*lock*/) {
    rmdir(folder.c_str());
}
