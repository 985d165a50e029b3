#include "os/paths.hpp"

#include "os/windows/win32.hpp"

namespace rnnc {

std::filesystem::path path_named(std::string_view text) {
    if (const size_t valid = valid_utf8_length(text); valid != text.size())
        fail(RNN_IO_ERROR, "the path ", in_quotes(text), " is not UTF-8 at byte ", valid,
             "; on Windows, convert it with WideCharToMultiByte(CP_UTF8)");
    return std::u8string(text.begin(), text.end());
}

std::string utf8_of(const std::filesystem::path &path) {
    const std::wstring &wide = path.native();
    std::string text(3 * wide.size(), '\0');
    text.resize(WideCharToMultiByte(CP_UTF8, 0, wide.data(), static_cast<int>(wide.size()),
                                    text.data(), static_cast<int>(text.size()), nullptr, nullptr));
    return text;
}

std::filesystem::path real_path(const std::filesystem::path &path, std::error_code &error) {
    constexpr size_t longest_path = 1 << 15;
    std::wstring real(longest_path, L'\0');
    const std::filesystem::path long_form = long_form_of(path);
    const Win32Handle file = open_existing(long_form, FILE_READ_ATTRIBUTES);
    const DWORD length =
        file ? GetFinalPathNameByHandleW(file.get(), real.data(), longest_path, 0) : 0;
    if (length == 0) {
        const std::error_code cause(static_cast<int>(GetLastError()), std::system_category());
        const std::error_condition plain = cause.default_error_condition();
        error.assign(plain.value(), plain.category());
        return {};
    }
    error.clear();
    real.resize(length);
    // In the usual form, since it is shown, and std::filesystem does not know the long one.
    if (real.starts_with(LR"(\\?\UNC\)")) return real.erase(2, 6);
    return real.substr(4);
}

} // namespace rnnc
