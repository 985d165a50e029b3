#include "opencl/driver.hpp"

#include "os/code.hpp"

namespace rnnc::opencl {
namespace {

const SharedLibrary &loader() {
    static const SharedLibrary opened(opencl_loader);
    return opened;
}

const char *name_of_status(cl_int status) {
    switch (status) {
    case CL_DEVICE_NOT_AVAILABLE: return ", CL_DEVICE_NOT_AVAILABLE";
    case CL_COMPILER_NOT_AVAILABLE: return ", CL_COMPILER_NOT_AVAILABLE";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return ", CL_MEM_OBJECT_ALLOCATION_FAILURE";
    case CL_OUT_OF_RESOURCES: return ", CL_OUT_OF_RESOURCES";
    case CL_OUT_OF_HOST_MEMORY: return ", CL_OUT_OF_HOST_MEMORY";
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
        return ", CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST";
    case CL_INVALID_COMMAND_QUEUE: return ", CL_INVALID_COMMAND_QUEUE";
    case CL_INVALID_CONTEXT: return ", CL_INVALID_CONTEXT";
    case CL_INVALID_MEM_OBJECT: return ", CL_INVALID_MEM_OBJECT";
    case CL_INVALID_WORK_GROUP_SIZE: return ", CL_INVALID_WORK_GROUP_SIZE";
    default: return "";
    }
}

} // namespace

const std::string &loader_problem() { return loader().problem(); }

void *find_in_loader(const char *name) {
    void *function = loader().find(name);
    if (function == nullptr)
        fail(RNN_UNSUPPORTED, "no OpenCL 1.2 loader gives ", name, "; install ",
             opencl_loader_source);
    return function;
}

void check(cl_int status, const char *function) {
    if (status == CL_SUCCESS) return;
    const bool lacks_memory =
        status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
    fail(lacks_memory ? RNN_OUT_OF_MEMORY : RNN_DEVICE_ERROR, function, " failed with status ",
         status, name_of_status(status));
}

Driver &cl() {
    static Driver driver;
    return driver;
}

} // namespace rnnc::opencl
