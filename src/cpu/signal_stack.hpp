// Once a thread has used AMX, each signal takes 11 KiB of its signal stack. Linux checks only that
// those fit, and not the handler too: in .NET's 16 KiB, a null reference would then kill the
// process. So unless the user has named AMX, a thread with a small signal stack does not use it.
#pragma once

#include <csignal>

namespace rnnc::cpu {

inline bool has_small_signal_stack() {
    constexpr size_t enough_bytes = 32 << 10;
    stack_t stack{};
    sigaltstack(nullptr, &stack);
    return (stack.ss_flags & SS_DISABLE) == 0 && stack.ss_size < enough_bytes;
}

// Asks only once on each thread, since a real-time call makes no system call.
inline bool thread_avoids_amx() {
    thread_local const bool avoids = has_small_signal_stack();
    return avoids;
}

} // namespace rnnc::cpu
