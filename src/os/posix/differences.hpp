// What the files of this folder need and POSIX leaves open. Linux and macOS each answer in their
// own folder.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rnnc {

// Of the environment. Null if it is not set, and in a set-user-ID program.
const char *trusted_variable(const char *name);
// The user's caches, as a path to append to the home folder.
extern const char *const caches_in_home;

// For a library that is loaded only after the fork, too late for a handler.
bool has_forked_since_exec();
int64_t own_thread_id();
// A thread that was joined may count against a limit on processes for a moment longer.
void wait_until_uncounted(int64_t thread_id);

// A hint that all of this new memory is about to be written.
void bring_in_pages(void *memory, size_t bytes);

// For writing. Negative where there are no unnamed files, or one could not be given a name.
int open_unnamed_file(const char *folder);
// Returns 0, or the number of the error.
int reserve_disk(int file, int64_t byte_count);
// These three set errno where they return false.
bool name_unnamed_file(int file, const char *path);
bool sync_file(int file);
bool sync_file_system(int file_in_it);

} // namespace rnnc
