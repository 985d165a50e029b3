//! On the first OpenCL device. One tiny plan serves all, since building kernels takes seconds.

use crate::*;
use rnn::opencl::{self, cl_command_queue, cl_context, cl_device_id, cl_event, cl_mem};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::LazyLock;

const CL_MEM_READ_WRITE: u64 = 1;
const CL_COMPLETE: i32 = 0;
const CL_EVENT_COMMAND_EXECUTION_STATUS: u32 = 0x11d3;

#[link(name = "OpenCL")]
extern "C" {
    fn clCreateCommandQueue(
        context: cl_context,
        device: cl_device_id,
        properties: u64,
        status: *mut i32,
    ) -> cl_command_queue;
    fn clCreateBuffer(
        context: cl_context,
        flags: u64,
        bytes: usize,
        host: *mut c_void,
        status: *mut i32,
    ) -> cl_mem;
    fn clCreateUserEvent(context: cl_context, status: *mut i32) -> cl_event;
    fn clSetUserEventStatus(event: cl_event, status: i32) -> i32;
    fn clGetEventInfo(
        event: cl_event,
        key: u32,
        bytes: usize,
        value: *mut i32,
        written: *mut usize,
    ) -> i32;
    fn clWaitForEvents(count: u32, events: *const cl_event) -> i32;
    fn clReleaseEvent(event: cl_event) -> i32;
    fn clReleaseMemObject(buffer: cl_mem) -> i32;
    fn clReleaseCommandQueue(queue: cl_command_queue) -> i32;
}

const SHAPE: [usize; 3] = [2, 2, 1];
const INPUT: [f32; 4] = [4.0, 8.0, 2.0, 1.0];
const OUTPUT: [f32; 4] = [4.0, 8.0, 4.0, 5.0];

/// The engine is around a context and a device that it did not make, and that outlive their maker.
static DEVICE: LazyLock<(Engine, Plan)> = LazyLock::new(|| {
    let create = || {
        let maker = Engine::new(EngineKind::OpenCl, 0)?;
        // SAFETY: the maker keeps both alive for the call.
        let engine =
            unsafe { opencl::create_engine(opencl::context(&maker)?, opencl::device(&maker)?) }?;
        assert_eq!(opencl::context(&engine)?, opencl::context(&maker)?);
        let plan = Plan::with_options(&engine, &halving_model()?, Options::new().training(true))?;
        Ok::<_, Error>((engine, plan))
    };
    create().unwrap()
});

fn on_device(values: [f32; 4]) -> Result<Tensor<'static>> {
    let mut tensor = Tensor::new(&DEVICE.0, ElementType::F32, &SHAPE)?;
    tensor.copy_from(&*TensorView::wrap(&DEVICE.0, &values, &SHAPE)?)?;
    Ok(tensor)
}

fn on_host(tensor: &Tensor<'_>) -> Result<[f32; 4]> {
    let mut values = [0.0; 4];
    Tensor::wrap(&DEVICE.0, &mut values, &SHAPE)?.copy_from(tensor)?;
    Ok(values)
}

#[test]
fn slices_and_device_tensors_run_without_unsafe() -> Result<()> {
    let (engine, plan) = &*DEVICE;
    assert!(Engine::count(EngineKind::OpenCl)? >= 1);
    assert_eq!(engine.kind()?, EngineKind::OpenCl);
    let mut session = Session::new(plan)?;
    assert_eq!(session.run(2, 2, &INPUT, CallFlags::NONE)?, OUTPUT);

    let mut output = on_device([0.0; 4])?;
    session.execute_tensors(&on_device(INPUT)?, &mut output, CallFlags::NONE)?;
    assert_eq!(on_host(&output)?, OUTPUT);
    let kind = ErrorKind::InvalidState;
    assert_refused(output.as_slice::<f32>(), kind, "device's memory");
    Ok(())
}

#[test]
fn work_is_queued_on_the_callers_objects() -> Result<()> {
    let (engine, plan) = &*DEVICE;
    let (context, device) = (opencl::context(engine)?, opencl::device(engine)?);
    let (input, gradient) = (on_device(INPUT)?, on_device([1.0, 2.0, 4.0, 8.0])?);
    let mut input_gradient = on_device([0.0; 4])?;

    // SAFETY: each object is live until it is released, and results are read after the last event.
    unsafe {
        let queue = clCreateCommandQueue(context, device, 0, null_mut());
        let buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4 * 9, null_mut(), null_mut());
        let mut session = opencl::create_session(plan, queue)?;
        let strides = Some(&[1, 4, 1][..]);
        let mut output = opencl::wrap_tensor(engine, ElementType::F32, &SHAPE, strides, buffer, 3)?;
        assert_eq!(opencl::queue(&session)?, queue);
        assert_eq!(opencl::buffer(&output)?, (buffer, 3));
        assert_eq!(output.strides(), [1, 4, 1]);
        assert_eq!(clReleaseCommandQueue(queue), 0);
        assert_eq!(clReleaseMemObject(buffer), 0);

        let start = clCreateUserEvent(context, null_mut());
        let executed =
            opencl::execute(&mut session, &input, &mut output, CallFlags::NONE, &[start])?;
        let record = session.take_record()?;
        let finished = opencl::backward(
            &mut session,
            Some(&record),
            &gradient,
            Some(&mut input_gradient),
            CallFlags::NONE,
            &[executed],
        )?;
        let (key, mut status) = (CL_EVENT_COMMAND_EXECUTION_STATUS, CL_COMPLETE);
        let asked = clGetEventInfo(executed, key, 4, &mut status, null_mut());
        assert_eq!(clSetUserEventStatus(start, CL_COMPLETE), 0);
        assert_eq!(clWaitForEvents(1, &finished), 0);
        assert!(asked == 0 && status > CL_COMPLETE, "it did not wait");
        for event in [start, executed, finished] {
            assert_eq!(clReleaseEvent(event), 0);
        }
        assert_eq!(on_host(&output)?, OUTPUT);
        assert_eq!(session.flat_gradient()?, [76.0, 80.0]);
    }
    assert_eq!(on_host(&input_gradient)?, [3.0, 6.0, 4.0, 8.0]);
    Ok(())
}

#[test]
fn the_cpus_handles_have_no_opencl_objects() -> Result<()> {
    let engine = Engine::cpu()?;
    assert_invalid(opencl::context(&engine), "the engine is the CPU's");
    assert_invalid(opencl::queue(&halving_session()?), "session is the CPU's");
    let tensor = Tensor::new(&engine, ElementType::F32, &[1])?;
    assert_invalid(opencl::buffer(&tensor), "host's memory");
    Ok(())
}
