// Programs' binaries on disk. It only saves time, so a file that cannot be read or written, or is
// damaged, counts as absent.
#pragma once

#include <filesystem>
#include <string>

namespace rnnc::opencl {

class BinaryCache {
public:
    // In the folder that the environment names.
    BinaryCache();

    bool is_on() const { return !folder_.empty(); }
    // Empty if absent.
    std::string find(const std::string &key) const;
    void store(const std::string &key, const std::string &binary) const;

private:
    std::filesystem::path path_for(const std::string &key) const;

    std::filesystem::path folder_;
};

} // namespace rnnc::opencl
