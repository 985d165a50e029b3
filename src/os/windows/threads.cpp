#include "os/threads.hpp"

#include "base/sizes.hpp"

#include <windows.h>

#include <array>
#include <span>

namespace rnnc {
namespace {

DWORD WINAPI end_at_once(void * /*argument*/) { return 0; }

// OpenMP's threads outlive a FreeLibrary, so their code must stay.
bool pin_own_module() noexcept {
    HMODULE module = nullptr;
    return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                                  GET_MODULE_HANDLE_EX_FLAG_PIN,
                              reinterpret_cast<const wchar_t *>(&forks), &module);
}

[[maybe_unused]] const bool is_pinned = pin_own_module();

} // namespace

std::atomic<int> forks{0}; // Windows has none

int count_startable_threads(int wanted) {
    std::array<HANDLE, max_threads> probes{}; // not on the heap, which may be what has run out
    int started = 0;
    for (; started < wanted; ++started) {
        probes.at(started) =
            CreateThread(nullptr, 0, end_at_once, nullptr, CREATE_SUSPENDED, nullptr);
        if (probes.at(started) == nullptr) break;
    }
    for (HANDLE probe : std::span(probes).first(started)) {
        ResumeThread(probe);
        WaitForSingleObject(probe, INFINITE);
        CloseHandle(probe);
    }
    return started;
}

} // namespace rnnc
