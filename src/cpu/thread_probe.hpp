// libgomp ends the process where it cannot start a thread, as under a limit on memory or on
// processes. So before OpenMP is asked for more threads than it has, they are tried here.
#pragma once

namespace rnnc::cpu {

// How many more threads, up to `wanted`, can exist at once with OpenMP's size of stack. They are
// gone again when it returns.
int count_startable_threads(int wanted);

} // namespace rnnc::cpu
