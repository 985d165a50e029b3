// A module has one thread, no signals and no environment, and is told nothing of the processor.
#include "os/environment.hpp"
#include "os/openmp.hpp"
#include "os/processor.hpp"
#include "os/signals.hpp"
#include "os/threads.hpp"

namespace rnnc {

const bool has_openmp = false;
std::atomic<int> forks{0};
int default_thread_count() { return 1; }
void run_on_openmp(int /*threads*/, ThreadBody body) { body(0, 1); }

int64_t cache_bytes(int /*level*/, int64_t typical) { return typical; }
int64_t cores_in_quota() { return 1; }
bool request_amx() { return false; }
bool has_small_signal_stack() { return false; }

std::string environment_value(const char * /*name*/) { return ""; }
bool environment_flag(const char * /*name*/) { return false; }
Verbosity verbosity_from_environment() { return {}; }
void print_verbose(const char * /*event*/, const char * /*details*/) {}

} // namespace rnnc
