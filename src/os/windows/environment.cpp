#include "os/environment.hpp"

#include "os/paths.hpp"
#include "os/windows/win32.hpp"

namespace rnnc {

// Not getenv: each C runtime in a process has its own copy, which misses the host's changes.
std::optional<std::string> variable_named(const char *name) {
    const std::filesystem::path wide_name = name;
    std::wstring value(GetEnvironmentVariableW(wide_name.c_str(), nullptr, 0), L'\0');
    if (value.empty()) return std::nullopt;
    GetEnvironmentVariableW(wide_name.c_str(), value.data(), value.size());
    return utf8_of(value.c_str());
}

std::string cache_folder() {
    if (const auto named = variable_named("RNN_CACHE_DIR")) return *named;
    const std::string caches = variable_named("LOCALAPPDATA").value_or("");
    return caches.empty() ? "" : concat(caches, "\\librnn_c");
}

} // namespace rnnc
