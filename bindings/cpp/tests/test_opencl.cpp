// On the first OpenCL device. One tiny plan serves all, since building kernels takes seconds.
#include <rnn_opencl.hpp>

#include "support.hpp"

namespace {

using Four = std::array<float, 4>;
constexpr Four inputs{4, 8, 2, 1};
constexpr Four outputs{4, 8, 4, 5};

// Around a context and a device that it did not make, and that outlive their maker.
Engine borrowing_engine() {
    const Engine maker(EngineKind::opencl);
    return opencl::create_engine(opencl::context(maker), opencl::device(maker));
}

struct Device {
    Engine engine = borrowing_engine();
    Plan plan{engine, halving_model(), {.training = true}};

    Tensor upload(const Four &values) const {
        Tensor tensor(engine, ElementType::f32, {2, 2, 1});
        tensor.copy_from(TensorView::wrap(engine, values, {2, 2, 1}));
        return tensor;
    }
    Four download(const Tensor &tensor) const {
        Four values{};
        Tensor::wrap(engine, values, {2, 2, 1}).copy_from(tensor);
        return values;
    }
};

void spans_and_device_tensors_run(void **state) {
    const auto &device = *static_cast<const Device *>(*state);
    EXPECT(Engine::count(EngineKind::opencl) >= 1 && device.engine.kind() == EngineKind::opencl);
    Session session(device.plan);
    EXPECT(std::ranges::equal(session.run(2, 2, inputs), outputs));

    Tensor output = device.upload({});
    session.execute(device.upload(inputs), output);
    EXPECT(device.download(output) == outputs);
    EXPECT_REFUSED(invalid_state, "device's memory", output.as_span<float>());
}

void work_is_queued_on_the_callers_objects(void **state) {
    const auto &device = *static_cast<const Device *>(*state);
    cl_context context = opencl::context(device.engine);
    cl_command_queue queue =
        clCreateCommandQueue(context, opencl::device(device.engine), 0, nullptr);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 9 * sizeof(float), nullptr, nullptr);
    Session session = opencl::create_session(device.plan, queue);
    Tensor output =
        opencl::wrap_tensor(device.engine, ElementType::f32, {2, 2, 1}, {1, 4, 1}, buffer, 3);
    EXPECT(opencl::queue(session) == queue && output.strides() == Sizes{1, 4, 1});
    EXPECT(opencl::buffer(output) == std::pair<cl_mem, int64_t>{buffer, 3});
    EXPECT(clReleaseCommandQueue(queue) == CL_SUCCESS && clReleaseMemObject(buffer) == CL_SUCCESS);

    const Tensor input = device.upload(inputs);
    const Tensor gradient = device.upload({1, 2, 4, 8});
    Tensor input_gradient = device.upload({});
    cl_event start = clCreateUserEvent(context, nullptr);
    cl_event executed = nullptr;
    cl_event finished = nullptr;
    opencl::execute(session, input, output, CallFlags::none, {&start, 1}, &executed);
    opencl::backward(session, gradient);
    const Record record = session.take_record();
    opencl::backward(session, record, gradient, &input_gradient, CallFlags::accumulate,
                     {&executed, 1}, &finished);
    cl_int status = CL_COMPLETE;
    clGetEventInfo(executed, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    EXPECT(clSetUserEventStatus(start, CL_COMPLETE) == CL_SUCCESS);
    EXPECT(clWaitForEvents(1, &finished) == CL_SUCCESS && status > CL_COMPLETE);
    for (cl_event event : {start, executed, finished}) EXPECT(clReleaseEvent(event) == CL_SUCCESS);

    EXPECT(device.download(output) == outputs);
    EXPECT(device.download(input_gradient) == Four{3, 6, 4, 8});
    EXPECT(session.flat_gradient() == Floats{2 * 76, 2 * 80});
}

void the_cpus_handles_have_no_opencl_objects(void **) {
    const Engine engine;
    EXPECT_REFUSED(invalid_argument, "engine is the CPU's", opencl::context(engine));
    EXPECT_REFUSED(invalid_argument, "session is the CPU's",
                   opencl::queue(session_of(halving_model())));
    EXPECT_REFUSED(invalid_argument, "host's memory",
                   opencl::buffer(Tensor(engine, ElementType::f32, {1})));
}

} // namespace

int main() try {
    Device device;
    const CMUnitTest tests[] = {
        cmocka_unit_test_prestate(spans_and_device_tensors_run, &device),
        cmocka_unit_test_prestate(work_is_queued_on_the_callers_objects, &device),
        cmocka_unit_test(the_cpus_handles_have_no_opencl_objects),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
} catch (const std::exception &error) {
    print_error("%s\n", error.what());
    return 1;
}
