// The entry points for the library as a whole, and for engines.
#include "cpu/engine.hpp"
#include "api/barrier.hpp"
#include "api/handles.hpp"
#include "model/constants.hpp"
#ifndef RNN_WITHOUT_OPENCL
#include "opencl/engine.hpp"
#endif

using namespace rnnc;

namespace {

bool is_cpu(int32_t kind) {
    return check_constant(Family::engine_kind, "kind", kind) == RNN_ENGINE_CPU;
}

#ifdef RNN_WITHOUT_OPENCL
int32_t count_devices() { return 0; }
std::shared_ptr<const Engine> create_device_engine(int32_t /*index*/) {
    fail(RNN_UNSUPPORTED, "this build of the library has no OpenCL");
}
#else
int32_t count_devices() { return static_cast<int32_t>(opencl::list_devices().size()); }
std::shared_ptr<const Engine> create_device_engine(int32_t index) {
    return opencl::create_engine(index);
}
#endif

} // namespace

const char *rnn_version() { return RNN_VERSION_TEXT; }

const char *rnn_constant_name(int32_t constant) { return constant_name(constant); }

rnn_status rnn_engine_count(int32_t kind, int32_t *count) {
    return guarded([&] { required(count, "count") = is_cpu(kind) ? 1 : count_devices(); });
}

rnn_status rnn_engine_create(int32_t kind, int32_t index, rnn_engine **engine) {
    return create(engine, "engine", [&]() -> std::shared_ptr<const Engine> {
        if (!is_cpu(kind)) return create_device_engine(index);
        if (index != 0)
            fail(RNN_INVALID_ARGUMENT, "index is ", index, "; expected 0, the only cpu engine");
        return cpu::create_engine();
    });
}

rnn_status rnn_engine_query(const rnn_engine *engine, int32_t key, int64_t *value) {
    return guarded(
        [&] { required(value, "value") = required(engine, "engine").engine->query(key); });
}

const char *rnn_engine_describe(const rnn_engine *engine) {
    return engine != nullptr ? engine->engine->description().c_str() : "";
}

void rnn_engine_destroy(rnn_engine *engine) { delete engine; }
