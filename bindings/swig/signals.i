/* For a runtime that turns faults into exceptions, as Java's and .NET's do. When PoCL starts, it
 * replaces the process's signal handlers, after which an integer division by zero gives a number.
 * So the calls that can start a driver put the handlers back. */
%{
#include <csignal>
#include <map>
#include <mutex>

namespace {

class KeptSignalHandlers {
public:
    void keep() {
        turn_.lock();
        for (int number = 1; number < SIGRTMIN; ++number) sigaction(number, nullptr, &kept_[number]);
    }
    ~KeptSignalHandlers() {
        for (const auto &[number, kept] : kept_) {
            struct sigaction now = {};
            sigaction(number, nullptr, &now);
            if (now.sa_handler != kept.sa_handler) sigaction(number, &kept, nullptr);
        }
    }

private:
    // Without turns, a second thread could take the driver's handlers for the runtime's.
    static inline std::mutex mutex_;
    std::unique_lock<std::mutex> turn_{mutex_, std::defer_lock};
    std::map<int, struct sigaction> kept_;
};

} // namespace
%}

%typemap(check) int32_t kind (KeptSignalHandlers handlers) %{
    if ($1 == RNN_ENGINE_OPENCL) handlers.keep();
%}
