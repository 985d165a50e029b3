"""On the first OpenCL device. One tiny plan serves all, since building kernels takes seconds."""

import ctypes
import pickle
from ctypes import byref, c_int32, c_size_t, c_uint64, c_void_p

import numpy as np
import pytest
import rnn_c
from rnn_c import Tensor, opencl
from support import GRADIENT_TOLERANCE, assert_close, create_model, create_session, uniform

MODEL = create_model("vanilla", 2, 3)
X, OUTPUT_GRADIENT = uniform(4, 2, 2), uniform(4, 2, 3, seed=1)
CL = ctypes.CDLL("libOpenCL.so.1")


def create_object(function, *arguments):
    status, function.restype = c_int32(), c_void_p
    created = function(*arguments, byref(status))
    assert status.value == 0
    return created


@pytest.fixture(scope="module")
def engine():
    """Around a context and a device that it did not make, and that outlive their maker."""
    assert rnn_c.Engine.count("opencl") >= 1
    with rnn_c.Engine("opencl") as maker:
        objects = opencl.get_context(maker), opencl.get_device(maker)
        engine = opencl.create_engine(*objects)
    assert (opencl.get_context(engine), opencl.get_device(engine)) == objects
    assert engine.kind is rnn_c.EngineKind.OPENCL
    return engine


@pytest.fixture(scope="module")
def plan(engine):
    return rnn_c.Plan(MODEL, engine, training=True)


def on_device(array, engine):
    tensor = Tensor(array.shape, engine=engine)
    tensor.copy_from(array)
    return tensor


def on_host(tensor):
    array = np.empty(tensor.shape, np.float32)
    tensor.copy_to(array)
    return array


def test_arrays_and_device_tensors_give_the_cpus_result(engine, plan):
    session, right = rnn_c.Session(plan), create_session(MODEL).execute(X, lengths=[4, 2])
    assert_close(session.execute(X, lengths=[4, 2]), right)
    assert_close(session.execute(on_device(X, engine), lengths=[4, 2]), right)
    out = session.execute(X, lengths=[4, 2], out=Tensor(right.shape, engine=engine))
    assert_close(on_host(out), right)
    with pytest.raises(rnn_c.Error, match="rnn_tensor_get_data"):
        out.numpy()
    with pytest.raises(TypeError, match="on a device, so bring it to the host"):
        pickle.dumps(out)


def test_the_callers_queue_buffer_and_events(engine, plan):
    context, device = c_void_p(opencl.get_context(engine)), c_void_p(opencl.get_device(engine))
    queue = create_object(CL.clCreateCommandQueue, context, device, c_uint64(0))
    buffer = create_object(CL.clCreateBuffer, context, c_uint64(1), c_size_t(4 * 29), None)
    session = opencl.create_session(plan, queue)
    output = opencl.wrap_tensor(engine, buffer, (4, 2, 3), strides=(3, 12, 1), offset=5)
    assert (opencl.get_queue(session), opencl.get_buffer(output)) == (queue, (buffer, 5))
    assert output.strides == (3, 12, 1)

    x, gradient = on_device(X, engine), on_device(OUTPUT_GRADIENT, engine)
    input_gradient = Tensor(X.shape, engine=engine)
    assert opencl.execute(session, x, out=output, record=False) is None
    executed = opencl.execute(session, x, out=output, event=True)
    finished = opencl.backward(session, gradient, out=input_gradient, wait=[executed], event=True)
    assert CL.clWaitForEvents(1, byref(c_void_p(finished))) == 0

    cpu = create_session(MODEL, training=True)
    assert_close(on_host(output), cpu.execute(X))
    right = cpu.backward(OUTPUT_GRADIENT, input_gradient=True)
    assert_close(on_host(input_gradient), right, GRADIENT_TOLERANCE)
    assert_close(session.get_flat_gradient(), cpu.get_flat_gradient(), GRADIENT_TOLERANCE)
    for event in executed, finished:
        assert CL.clReleaseEvent(c_void_p(event)) == 0
    assert CL.clReleaseMemObject(c_void_p(buffer)) == CL.clReleaseCommandQueue(c_void_p(queue)) == 0


def test_refusals(engine):
    with pytest.raises(rnn_c.Error, match="rnn_opencl_engine_get_context"):
        opencl.get_context(rnn_c.Engine("cpu"))
    with pytest.raises(TypeError, match="context is a str"):
        opencl.create_engine("context", 0)
    with pytest.raises(ValueError, match="one for each axis"):
        opencl.wrap_tensor(engine, 0, (2, 2), strides=[1])
