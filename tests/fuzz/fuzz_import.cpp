// As fuzz_model, for the importer's own parsers. Zip and HDF5 are other libraries' work, so an
// input is what those would give: members with a separator before them, each a name, a zero and its
// bytes.
#include "api/handles.hpp"
#include "exercise.hpp"
#include "importer/importer.hpp"

namespace {

class PlainUnpacker final : public rnnc::importer::Unpacker {
public:
    explicit PlainUnpacker(std::string_view bytes) {
        constexpr std::string_view separator = "\n#member ";
        for (size_t at = bytes.find(separator); at != std::string_view::npos;) {
            const size_t start = at + separator.size();
            at = bytes.find(separator, start);
            const std::string_view member = bytes.substr(start, at - start);
            const size_t end = std::min(member.find('\0'), member.size());
            names_.push_back({std::string(member.substr(0, end)), 0});
            contents_.push_back(member.substr(std::min(end + 1, member.size())));
            names_.back().size = std::ssize(contents_.back());
        }
    }

    std::vector<rnnc::importer::ZipMember> list_zip() override { return names_; }
    void read_zip(size_t index, std::span<char> into) override {
        contents_[index].copy(into.data(), into.size());
    }
    // A member with an @ in its name is a text. Any other has a tensor's sizes, a byte for each.
    std::string flatten_hdf5(std::string /*file*/, int64_t /*most_bytes*/) override {
        rnnc::SafetensorsHeader header;
        int64_t size = 0;
        for (size_t index = 0; index < names_.size(); ++index) {
            const std::string &name = names_[index].name;
            const std::string_view content = contents_[index];
            if (rnnc::valid_utf8_length(name + std::string(content)) !=
                    name.size() + content.size() ||
                rnnc::valid_utf8_length(name) != name.size())
                continue;
            if (name.find('@') != std::string::npos) header.metadata[name] = content;
            if (name.find('@') != std::string::npos || content.size() > 4 ||
                header.tensors.contains(name))
                continue;
            std::vector<int64_t> shape;
            for (const char each : content) shape.push_back(each % 32);
            const int64_t end = size + 4 * rnnc::graph::count_of(shape);
            header.tensors[name] = {"F32", shape, {std::exchange(size, end), end}};
        }
        return rnnc::importer::start_of_safetensors(header) + std::string(size, '>');
    }

private:
    std::vector<rnnc::importer::ZipMember> names_;
    std::vector<std::string_view> contents_;
};

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const char *bytes, size_t count) {
    for (const char *selection : {"", "rnn,norm,head"}) {
        PlainUnpacker unpacker({bytes, count});
        rnn_model *loaded = nullptr;
        const auto load = [&] {
            return rnnc::importer::load_model(rnnc::memory_source({bytes, count}), selection,
                                              unpacker);
        };
        if (succeeds(rnnc::create(&loaded, "model", load))) exercise(loaded, count);
    }
    return 0;
}
