#include "system.hpp"

#include "os/paths.hpp"
#include "os/windows/win32.hpp"

#include <io.h>

#include <optional>
#include <tuple>

namespace {

using Identity = std::tuple<DWORD, DWORD, DWORD>;

// Not stat, which gives every file the number 0.
std::optional<Identity> identity_of(HANDLE file) {
    BY_HANDLE_FILE_INFORMATION facts{};
    if (GetFileType(file) != FILE_TYPE_DISK || !GetFileInformationByHandle(file, &facts))
        return std::nullopt;
    return Identity{facts.dwVolumeSerialNumber, facts.nFileIndexHigh, facts.nFileIndexLow};
}

std::filesystem::path long_form_of_name(const std::string &path) {
    return rnnc::long_form_of(rnnc::path_named(path));
}

std::optional<Identity> identity_of(const std::string &path) {
    if (path == standard_output_name) return identity_of(GetStdHandle(STD_OUTPUT_HANDLE));
    if (is_stream(path)) return std::nullopt; // opening a pipe would use it up
    const rnnc::Win32Handle file = rnnc::open_existing(long_form_of_name(path), 0);
    return file ? identity_of(file.get()) : std::nullopt;
}

} // namespace

bool is_same_file(const std::string &source, const std::string &output) {
    const auto read =
        source == "-" ? identity_of(GetStdHandle(STD_INPUT_HANDLE)) : identity_of(source);
    return read && read == identity_of(output);
}

// NUL, CON and pipes are all in the devices' folder.
bool is_stream(const std::string &path) {
    return long_form_of_name(path).native().starts_with(LR"(\\.\)");
}

// A folder cannot be locked, so it holds a file that only one process can open.
bool lock_folder(const std::filesystem::path &folder, rnnc::Descriptor &lock) {
    HANDLE file = CreateFileW(rnnc::long_form_of(folder / ".rnn-lock").c_str(), GENERIC_WRITE, 0,
                              nullptr, OPEN_ALWAYS, FILE_FLAG_DELETE_ON_CLOSE, nullptr);
    if (file == INVALID_HANDLE_VALUE) {
        const DWORD error = GetLastError();
        if (error == ERROR_SHARING_VIOLATION) return false;
        rnnc::fail_with_win32(error, "write in", rnnc::utf8_of(folder));
    }
    lock.reset(_open_osfhandle(reinterpret_cast<intptr_t>(file), 0));
    return true;
}

void remove_locked_folder_if_empty(const std::filesystem::path &folder, rnnc::Descriptor &lock) {
    lock.reset(-1);
    RemoveDirectoryW(rnnc::long_form_of(folder).c_str());
}
