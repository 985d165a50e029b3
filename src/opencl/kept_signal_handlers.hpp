// When PoCL starts, it replaces the process's signal handlers. An integer division by zero anywhere
// in the host then gives a number, and Java and .NET lose their exceptions. So the call that can
// start a driver holds one of these, which puts the handlers back.
#pragma once

#include <array>
#include <csignal>
#include <mutex>

namespace rnnc::opencl {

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

} // namespace rnnc::opencl
