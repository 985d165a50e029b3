// Windows has no file without a name. This one is .rnn-save-NUMBER from the start, and is marked
// for deletion until it is whole, so that the system removes it if the process dies. Its writer
// lets nobody else delete it, so such a file that can be deleted was abandoned.
#include "os/new_file.hpp"

#include "os/paths.hpp"
#include "os/windows/win32.hpp"

#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <random>

namespace rnnc {
namespace {

constexpr std::string_view temporary_prefix = ".rnn-save-";

HANDLE handle_of(const Descriptor &file) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the C library gives handles as numbers
    return reinterpret_cast<HANDLE>(_get_osfhandle(file.number));
}

bool mark_for_deletion(HANDLE file, bool is_marked) {
    FILE_DISPOSITION_INFO disposition{is_marked};
    return SetFileInformationByHandle(file, FileDispositionInfo, &disposition, sizeof disposition);
}

// Its list of who may do what. Empty if the file is absent, or its file system has no such lists.
std::vector<std::byte> permissions_of(const std::filesystem::path &path) {
    DWORD size = 0;
    GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
    std::vector<std::byte> permissions(size);
    if (!GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, permissions.data(), size, &size))
        permissions.clear();
    return permissions;
}

// Returns the error, or 0.
DWORD rename_over(HANDLE file, const std::wstring &target) {
    // FILE_RENAME_INFO, as Windows 10 has it. Its older form has a BOOLEAN in place of the flags.
    struct Request {
        DWORD flags;
        HANDLE root;
        DWORD name_bytes;
        std::array<wchar_t, 1 << 15> name;
    };
    constexpr DWORD replace = 1;
    constexpr DWORD even_if_open = 2;
    constexpr auto rename_with_flags = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
    const auto request = std::make_unique<Request>();
    request->name_bytes =
        sizeof(wchar_t) * target.copy(request->name.data(), request->name.size() - 1);
    const DWORD size = offsetof(Request, name) + request->name_bytes + sizeof(wchar_t);
    request->flags = replace | even_if_open;
    if (SetFileInformationByHandle(file, rename_with_flags, request.get(), size)) return 0;
    // FAT and network shares know only the older form, which fails while the old file is open.
    request->flags = replace;
    return SetFileInformationByHandle(file, FileRenameInfo, request.get(), size) ? 0
                                                                                 : GetLastError();
}

} // namespace

NewFile::NewFile(std::string path)
    : path_(std::move(path)), target_(long_form_of(path_named(path_))) {
    if (const Win32Handle old = open_existing(target_, FILE_READ_ATTRIBUTES)) {
        if ((check_regular(old.get(), "write", path_) & FILE_ATTRIBUTE_READONLY) != 0)
            fail(RNN_IO_ERROR, "cannot write ", in_quotes(path_), ": it is read-only");
        std::error_code unknown; // some virtual drives cannot name their files
        const std::filesystem::path behind_links = real_path(target_, unknown);
        if (!unknown) target_ = long_form_of(behind_links);
    } else if (const DWORD error = GetLastError(); error != ERROR_FILE_NOT_FOUND || path_.empty()) {
        fail_with_win32(error, "write", path_);
    }
    folder_ = target_.native().substr(0, target_.native().rfind(L'\\') + 1);
    remove_abandoned_files(folder_);
    open_named();
}

NewFile::~NewFile() {
    if (!temporary_.empty()) mark_for_deletion(handle_of(file_), true);
}

void NewFile::open_named() {
    std::vector<std::byte> permissions = permissions_of(target_);
    SECURITY_ATTRIBUTES security{sizeof security,
                                 permissions.empty() ? nullptr : permissions.data(), FALSE};
    temporary_ = folder_;
    temporary_ += concat(temporary_prefix, std::random_device()());
    HANDLE file = CreateFileW(temporary_.c_str(), GENERIC_WRITE | DELETE, FILE_SHARE_READ,
                              &security, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, nullptr);
    if (file == INVALID_HANDLE_VALUE) fail_with_win32(GetLastError(), "write", path_);
    mark_for_deletion(file, true);
    file_.reset(_open_osfhandle(reinterpret_cast<intptr_t>(file), _O_WRONLY | _O_NOINHERIT));
    if (file_.number >= 0) return;
    CloseHandle(file);
    fail_with_errno("write", path_);
}

void NewFile::reserve(int64_t byte_count) {
    FILE_ALLOCATION_INFO room{};
    room.AllocationSize.QuadPart = byte_count;
    if (!SetFileInformationByHandle(handle_of(file_), FileAllocationInfo, &room, sizeof room) &&
        GetLastError() == ERROR_DISK_FULL)
        fail_with_win32(ERROR_DISK_FULL, "write", path_);
}

// Not Descriptor's, whose errno cannot name most of Windows' causes.
void NewFile::write(std::span<const std::byte> bytes) {
    constexpr size_t most_bytes = 1 << 24;
    for (DWORD written = 0; !bytes.empty(); bytes = bytes.subspan(written))
        if (!WriteFile(handle_of(file_), bytes.data(), std::min(bytes.size(), most_bytes), &written,
                       nullptr))
            fail_with_win32(GetLastError(), "write", path_);
}

void NewFile::commit() {
    HANDLE file = handle_of(file_);
    if (!FlushFileBuffers(file) || !mark_for_deletion(file, false))
        fail_with_win32(GetLastError(), "write", path_);
    // A virus scanner, an indexer or another writer may hold the old file for a moment.
    constexpr DWORD longest_pause_ms = 512;
    for (DWORD pause_ms = 1; const DWORD error = rename_over(file, target_); pause_ms *= 2) {
        if (error != ERROR_ACCESS_DENIED && error != ERROR_SHARING_VIOLATION)
            fail_with_win32(error, "write", path_);
        if (pause_ms > longest_pause_ms)
            fail(RNN_IO_ERROR, "cannot write ", in_quotes(path_),
                 ": another program is using it, or permission to replace it is denied");
        Sleep(pause_ms);
    }
    temporary_.clear();
    // This also writes the new name to the disk.
    if (!FlushFileBuffers(file)) fail_with_win32(GetLastError(), "sync the new", path_);
    file_.reset(-1); // until then, most programs could not open it
}

void remove_abandoned_files(const std::filesystem::path &folder) {
    std::wstring start = long_form_of(folder);
    if (!start.ends_with(L'\\')) start += L'\\';
    const std::wstring pattern = start + path_named(temporary_prefix).native() + L'*';
    WIN32_FIND_DATAW entry{};
    HANDLE first = FindFirstFileW(pattern.c_str(), &entry);
    if (first == INVALID_HANDLE_VALUE) return;
    const std::unique_ptr<void, decltype(&FindClose)> listing(first, FindClose);
    do {
        const std::string name = utf8_of(entry.cFileName);
        if (name.starts_with(temporary_prefix) &&
            parse_number<uint32_t>(std::string_view(name).substr(temporary_prefix.size())))
            DeleteFileW((start + entry.cFileName).c_str());
    } while (FindNextFileW(listing.get(), &entry));
}

} // namespace rnnc
