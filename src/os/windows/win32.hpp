// What the files of this folder share: Win32's handles, errors and names.
#pragma once

#include "base/error.hpp"

#include <windows.h>

#include <filesystem>
#include <memory>

namespace rnnc {

struct CloseWin32Handle {
    void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Win32Handle = std::unique_ptr<void, CloseWin32Handle>;

// In English, and in Unix's words where it has some, so that a message is the same everywhere.
std::string win32_error_text(DWORD error);
[[noreturn]] void fail_with_win32(DWORD error, const char *action, std::string_view path);

// Absolute, and in the form that has no limit of 260 characters. Empty for an empty path.
std::filesystem::path long_form_of(const std::filesystem::path &path);

// Opens a file or a folder that exists, and leaves others free to write, rename or remove it. Null
// on failure, whose cause is then GetLastError().
Win32Handle open_existing(const std::filesystem::path &long_form, DWORD access);

// Refuses a folder, a pipe or a device. Returns the file's attributes.
DWORD check_regular(HANDLE file, const char *action, std::string_view path);

} // namespace rnnc
