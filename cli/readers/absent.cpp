#include "readers/readers.hpp"

namespace {

[[noreturn, maybe_unused]] void fail_without(const char *format, const char *library,
                                             const char *package, const char *other_way) {
    rnnc::fail(RNN_UNSUPPORTED, "this rnn was built without ", library, ", which it needs for ",
               format, "; install that (on Debian, ", package, ") and build rnn again, or ",
               other_way);
}

} // namespace

#ifndef RNN_WITH_ZIP
[[noreturn]] static void fail_without_zip() {
    fail_without("zip archives such as .keras, .pt and .npz", "libzip", "libzip-dev",
                 "load a model with the Python package and save it, and give arrays as .npy");
}
OpenZip open_zip(const std::string & /*path*/) { fail_without_zip(); }
std::vector<rnnc::importer::ZipMember> list_zip(ZipFile & /*zip*/) { fail_without_zip(); }
void read_zip(ZipFile & /*zip*/, size_t /*index*/, std::span<char> /*into*/) { fail_without_zip(); }
std::string make_zip(const std::map<std::string, std::string> & /*members*/) { fail_without_zip(); }
#endif

#ifndef RNN_WITH_HDF5
std::string flatten_hdf5(std::string /*file*/, int64_t /*most_bytes*/) {
    fail_without("Keras's files", "HDF5", "libhdf5-dev",
                 "load the model with the Python package and save it");
}
#endif

#ifndef RNN_WITH_SNDFILE
Sound open_wav(rnnc::Source /*file*/) {
    fail_without("WAV files", "libsndfile", "libsndfile1-dev", "give the samples as .npy");
}
#endif
