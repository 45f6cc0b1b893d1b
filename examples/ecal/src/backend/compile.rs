//! Compiles the kernels with NVRTC, which needs no driver and no GPU.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};

use anyhow::{Context, Result, anyhow, ensure};
use cudarc::nvrtc::{result, sys};

use crate::conditions::Conditions;
use crate::digi::{Digi, Hit};

/// Threads in a block. A kernel may take 255 registers a thread, of the 65,536 that a block has.
pub const BLOCK: u32 = 64;

const SOURCE: &str = include_str!("kernels.cu");
const FUNCTIONS: &str = "nvrtcCreateProgram nvrtcCompileProgram nvrtcDestroyProgram nvrtcGetCUBIN \
    nvrtcGetCUBINSize nvrtcGetPTX nvrtcGetPTXSize nvrtcGetProgramLog nvrtcGetProgramLogSize";

pub struct Compiled {
    /// Machine code for the architecture.
    pub cubin: Vec<u8>,
    /// Code that a driver can compile for that architecture or a later one.
    pub ptx: String,
    /// The assembler's account of registers and stack.
    pub log: String,
}

struct Program(sys::nvrtcProgram);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is live, and nothing uses it again.
        _ = unsafe { result::destroy_program(self.0) };
    }
}

/// Compiles for a compute capability such as 75 or 90.
#[tickscope::profile(name = "compile kernels")]
pub fn compile(architecture: u32) -> Result<Compiled> {
    // cudarc panics where a library or a function is missing, so look first.
    // SAFETY: loading NVRTC runs only its own initialisers, and no symbol found here is called.
    unsafe {
        ensure!(sys::is_culib_present(), "libnvrtc was not found; put it on the library path");
        for function in FUNCTIONS.split_whitespace() {
            ensure!(
                sys::culib().get::<*const ()>(function.as_bytes()).is_ok(),
                "libnvrtc is too old: it lacks {function}"
            );
        }
    }
    let source = CString::new(SOURCE)?;
    let program = Program(result::create_program(&source, Some(c"kernels.cu"))?);
    let options = [
        format!("--gpu-architecture=sm_{architecture}"),
        "--ptxas-options=--verbose".to_owned(),
        format!(
            "-DHOST_SIZES={},{},{}",
            size_of::<Conditions>(),
            size_of::<Digi>(),
            size_of::<Hit>()
        ),
    ];
    // SAFETY: the program and its source are live. NVRTC ends its texts with a zero byte, and
    // writes as many bytes of machine code as it announces.
    unsafe {
        let text = |text: Vec<_>| CStr::from_ptr(text.as_ptr()).to_string_lossy().into_owned();
        let compiled = result::compile_program(program.0, &options);
        let log = text(result::get_program_log(program.0)?);
        compiled
            .map_err(|_| anyhow!("{}", log.trim()))
            .with_context(|| format!("NVRTC cannot compile for sm_{architecture}"))?;

        let mut size = 0;
        sys::nvrtcGetCUBINSize(program.0, &mut size).result()?;
        let mut cubin = vec![0_u8; size];
        sys::nvrtcGetCUBIN(program.0, cubin.as_mut_ptr().cast()).result()?;
        Ok(Compiled { cubin, ptx: text(result::get_ptx(program.0)?), log })
    }
}
