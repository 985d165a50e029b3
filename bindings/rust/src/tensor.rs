use crate::error::check;
use crate::ffi::{self, count, size, Handle};
use crate::{sys, Element, ElementType, Engine, Error, Result};
use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr;

const MAX_RANK: usize = 8;

/// Says that a code stands for `(code - shift) / scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantization {
    /// Codes for each unit.
    pub scale: f64,
    /// The code of zero.
    pub shift: f64,
}

/// An array of rank 0 to 8, in any type and layout. Any tensor works with any plan.
///
/// It has memory of its own, or borrows yours mutably for `'memory`. For memory that is only to be
/// read, there is [`TensorView`].
///
/// ```compile_fail,E0505
/// let mut values = vec![0.0; 4];
/// let tensor = rnn::Tensor::wrap(&rnn::Engine::cpu()?, &mut values, &[4])?;
/// drop(values);
/// tensor.as_slice::<f32>()?;
/// # Ok::<(), rnn::Error>(())
/// ```
pub struct Tensor<'memory> {
    handle: Handle<sys::rnn_tensor>,
    memory: PhantomData<&'memory mut [u8]>,
}

// SAFETY: a tensor belongs to no thread, and its elements are plain numbers.
unsafe impl Send for Tensor<'_> {}
// SAFETY: threads may share a tensor while none writes to it, and every write takes `&mut`.
unsafe impl Sync for Tensor<'_> {}

impl Tensor<'static> {
    /// A dense tensor of zero bits, in the engine's memory.
    pub fn new(engine: &Engine, element_type: ElementType, shape: &[usize]) -> Result<Self> {
        let shape = axes(shape);
        // SAFETY: a plain call, which makes a tensor with memory of its own.
        unsafe {
            Self::create(|out| {
                sys::rnn_tensor_create(
                    engine.as_raw(),
                    element_type as i32,
                    shape.as_ptr(),
                    count(&shape),
                    out,
                )
            })
        }
    }
}

impl<'memory> Tensor<'memory> {
    /// A dense tensor at the start of a slice.
    pub fn wrap<T: Element>(
        engine: &Engine,
        data: &'memory mut [T],
        shape: &[usize],
    ) -> Result<Self> {
        // SAFETY: the slice is borrowed mutably for `'memory`.
        unsafe { Self::wrap_raw(engine, data, shape, None) }
    }

    /// A tensor whose axes lie in any order and may have gaps, but do not overlap.
    /// Strides count elements.
    pub fn wrap_strided<T: Element>(
        engine: &Engine,
        data: &'memory mut [T],
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self> {
        // SAFETY: the slice is borrowed mutably for `'memory`.
        unsafe { Self::wrap_raw(engine, data, shape, Some(strides)) }
    }

    /// Points a tensor that wraps a slice at another, of the same type. It is real time.
    pub fn set_data<T: Element>(&mut self, data: &'memory mut [T]) -> Result<()> {
        // SAFETY: the slice is borrowed mutably for `'memory`.
        unsafe { self.set_raw_data(data) }
    }

    /// Copies a tensor of the same shape, rounding to the nearest that this one can hold.
    pub fn copy_from(&mut self, source: &Tensor<'_>) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_tensor_copy(source.as_raw(), self.as_raw()) })
    }

    /// Says what the codes of a u8, s8 or s16 tensor stand for. They are no numbers without it.
    pub fn set_quantization(&mut self, quantization: Quantization) -> Result<()> {
        let Quantization { scale, shift } = quantization;
        // SAFETY: a plain call, which leaves the elements alone.
        check(unsafe { sys::rnn_tensor_set_quantization(self.as_raw(), scale, shift) })
    }

    /// What the codes stand for.
    pub fn quantization(&self) -> Result<Quantization> {
        let (mut scale, mut shift) = (0.0, 0.0);
        // SAFETY: a plain call.
        check(unsafe { sys::rnn_tensor_get_quantization(self.as_raw(), &mut scale, &mut shift) })?;
        Ok(Quantization { scale, shift })
    }

    /// What the tensor holds.
    pub fn element_type(&self) -> ElementType {
        ElementType::from_raw(self.query(sys::RNN_TENSOR_TYPE) as i32)
            .expect("the type that this crate gave it")
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.query(sys::RNN_TENSOR_RANK)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.query(sys::RNN_TENSOR_COUNT)
    }

    /// Whether an axis has the size 0.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size of each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.read_axes(sys::rnn_tensor_get_shape).collect()
    }

    /// The elements from one index of each axis to the next.
    pub fn strides(&self) -> Vec<usize> {
        self.read_axes(sys::rnn_tensor_get_strides).collect()
    }

    /// The first element. Device memory is refused: use [`copy_from`](Self::copy_from).
    pub fn data(&self) -> Result<*mut c_void> {
        // SAFETY: a plain call.
        ffi::output(ptr::null_mut(), |out| unsafe {
            sys::rnn_tensor_get_data(self.as_raw(), out)
        })
    }

    /// The elements of a dense tensor of this type, in host memory.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        // SAFETY: nothing writes to the elements while the tensor is borrowed.
        Ok(unsafe { &*self.dense_elements()? })
    }

    /// As [`as_slice`](Self::as_slice), to write.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        // SAFETY: a view never lends its tensor mutably, so the elements are this one's alone.
        Ok(unsafe { &mut *self.dense_elements()? })
    }

    /// The C API's handle, which stays this value's.
    pub fn as_raw(&self) -> *mut sys::rnn_tensor {
        self.handle.raw()
    }

    /// # Safety
    /// On success `create` stores a new tensor, whose elements last for `'memory`. Nothing else
    /// may write to them meanwhile, nor read them unless the result goes into a [`TensorView`].
    pub(crate) unsafe fn create(
        create: impl FnOnce(*mut *mut sys::rnn_tensor) -> sys::rnn_status,
    ) -> Result<Self> {
        Ok(Self {
            // SAFETY: the caller's promise.
            handle: unsafe { Handle::new(sys::rnn_tensor_destroy, create) }?,
            memory: PhantomData,
        })
    }

    /// # Safety
    /// As for [`create`](Self::create), for the elements that the shape and the strides pick.
    /// The library checks that they lie within `data`, and never touches the gaps.
    pub(crate) unsafe fn wrap_raw<T: Element>(
        engine: &Engine,
        data: *mut [T],
        shape: &[usize],
        strides: Option<&[usize]>,
    ) -> Result<Self> {
        let layout = Layout::new(shape, strides)?;
        // SAFETY: the caller's promise; `Element` vouches for the type's size.
        unsafe {
            Self::create(|out| {
                sys::rnn_tensor_wrap(
                    engine.as_raw(),
                    T::TYPE as i32,
                    layout.shape(),
                    layout.strides(),
                    layout.rank(),
                    data.cast(),
                    size(data.len()),
                    out,
                )
            })
        }
    }

    /// # Safety
    /// As for [`wrap_raw`](Self::wrap_raw).
    unsafe fn set_raw_data<T: Element>(&mut self, data: *mut [T]) -> Result<()> {
        self.check_holds::<T>()?;
        // SAFETY: the caller's promise; the library checks the count.
        check(unsafe { sys::rnn_tensor_set_data(self.as_raw(), data.cast(), size(data.len())) })
    }

    /// A dense copy of a batch-first input, with its first two axes swapped.
    pub(crate) fn to_steps_first(&self) -> Result<Tensor<'static>> {
        match self.rank() {
            2 => self.swapped_copy::<i32>(),
            _ => self.swapped_copy::<f32>(),
        }
    }

    fn swapped_copy<T: Element>(&self) -> Result<Tensor<'static>> {
        let swapped = |mut axes: Vec<usize>| {
            axes.swap(0, 1);
            axes
        };
        let cpu = Engine::cpu()?;
        let mut copy = Tensor::new(&cpu, T::TYPE, &swapped(self.shape()))?;
        let strides = swapped(copy.strides());
        Tensor::wrap_strided(&cpu, copy.as_mut_slice::<T>()?, &self.shape(), &strides)?
            .copy_from(self)?;
        Ok(copy)
    }

    fn query(&self, key: i32) -> usize {
        // SAFETY: a plain call.
        ffi::property(|out| unsafe { sys::rnn_tensor_query(self.as_raw(), key, out) })
    }

    /// It allocates nothing, so that a real-time loop may read an output's elements.
    fn read_axes(
        &self,
        read: unsafe extern "C" fn(*const sys::rnn_tensor, *mut i64, i64) -> sys::rnn_status,
    ) -> impl DoubleEndedIterator<Item = usize> {
        let (mut axes, rank) = ([0; MAX_RANK], self.rank());
        // SAFETY: a plain call.
        check(unsafe { read(self.as_raw(), axes[..rank].as_mut_ptr(), size(rank)) })
            .expect("the rank is the tensor's own");
        axes.into_iter().take(rank).map(|axis| axis as usize)
    }

    fn check_holds<T: Element>(&self) -> Result<()> {
        let held = self.element_type();
        if held != T::TYPE {
            return Err(Error::invalid_argument(format!(
                "the tensor holds {held}, not {}",
                T::TYPE
            )));
        }
        Ok(())
    }

    /// Aligned and initialized, since the memory is a slice of `T` or the library's own.
    fn dense_elements<T: Element>(&self) -> Result<*mut [T]> {
        self.check_holds::<T>()?;
        let data = self.data()?;
        if self.is_empty() {
            return Ok(ptr::slice_from_raw_parts_mut(ptr::dangling_mut(), 0));
        }
        let sizes = self.read_axes(sys::rnn_tensor_get_shape).rev();
        let mut dense_stride = 1;
        for (size, stride) in sizes.zip(self.read_axes(sys::rnn_tensor_get_strides).rev()) {
            if size > 1 && stride != dense_stride {
                let (shape, strides) = (self.shape(), self.strides());
                return Err(Error::invalid_argument(format!(
                    "the shape {shape:?} with the strides {strides:?} is not dense; copy it to a tensor that is"
                )));
            }
            dense_stride *= size;
        }
        Ok(ptr::slice_from_raw_parts_mut(data.cast(), self.len()))
    }
}

/// A tensor around memory that is only read. It goes wherever a `&Tensor` does, but is no output:
///
/// ```compile_fail,E0596
/// let mut view = rnn::TensorView::wrap(&rnn::Engine::cpu()?, &[1.0, 2.0], &[2])?;
/// view.as_mut_slice::<f32>()?;
/// # Ok::<(), rnn::Error>(())
/// ```
#[derive(Debug)]
pub struct TensorView<'memory>(pub(crate) Tensor<'memory>);

impl<'memory> TensorView<'memory> {
    /// As [`Tensor::wrap`].
    pub fn wrap<T: Element>(engine: &Engine, data: &'memory [T], shape: &[usize]) -> Result<Self> {
        // SAFETY: the slice is borrowed for `'memory`, and goes into a view.
        unsafe { Tensor::wrap_raw(engine, ptr::from_ref(data).cast_mut(), shape, None) }.map(Self)
    }

    /// As [`Tensor::wrap_strided`].
    pub fn wrap_strided<T: Element>(
        engine: &Engine,
        data: &'memory [T],
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Self> {
        // SAFETY: the slice is borrowed for `'memory`, and goes into a view.
        unsafe { Tensor::wrap_raw(engine, ptr::from_ref(data).cast_mut(), shape, Some(strides)) }
            .map(Self)
    }

    /// As [`Tensor::set_data`].
    pub fn set_data<T: Element>(&mut self, data: &'memory [T]) -> Result<()> {
        // SAFETY: the slice is borrowed for `'memory`, and goes into a view.
        unsafe { self.0.set_raw_data(ptr::from_ref(data).cast_mut()) }
    }

    /// As [`Tensor::set_quantization`].
    pub fn set_quantization(&mut self, quantization: Quantization) -> Result<()> {
        self.0.set_quantization(quantization)
    }
}

// DerefMut would let safe code write to shared memory.
impl<'memory> Deref for TensorView<'memory> {
    type Target = Tensor<'memory>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A shape and strides for the C API, which takes one rank for both.
pub(crate) struct Layout {
    shape: Vec<i64>,
    strides: Option<Vec<i64>>,
}

impl Layout {
    pub(crate) fn new(shape: &[usize], strides: Option<&[usize]>) -> Result<Self> {
        match strides {
            Some(strides) if strides.len() != shape.len() => Err(Error::invalid_argument(format!(
                "the strides {strides:?} and the shape {shape:?} differ in rank"
            ))),
            _ => Ok(Self {
                shape: axes(shape),
                strides: strides.map(axes),
            }),
        }
    }

    pub(crate) fn shape(&self) -> *const i64 {
        self.shape.as_ptr()
    }

    pub(crate) fn strides(&self) -> *const i64 {
        self.strides.as_ref().map_or(ptr::null(), Vec::as_ptr)
    }

    pub(crate) fn rank(&self) -> i64 {
        count(&self.shape)
    }
}

fn axes(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().copied().map(size).collect()
}
