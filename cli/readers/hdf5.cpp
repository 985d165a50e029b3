// A damaged file can make the HDF5 library crash, loop or take all memory, so that library runs in
// a child process with limits, and only safetensors comes back from there.
#include "readers/readers.hpp"

#include "unix/child_process.hpp"

#include <hdf5.h>
#include <hdf5_hl.h>

#include <cstring>

namespace {

using rnnc::concat, rnnc::in_quotes;

[[noreturn]] void fail_as_damaged() {
    rnnc::fail(RNN_BAD_FILE, "its HDF5 is cut off or damaged; copy or download it again");
}

template <class Result>
Result checked(Result result) {
    if (result < 0) fail_as_damaged();
    return result;
}

struct Id {
    Id(hid_t opened) : value(checked(opened)) {} // NOLINT(google-explicit-constructor)
    Id(const Id &) = delete;
    ~Id() { H5Idec_ref(value); }
    operator hid_t() const { return value; } // NOLINT(google-explicit-constructor)

    hid_t value;
};

class Flattener {
public:
    Flattener(hid_t file, int64_t most_bytes) : file_(file), bytes_left_(most_bytes) {}

    std::string flatten() {
        std::vector<std::pair<std::string, H5L_type_t>> links;
        const auto note = [](hid_t, const char *name, const H5L_info_t *link, void *all) {
            static_cast<decltype(links) *>(all)->emplace_back(name, link->type);
            return herr_t{0};
        };
        checked(H5Lvisit(file_, H5_INDEX_NAME, H5_ITER_NATIVE, note, &links));
        add_texts(Id(H5Gopen2(file_, "/", H5P_DEFAULT)), "");
        for (const auto &[path, type] : links) {
            if (type != H5L_TYPE_HARD)
                rnnc::fail(RNN_BAD_FILE, "its HDF5 has the link ", in_quotes(path),
                           ", which may lead to another file, and which Keras does not write");
            if (path.starts_with("optimizer")) continue;
            const Id object(H5Oopen(file_, path.c_str(), H5P_DEFAULT));
            if (H5Iget_type(object) == H5I_GROUP) add_texts(object, path);
            if (H5Iget_type(object) == H5I_DATASET) add_entry(object, path);
        }

        std::string bytes = rnnc::importer::start_of_safetensors(header_);
        const size_t start = bytes.size();
        bytes.resize(start + size_);
        for (const auto &[path, entry] : header_.tensors)
            if (entry.offsets[1] != entry.offsets[0])
                checked(H5LTread_dataset(file_, path.c_str(), H5T_IEEE_F32LE,
                                         &bytes[start + entry.offsets[0]]));
        return bytes;
    }

private:
    int64_t spend(double bytes) {
        if (bytes > static_cast<double>(bytes_left_))
            rnnc::fail(RNN_LIMIT_EXCEEDED,
                       "its HDF5 claims more than 64 MiB and 32 times the file's size");
        bytes_left_ -= static_cast<int64_t>(bytes);
        return static_cast<int64_t>(bytes);
    }

    void add_entry(hid_t dataset, const std::string &path) {
        const Id storage(H5Dget_create_plist(dataset));
        if (H5Pget_layout(storage) == H5D_VIRTUAL || H5Pget_external_count(storage) != 0)
            rnnc::fail(RNN_BAD_FILE, "its HDF5 keeps ", in_quotes(path),
                       " in another file, which is not read");
        const H5T_class_t kind = H5Tget_class(Id(H5Dget_type(dataset)));
        const Id space(H5Dget_space(dataset));
        if ((kind != H5T_FLOAT && kind != H5T_INTEGER) ||
            H5Sget_simple_extent_type(space) == H5S_NULL)
            return;
        std::vector<hsize_t> sizes(checked(H5Sget_simple_extent_ndims(space)));
        checked(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
        double bytes = sizeof(float);
        for (const hsize_t size : sizes) bytes *= static_cast<double>(size);
        const int64_t start = std::exchange(size_, size_ + spend(bytes));
        // What was never written would read as zeros.
        H5D_space_status_t status{};
        checked(H5Dget_space_status(dataset, &status));
        if (bytes != 0 && status == H5D_SPACE_STATUS_NOT_ALLOCATED)
            rnnc::fail(RNN_BAD_FILE, "its HDF5 has no values for ", in_quotes(path));
        header_.tensors[path] = {"F32", {sizes.begin(), sizes.end()}, {start, size_}};
    }

    void add_texts(hid_t group, const std::string &path) {
        std::vector<std::string> names;
        const auto note = [](hid_t, const char *name, const H5A_info_t *, void *all) {
            static_cast<decltype(names) *>(all)->emplace_back(name);
            return herr_t{0};
        };
        checked(H5Aiterate2(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &names));
        for (const std::string &name : names) {
            const Id attribute(H5Aopen(group, name.c_str(), H5P_DEFAULT));
            if (const Id type(H5Aget_type(attribute)); H5Tget_class(type) == H5T_STRING)
                header_.metadata[concat(path, "@", name)] =
                    rnnc::join(texts_of(attribute, type), "\n");
        }
    }

    std::vector<std::string> texts_of(hid_t attribute, hid_t type) {
        const size_t each = H5Tget_size(type);
        const hssize_t count = checked(H5Sget_simple_extent_npoints(Id(H5Aget_space(attribute))));
        std::string stored(spend(static_cast<double>(count) * static_cast<double>(each)), '\0');
        checked(H5Aread(attribute, type, stored.data()));
        std::vector<std::string> texts;
        for (size_t at = 0; at < stored.size(); at += each) {
            const char *letters = &stored[at];
            const bool is_pointer = H5Tis_variable_str(type) > 0;
            if (is_pointer) std::memcpy(static_cast<void *>(&letters), &stored[at], sizeof letters);
            const std::string &text = texts.emplace_back(
                letters, letters == nullptr ? 0 : strnlen(letters, is_pointer ? SIZE_MAX : each));
            if (rnnc::valid_utf8_length(text) != text.size()) fail_as_damaged();
        }
        return texts;
    }

    hid_t file_;
    int64_t bytes_left_;
    rnnc::SafetensorsHeader header_;
    int64_t size_ = 0;
};

} // namespace

std::string flatten_hdf5(std::string file, int64_t most_bytes) {
    constexpr int64_t least_seconds = 3;
    constexpr int64_t bytes_a_second = int64_t{1} << 24;
    const ChildLimits limits{least_seconds + std::ssize(file) / bytes_a_second,
                             std::ssize(file) + 3 * most_bytes};
    std::optional<std::string> flat = result_of_child(limits, [&] {
        H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
        H5PLset_loading_state(0); // a file may name a filter, for which HDF5 would load a library
        const Id opened(H5LTopen_file_image(
            file.data(), file.size(), H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE));
        return Flattener(opened, most_bytes).flatten();
    });
    if (!flat) fail_as_damaged();
    return std::move(*flat);
}
