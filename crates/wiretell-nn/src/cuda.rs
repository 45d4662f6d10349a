//! Finds an NVIDIA GPU. burn panics where something is missing, so each part is looked for first.

use std::path::Path;

use burn_cuda::CudaDevice;
use cudarc::driver::CudaContext;
use wiretell_core::{Error, Result};

pub(crate) fn find(number: usize) -> Result<CudaDevice> {
    let refuse = |reason: String| Err(Error::Usage(format!("--device cuda: {reason}; or use --device cpu")));
    // SAFETY: these only load NVIDIA's own libraries, as burn is about to.
    #[allow(unsafe_code, reason = "loading a library runs its initialisers")]
    let (driver, compiler) =
        unsafe { (cudarc::driver::sys::is_culib_present(), cudarc::nvrtc::sys::is_culib_present()) };
    if !driver {
        return refuse("no NVIDIA driver was found (libcuda). Install one".into());
    }
    if !compiler {
        return refuse(
            "the CUDA toolkit's NVRTC library was not found. Install it and put it on the library path".into(),
        );
    }
    let toolkits = std::env::var("CUDA_PATH")
        .map_or(["/usr/local/cuda", "/opt/cuda", "/usr"].map(String::from).into(), |set| vec![set]);
    if !toolkits.iter().any(|toolkit| Path::new(toolkit).join("include/cuda_runtime.h").exists()) {
        return refuse("the CUDA headers were not found. Set CUDA_PATH to the toolkit's folder".into());
    }
    match CudaContext::device_count() {
        Ok(count) if number < count as usize => Ok(CudaDevice::new(number)),
        Ok(count) => refuse(format!("there is no GPU {number}. Choose one of the {count} found, counted from 0")),
        Err(error) => refuse(format!("the NVIDIA driver does not start ({error}). Check it with nvidia-smi")),
    }
}
