#include "os/windows/win32.hpp"

#include "os/paths.hpp"

namespace rnnc {

std::string win32_error_text(DWORD error) {
    switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND: return "No such file or directory";
    case ERROR_ACCESS_DENIED: return "Permission denied";
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return "No space left on device";
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION: return "another program is using it";
    case ERROR_INVALID_NAME: return "Windows allows no such name";
    default: break;
    }
    std::array<wchar_t, 512> text{};
    const DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS,
                                        nullptr, error, 0, text.data(), text.size(), nullptr);
    const std::wstring_view words(text.data(), length);
    return concat(utf8_of(words.substr(0, words.find_last_not_of(L". \r\n") + 1)),
                  " (Windows error ", error, ")");
}

void fail_with_win32(DWORD error, const char *action, std::string_view path) {
    if (error == ERROR_NOT_ENOUGH_MEMORY || error == ERROR_OUTOFMEMORY) throw std::bad_alloc();
    fail(RNN_IO_ERROR, "cannot ", action, " ", in_quotes(path), ": ", win32_error_text(error));
}

std::filesystem::path long_form_of(const std::filesystem::path &path) {
    if (path.empty() || path.native().starts_with(LR"(\\?\)")) return path;
    constexpr size_t longest_path = 1 << 15;
    std::wstring whole(longest_path, L'\0');
    const DWORD length = GetFullPathNameW(path.c_str(), longest_path, whole.data(), nullptr);
    if (length == 0 || length >= longest_path) return path; // whoever opens it is told why
    whole.resize(length);
    if (whole.starts_with(LR"(\\.\)") || whole.starts_with(LR"(\\?\)")) return whole;
    return whole.starts_with(LR"(\\)") ? LR"(\\?\UNC\)" + whole.substr(2) : LR"(\\?\)" + whole;
}

Win32Handle open_existing(const std::filesystem::path &long_form, DWORD access) {
    HANDLE file = CreateFileW(long_form.c_str(), access,
                              FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                              OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
    return Win32Handle(file != INVALID_HANDLE_VALUE ? file : nullptr);
}

DWORD check_regular(HANDLE file, const char *action, std::string_view path) {
    const auto refuse = [&](const char *kind) {
        fail(RNN_IO_ERROR, "cannot ", action, " ", in_quotes(path), ": it is ", kind);
    };
    if (GetFileType(file) != FILE_TYPE_DISK) refuse("not a regular file");
    BY_HANDLE_FILE_INFORMATION facts{};
    if (!GetFileInformationByHandle(file, &facts)) fail_with_win32(GetLastError(), action, path);
    if ((facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) refuse("a directory");
    return facts.dwFileAttributes;
}

} // namespace rnnc
