#include "importer/archive.hpp"

namespace rnnc::importer {

// An archive without members starts with the record that ends others.
bool is_zip(std::string_view first_bytes) {
    return first_bytes.starts_with("PK\3\4") || first_bytes.starts_with("PK\5\6");
}

void Allowance::spend(int64_t bytes, std::string_view what) {
    if (bytes < 0 || bytes > most_ - spent_)
        fail(RNN_LIMIT_EXCEEDED, what, " would take the file past ", most_,
             " bytes when unpacked; the limit is 64 MiB, and 32 times its size");
    spent_ += bytes;
}

Archive::Archive(Unpacker &unpacker, int64_t file_size)
    : unpacker_(unpacker), members_(unpacker.list_zip()), allowance_(file_size) {
    for (size_t index = 0; index < members_.size(); ++index)
        if (!indices_.emplace(members_[index].name, index).second)
            fail(RNN_BAD_FILE, "the zip archive has ", in_quotes(members_[index].name), " twice");
}

std::optional<std::string> Archive::folder_of(std::string_view file_name) const {
    for (const auto &[name, size] : members_)
        if (const size_t start = name.rfind('/') + 1; name.substr(start) == file_name)
            return name.substr(0, start);
    return std::nullopt;
}

std::string Archive::read(std::string_view name) {
    const auto found = indices_.find(name);
    if (found == indices_.end()) fail(RNN_BAD_FILE, "the zip archive lacks ", in_quotes(name));
    const int64_t size = members_[found->second].size;
    allowance_.spend(size, concat("the member ", in_quotes(name)));
    std::string bytes(size, '\0');
    unpacker_.read_zip(found->second, bytes);
    return bytes;
}

} // namespace rnnc::importer
