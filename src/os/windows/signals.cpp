// Windows has neither signal stacks, nor handlers that a driver would replace.
#include "os/signals.hpp"

namespace rnnc {

bool has_small_signal_stack() { return false; }

void keeping_signal_handlers(const std::function<void()> &start_drivers) { start_drivers(); }

} // namespace rnnc
