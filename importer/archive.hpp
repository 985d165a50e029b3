// A zip archive's members by name, within the limit on what a file may unpack to.
#pragma once

#include "importer/importer.hpp"

namespace rnnc::importer {

bool is_zip(std::string_view first_bytes);

// Counts the bytes that are made from a file.
class Allowance {
public:
    explicit Allowance(int64_t file_size) : most_(most_unpacked_bytes(file_size)) {}

    int64_t most() const { return most_; }
    // `what` is such as "the member \"x\"".
    void spend(int64_t bytes, std::string_view what);

private:
    int64_t most_;
    int64_t spent_ = 0;
};

class Archive {
public:
    // Refuses a name that stands twice, since readers differ in which they take.
    Archive(Unpacker &unpacker, int64_t file_size);

    // In the archive's order.
    const std::vector<ZipMember> &members() const { return members_; }
    bool has(std::string_view name) const { return indices_.contains(name); }
    // The folder, with its slash, of the first member that has this name within one.
    std::optional<std::string> folder_of(std::string_view file_name) const;
    std::string read(std::string_view name);

private:
    Unpacker &unpacker_;
    std::vector<ZipMember> members_;
    std::map<std::string_view, size_t> indices_;
    Allowance allowance_;
};

} // namespace rnnc::importer
