// The formats that the program reads through other libraries. Each has a file here, and where the
// build has not found its library, absent.cpp says so in its place.
#pragma once

#include "importer/importer.hpp"

#include <memory>

// ---- libzip ----

struct ZipFile;
using OpenZip = std::shared_ptr<ZipFile>;
OpenZip open_zip(const std::string &path);
std::vector<rnnc::importer::ZipMember> list_zip(ZipFile &zip);
void read_zip(ZipFile &zip, size_t index, std::span<char> into);
// The bytes of an archive, from those of its members by their names.
std::string make_zip(const std::map<std::string, std::string> &members);

// ---- HDF5 ----

// As Unpacker describes it.
std::string flatten_hdf5(std::string file, int64_t most_bytes);

// ---- libsndfile ----

struct Sound {
    int64_t frames;
    int64_t channels;
    int64_t sample_rate;
    // Gives the next whole frames, with full scale as 1.
    std::function<void(std::span<float> into)> read;
};
Sound open_wav(rnnc::Source file);

// The importer's way to the first two.
class FileUnpacker final : public rnnc::importer::Unpacker {
public:
    explicit FileUnpacker(std::string path) : path_(std::move(path)) {}

    std::vector<rnnc::importer::ZipMember> list_zip() override {
        zip_ = open_zip(path_);
        return ::list_zip(*zip_);
    }
    void read_zip(size_t index, std::span<char> into) override { ::read_zip(*zip_, index, into); }
    std::string flatten_hdf5(std::string file, int64_t most_bytes) override {
        return ::flatten_hdf5(std::move(file), most_bytes);
    }

private:
    std::string path_;
    OpenZip zip_;
};
