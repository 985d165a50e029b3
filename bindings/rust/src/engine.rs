use crate::ffi::{self, Handle};
use crate::text::owned_text;
use crate::{sys, EngineKind, Isa, Result};

/// A device, for which plans are compiled.
pub struct Engine(pub(crate) Handle<sys::rnn_engine>);

// SAFETY: an engine never changes, and any number of threads may use it.
unsafe impl Send for Engine {}
// SAFETY: as above.
unsafe impl Sync for Engine {}

impl Engine {
    /// How many devices of this kind the machine has.
    pub fn count(kind: EngineKind) -> Result<usize> {
        // SAFETY: a plain call.
        let count = ffi::output(0, |out| unsafe { sys::rnn_engine_count(kind as i32, out) })?;
        Ok(count as usize)
    }

    /// Opens a device. The `RNN_*` environment variables are read now.
    pub fn new(kind: EngineKind, index: usize) -> Result<Self> {
        // SAFETY: a plain call, which makes an engine.
        unsafe {
            Handle::new(sys::rnn_engine_destroy, |out| {
                sys::rnn_engine_create(kind as i32, ffi::index(index), out)
            })
        }
        .map(Self)
    }

    /// The machine's processors.
    pub fn cpu() -> Result<Self> {
        Self::new(EngineKind::Cpu, 0)
    }

    /// The kind of device.
    pub fn kind(&self) -> Result<EngineKind> {
        EngineKind::from_raw(self.query(sys::RNN_ENGINE_KIND)? as i32)
    }

    /// The widest that [`Isa::Best`] reaches.
    pub fn default_isa(&self) -> Result<Isa> {
        Isa::from_raw(self.query(sys::RNN_ENGINE_DEFAULT_ISA)? as i32)
    }

    /// The widest that [`Options::max_isa`](crate::Options::max_isa) can reach.
    pub fn max_isa(&self) -> Result<Isa> {
        Isa::from_raw(self.query(sys::RNN_ENGINE_MAX_ISA)? as i32)
    }

    /// The most threads that a plan uses unless told otherwise.
    pub fn threads(&self) -> usize {
        // SAFETY: a plain call.
        ffi::property(|out| unsafe {
            sys::rnn_engine_query(self.as_raw(), sys::RNN_ENGINE_THREADS, out)
        })
    }

    /// The device, for people.
    pub fn describe(&self) -> String {
        // SAFETY: the text lives as long as the handle.
        unsafe { owned_text(sys::rnn_engine_describe(self.as_raw())) }
    }

    /// The C API's handle, which stays this value's.
    pub fn as_raw(&self) -> *mut sys::rnn_engine {
        self.0.raw()
    }

    fn query(&self, key: i32) -> Result<i64> {
        // SAFETY: a plain call.
        ffi::output(0, |out| unsafe {
            sys::rnn_engine_query(self.as_raw(), key, out)
        })
    }
}
