#include "os/signals.hpp"

#include <array>
#include <csignal>
#include <mutex>

namespace rnnc {
namespace {

class KeptSignalHandlers {
public:
    KeptSignalHandlers() {
        for (int number = 1; number <= last_signal; ++number)
            sigaction(number, nullptr, &kept_.at(number));
    }
    KeptSignalHandlers(const KeptSignalHandlers &) = delete;
    KeptSignalHandlers &operator=(const KeptSignalHandlers &) = delete;
    ~KeptSignalHandlers() {
        for (int number = 1; number <= last_signal; ++number) {
            struct sigaction now {};
            sigaction(number, nullptr, &now);
            if (now.sa_handler != kept_[number].sa_handler)
                sigaction(number, &kept_[number], nullptr);
        }
    }

private:
    static constexpr int last_signal = 31; // before the real-time ones

    // Without turns, a second thread could take the driver's handlers for the host's.
    static inline std::mutex turns_;
    std::lock_guard<std::mutex> turn_{turns_};
    std::array<struct sigaction, last_signal + 1> kept_{};
};

} // namespace

bool has_small_signal_stack() {
    constexpr size_t enough_bytes = 32 << 10;
    stack_t stack{};
    sigaltstack(nullptr, &stack);
    return (stack.ss_flags & SS_DISABLE) == 0 && stack.ss_size < enough_bytes;
}

void keeping_signal_handlers(const std::function<void()> &start_drivers) {
    const KeptSignalHandlers handlers;
    start_drivers();
}

} // namespace rnnc
