#include "readers/readers.hpp"

#include <zip.h>

using rnnc::fail, rnnc::in_quotes;

struct ZipFile {
    std::unique_ptr<zip_t, decltype(&zip_discard)> archive;
};

OpenZip open_zip(const std::string &path) {
    int code = 0;
    ZipFile zip{{zip_open(path.c_str(), ZIP_RDONLY, &code), zip_discard}};
    if (zip.archive) return std::make_shared<ZipFile>(std::move(zip));
    if (code == ZIP_ER_MEMORY) throw std::bad_alloc();
    fail(RNN_BAD_FILE, "the zip archive is cut off or damaged; copy or download it again");
}

std::vector<rnnc::importer::ZipMember> list_zip(ZipFile &zip) {
    std::vector<rnnc::importer::ZipMember> members;
    for (int64_t index = 0; index < zip_get_num_entries(zip.archive.get(), 0); ++index) {
        zip_stat_t facts;
        if (zip_stat_index(zip.archive.get(), index, 0, &facts) != 0)
            fail(RNN_BAD_FILE, "the zip archive is damaged: ", zip_strerror(zip.archive.get()));
        members.push_back({facts.name, static_cast<int64_t>(facts.size)});
    }
    return members;
}

void read_zip(ZipFile &zip, size_t index, std::span<char> into) {
    zip_t *archive = zip.archive.get();
    zip_stat_t facts;
    zip_stat_index(archive, index, 0, &facts);
    const auto refuse = [&](const char *cause) {
        fail(RNN_BAD_FILE, "the member ", in_quotes(facts.name), " cannot be unpacked: ", cause);
    };
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
        zip_fopen_index(archive, index, 0), zip_fclose);
    if (!file) refuse(zip_strerror(archive));
    const zip_int64_t got = zip_fread(file.get(), into.data(), into.size());
    // Reading past the end checks the CRC, for which PyTorch may have written 0.
    char beyond = 0;
    const zip_int64_t more = got < 0 || facts.crc == 0 ? 0 : zip_fread(file.get(), &beyond, 1);
    if (got < 0 || more < 0) refuse(zip_file_strerror(file.get()));
    if (got != std::ssize(into) || more != 0) refuse("it has another size than the archive says");
}

std::string make_zip(const std::map<std::string, std::string> &members) {
    const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> buffer(
        zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
    zip_t *archive = zip_open_from_source(buffer.get(), ZIP_TRUNCATE, nullptr);
    if (archive == nullptr) throw std::bad_alloc();
    zip_source_keep(buffer.get());
    bool is_whole = true;
    for (const auto &[name, bytes] : members) {
        const zip_int64_t index = zip_file_add(
            archive, name.c_str(), zip_source_buffer(archive, bytes.data(), bytes.size(), 0), 0);
        // With a fixed date, 1 January 1980, the same results give the same file.
        is_whole = is_whole && index >= 0 &&
                   zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
                   zip_file_set_dostime(archive, index, 0, 0x21, 0) == 0;
    }
    if (!is_whole || zip_close(archive) != 0) {
        const std::string cause = zip_strerror(archive);
        zip_discard(archive);
        fail(RNN_IO_ERROR, "cannot make the zip archive: ", cause);
    }
    zip_stat_t facts;
    zip_source_stat(buffer.get(), &facts);
    std::string bytes(facts.size, '\0');
    if (zip_source_open(buffer.get()) != 0 ||
        zip_source_read(buffer.get(), bytes.data(), bytes.size()) != std::ssize(bytes))
        fail(RNN_IO_ERROR, "cannot make the zip archive");
    return bytes;
}
