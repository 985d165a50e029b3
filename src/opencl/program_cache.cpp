#include "opencl/program_cache.hpp"

#include <algorithm>

namespace rnnc::opencl {

ProgramCache::ProgramCache(cl_context context, cl_device_id device, std::string preamble,
                           std::string options)
    : context_(context), device_(device), preamble_(std::move(preamble)),
      options_(std::move(options)) {}

const Kernel &ProgramCache::kernel(const std::string &source, const std::string &name) {
    const std::lock_guard lock(mutex_);
    Program &program = programs_[source];
    if (!program.handle) program.handle = load_or_build(preamble_ + source);
    Kernel &kernel = program.kernels[name];
    if (!kernel.handle) kernel.handle.reset(cl().CreateKernel(program.handle.get(), name.c_str()));
    return kernel;
}

Owned<cl_program> ProgramCache::load_or_build(const std::string &source) const {
    if (!disk_.is_on()) return build(source);
    std::string key;
    for (const cl_device_info what : {CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION})
        key += ask_text(cl().GetDeviceInfo, device_, what) + '\n';
    key += options_ + '\n' + source;
    if (Owned<cl_program> loaded = load(disk_.find(key))) return loaded;
    Owned<cl_program> built = build(source);
    disk_.store(key, binary_of(built.get()));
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
