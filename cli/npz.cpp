#include "npz.hpp"

#include "files.hpp"
#include "importer/archive.hpp"
#include "readers/readers.hpp"

constexpr std::string_view array_ending = ".npy";

bool is_npz_file(const std::string &path) { return rnnc::importer::is_zip(start_of_file(path)); }

NamedArrays read_npz(const std::string &path) {
    FileUnpacker unpacker(path);
    rnnc::importer::Archive archive(unpacker,
                                    static_cast<int64_t>(std::filesystem::file_size(path)));
    NamedArrays arrays;
    for (const auto &[name, size] : archive.members()) {
        if (!name.ends_with(array_ending))
            fail("it is a zip archive with ", in_quotes(name),
                 ", and not the arrays of numpy.savez");
        arrays[name.substr(0, name.size() - array_ending.size())] = archive.read(name);
    }
    if (arrays.empty()) fail("it holds no arrays");
    return arrays;
}

std::string npz_bytes(NamedArrays arrays) {
    std::map<std::string, std::string> members;
    for (auto &[name, bytes] : arrays) {
        // Whoever unpacks the archive would get a file outside their folder.
        if (name.find("../") != std::string::npos || name.find("..\\") != std::string::npos)
            fail("the name ", in_quotes(name),
                 " would be a path in .npz; write that output as .npy");
        members[rnnc::concat(name, array_ending)] = std::move(bytes);
    }
    return make_zip(members);
}
