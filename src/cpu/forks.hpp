// A fork leaves the child without its parent's threads, so a session must know of one.
#pragma once

#include <atomic>

namespace rnnc::cpu {

// How many lie between the program's start and this process.
extern std::atomic<int> forks;

} // namespace rnnc::cpu
