#include "os/file.hpp"

#include "os/new_file.hpp"
#include "os/paths.hpp"
#include "os/windows/win32.hpp"

#include <algorithm>

namespace rnnc {
namespace {

void read_at(HANDLE file, int64_t offset, std::span<char> into, std::string_view path) {
    constexpr size_t most_bytes = 1 << 30;
    while (!into.empty()) {
        OVERLAPPED position{};
        position.Offset = static_cast<DWORD>(offset);
        position.OffsetHigh = static_cast<DWORD>(offset >> 32);
        DWORD got = 0;
        if (!ReadFile(file, into.data(), std::min(into.size(), most_bytes), &got, &position) &&
            GetLastError() != ERROR_HANDLE_EOF)
            fail_with_win32(GetLastError(), "read", path);
        if (got == 0) fail(RNN_IO_ERROR, in_quotes(path), " shrank while it was read");
        into = into.subspan(got);
        offset += got;
    }
}

} // namespace

Source file_source(const char *path) {
    const std::filesystem::path long_form = long_form_of(path_named(path));
    Win32Handle opened = open_existing(long_form, GENERIC_READ);
    if (!opened) fail_with_win32(GetLastError(), "open", path);
    const std::shared_ptr<void> file = std::move(opened);
    check_regular(file.get(), "read", path);
    LARGE_INTEGER size{};
    if (!GetFileSizeEx(file.get(), &size)) fail_with_win32(GetLastError(), "read", path);
    return {size.QuadPart, [file, name = std::string(path)](int64_t offset, std::span<char> into) {
                read_at(file.get(), offset, into, name);
            }};
}

} // namespace rnnc
