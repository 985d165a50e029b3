#include "opencl/program_cache.hpp"

#include "opencl/sources.hpp"
#include "os/environment.hpp"
#include "os/file.hpp"
#include "os/paths.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace rnnc::opencl {
namespace {

// A file is the key, this line, and the binary. A driver may crash on a damaged one.
std::string checksum_line(std::string_view binary) {
    return concat("\n", std::hash<std::string_view>()(binary), "\n");
}

// The disk only saves time, so a file that cannot be read or written, or is damaged, counts as
// absent.
std::string read_binary(const std::filesystem::path &path, const std::string &key) {
    constexpr int64_t largest_file = 256 << 20;
    try {
        const Source file = file_source(utf8_of(path).c_str());
        const std::string text = file.text(0, std::min(file.size, largest_file));
        const size_t start = text.find('\n', key.size() + 1) + 1;
        const std::string binary = text.substr(start);
        return text.starts_with(key + checksum_line(binary)) ? binary : "";
    } catch (const Error &) {
        return "";
    }
}

void write_binary(const std::filesystem::path &path, const std::string &key,
                  const std::string &binary) {
    std::error_code ignored;
    std::filesystem::create_directories(path.parent_path(), ignored);
    const std::string text = key + checksum_line(binary) + binary;
    try {
        replace_file(utf8_of(path).c_str(), std::array{std::as_bytes(std::span(text))});
    } catch (const Error &) { // NOLINT(bugprone-empty-catch): the next build will take longer
    }
}

std::string definitions_of(const Tuning &tuning) {
    return concat(define("ITEMS", tuning.items()),
                  define("ITEM_BITS", std::countr_zero<uint64_t>(tuning.items())),
                  define("SIDE", tuning.side), define("TILE_EACH", tuning.tile_each),
                  define("SLICED_ROWS", tuning.sliced_rows),
                  define("STACKED_ROWS", tuning.stacked_rows), define("PART_GAP", part_gap),
                  define("STRIP", strip_depth), define("MOST_PARTS", most_parts),
                  define("READS_AHEAD", int{tuning.reads_ahead}));
}

} // namespace

ProgramCache::ProgramCache(cl_context context, cl_device_id device, const Tuning &tuning,
                           std::string preamble, std::string options)
    : context_(context), device_(device), tuning_(tuning), preamble_(std::move(preamble)),
      options_(std::move(options)), folder_(path_named(cache_folder())) {}

const Kernel *ProgramCache::kernel(const SourceFor &source, const std::string &name) {
    const std::lock_guard lock(mutex_);
    const Kernel *kernel = kernel_with(tuning_, source, name);
    while (kernel != nullptr && kernel->tuning.items() > kernel->most_items) {
        if (kernel->most_items < least_items)
            fail(RNN_UNSUPPORTED, "the driver allows groups of ",
                 counted(kernel->most_items, "item"), " in the kernel ", name,
                 "; the engine needs ", least_items);
        Tuning narrower = kernel->tuning;
        while (narrower.items() > kernel->most_items) narrower = narrower.narrowed();
        kernel = kernel_with(narrower, source, name);
    }
    // An engine's first kernel is the copy, which is the lightest. The others start from its
    // groups, so that a driver with one low limit for all kernels does not build each of them
    // twice.
    if (kernel != nullptr && !std::exchange(has_built_, true)) tuning_ = kernel->tuning;
    return kernel;
}

const Kernel *ProgramCache::kernel_with(const Tuning &tuning, const SourceFor &source,
                                        const std::string &name) {
    const std::string own = source(tuning);
    if (own.empty()) return nullptr;
    const std::string text = concat(definitions_of(tuning), preamble_, own);
    Program &program = programs_[text];
    if (!program.handle) program.handle = load_or_build(text);
    Kernel &kernel = program.kernels[name];
    if (kernel.handle) return &kernel;
    Owned<cl_kernel> handle(cl().CreateKernel(program.handle.get(), name.c_str()));
    kernel.most_items = static_cast<int64_t>(
        ask<size_t>(cl().GetKernelWorkGroupInfo, handle.get(), device_, CL_KERNEL_WORK_GROUP_SIZE));
    kernel.tuning = tuning;
    kernel.handle = std::move(handle);
    return &kernel;
}

Owned<cl_program> ProgramCache::load_or_build(const std::string &source) const {
    if (folder_.empty()) return build(source);
    std::string key;
    for (const cl_device_info what : {CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION})
        key += ask_text(cl().GetDeviceInfo, device_, what) + '\n';
    key += options_ + '\n' + source;
    const std::filesystem::path path = folder_ / concat(std::hash<std::string>()(key), ".bin");
    if (Owned<cl_program> loaded = load(read_binary(path, key))) return loaded;
    Owned<cl_program> built = build(source);
    write_binary(path, key, binary_of(built.get()));
    return built;
}

// Null if there is none, or the driver no longer takes it.
Owned<cl_program> ProgramCache::load(const std::string &binary) const {
    if (binary.empty()) return nullptr;
    const auto *bytes = reinterpret_cast<const unsigned char *>(binary.data());
    const size_t size = binary.size();
    Owned<cl_program> program(cl().CreateProgramWithBinary.unchecked(context_, 1, &device_, &size,
                                                                     &bytes, nullptr, nullptr));
    const bool works =
        program && cl().BuildProgram.unchecked(program.get(), 1, &device_, options_.c_str(),
                                               nullptr, nullptr) == CL_SUCCESS;
    return works ? std::move(program) : nullptr;
}

Owned<cl_program> ProgramCache::build(const std::string &source) const {
    const char *text = source.c_str();
    Owned<cl_program> program(cl().CreateProgramWithSource(context_, 1, &text, nullptr));
    const cl_int status =
        cl().BuildProgram.unchecked(program.get(), 1, &device_, options_.c_str(), nullptr, nullptr);
    if (status == CL_BUILD_PROGRAM_FAILURE)
        fail(RNN_DEVICE_ERROR, "the driver could not build a kernel; its log says: ",
             ask_text(cl().GetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG));
    check(status, cl().BuildProgram.name);
    return program;
}

// A program has a binary for each device of the caller's context, though only ours was built.
std::string ProgramCache::binary_of(cl_program program) const {
    const auto devices = ask_list<cl_device_id>(cl().GetProgramInfo, program, CL_PROGRAM_DEVICES);
    const auto sizes = ask_list<size_t>(cl().GetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
    std::vector<std::string> binaries;
    std::vector<char *> starts;
    binaries.reserve(sizes.size());
    starts.reserve(sizes.size());
    for (const size_t size : sizes) starts.push_back(binaries.emplace_back(size, '\0').data());
    cl().GetProgramInfo(program, CL_PROGRAM_BINARIES, starts.size() * sizeof(char *),
                        static_cast<void *>(starts.data()), nullptr);
    const size_t ours = std::ranges::find(devices, device_) - devices.begin();
    return ours < binaries.size() ? binaries[ours] : "";
}

} // namespace rnnc::opencl
