#include "os/code.hpp"

#include "os/windows/win32.hpp"

namespace rnnc {

// Not from the current folder, where anybody may have left a file of that name.
SharedLibrary::SharedLibrary(const char *name)
    : handle_(LoadLibraryExA(name, nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)) {
    if (handle_ != nullptr) return;
    const DWORD error = GetLastError();
    problem_ = concat(name, ": ", win32_error_text(error));
}

void *SharedLibrary::find(const char *function) const {
    if (handle_ == nullptr) return nullptr;
    return reinterpret_cast<void *>(GetProcAddress(static_cast<HMODULE>(handle_), function));
}

// Only Linux has perf.
void name_for_profiler(const void * /*code*/, size_t /*byte_count*/, const std::string & /*name*/) {
}

} // namespace rnnc
