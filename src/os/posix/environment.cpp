#include "os/environment.hpp"

#include "base/text.hpp"
#include "os/posix/differences.hpp"

namespace rnnc {

std::optional<std::string> variable_named(const char *name) {
    const char *given = trusted_variable(name);
    return given != nullptr ? std::optional<std::string>(given) : std::nullopt;
}

std::string cache_folder() {
    if (const char *named = trusted_variable("RNN_CACHE_DIR")) return named;
    const char *caches = trusted_variable("XDG_CACHE_HOME");
    if (caches != nullptr && *caches == '/') return concat(caches, "/librnn_c");
    const char *home = trusted_variable("HOME");
    return home != nullptr && *home == '/' ? concat(home, caches_in_home, "/librnn_c") : "";
}

} // namespace rnnc
