// Signals are the host's own affair. Two things that the library does could disturb them, and this
// keeps both from doing so.
#pragma once

#include <functional>

namespace rnnc {

// Once a thread has used AMX, each signal takes 11 KiB of its signal stack. Linux checks only that
// those fit, and not the handler too: in .NET's 16 KiB, a null reference would then kill the
// process. So unless the user has named AMX, a thread with a small signal stack does not use it.
bool has_small_signal_stack();
// The same, asked only once on each thread, since a real-time call makes no system call.
inline bool thread_avoids_amx() {
    thread_local const bool avoids = has_small_signal_stack();
    return avoids;
}

// When PoCL starts, it replaces the process's signal handlers. An integer division by zero anywhere
// in the host then gives a number, and Java and .NET lose their exceptions. This runs
// `start_drivers`, and puts the handlers back.
void keeping_signal_handlers(const std::function<void()> &start_drivers);

} // namespace rnnc
