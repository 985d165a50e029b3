#include "cpu/forks.hpp"

#include "base/text.hpp"

#include <pthread.h>

#include <fstream>

namespace rnnc::cpu {
namespace {

// For a library that is loaded only after the fork, too late for a handler.
bool has_forked_since_exec() {
    constexpr unsigned forked_without_exec = 0x40; // Linux's PF_FORKNOEXEC
    std::string status;
    std::getline(std::ifstream("/proc/self/stat"), status, '\0');
    // The flags are the seventh field after the program's name, which may hold anything.
    const auto fields = split(std::string_view(status).substr(status.rfind(')') + 1), ' ');
    const int64_t flags = fields.size() > 7 ? parse_number<int64_t>(fields[7]).value_or(0) : 0;
    return (flags & forked_without_exec) != 0;
}

[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { ++forks; });

} // namespace

std::atomic<int> forks{has_forked_since_exec() ? 1 : 0};

} // namespace rnnc::cpu
