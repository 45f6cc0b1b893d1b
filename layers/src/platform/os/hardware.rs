//! The machine in words, so that a comparison can tell when two runs were on different ones.

use std::fs::File;
use std::io::Read;

/// The processor, and how many cores the process may use.
pub(crate) fn hardware() -> String {
    let model = native::model().or_else(listed_model).filter(|model| !model.is_empty());
    let model = model.unwrap_or_else(|| std::env::consts::ARCH.to_owned());
    match std::thread::available_parallelism().map(usize::from) {
        Ok(1) => format!("{model}, 1 core"),
        Ok(cores) => format!("{model}, {cores} cores"),
        Err(_) => model,
    }
}

/// What Linux or Windows says of the first processor.
fn listed_model() -> Option<String> {
    if !cfg!(target_os = "linux") || cfg!(miri) {
        return std::env::var("PROCESSOR_IDENTIFIER").ok();
    }
    // The kernel writes the list as it is read, which is slow with many cores.
    let mut start = Vec::new();
    File::open("/proc/cpuinfo").ok()?.take(2048).read_to_end(&mut start).ok()?;
    model_in(&String::from_utf8_lossy(&start))
}

fn model_in(cpuinfo: &str) -> Option<String> {
    let value = |wanted: &str| {
        let mut pairs = cpuinfo.lines().filter_map(|line| line.split_once(':'));
        pairs.find(|(key, _)| key.trim() == wanted).map(|(_, value)| value.trim())
    };
    // Arm's cores have only numbers, or a name that all share.
    if let Some((maker, part)) = value("CPU implementer").zip(value("CPU part")) {
        return Some(format!("Arm implementer {maker} part {part}"));
    }
    ["model name", "uarch", "cpu"].into_iter().find_map(value).map(str::to_owned)
}

#[cfg(all(target_arch = "x86_64", not(any(tickscope_portable, miri))))]
mod native {
    /// Some kernels take 10 ms to open `/proc/cpuinfo` on these processors.
    #[allow(unsafe_code, unused_unsafe, reason = "`__cpuid` is safe only in newer compilers")]
    pub(super) fn model() -> Option<String> {
        const BRAND: [u32; 3] = [0x8000_0002, 0x8000_0003, 0x8000_0004];
        // SAFETY: every x86-64 processor has `cpuid`.
        let cpuid = |leaf| unsafe { std::arch::x86_64::__cpuid(leaf) };
        if cpuid(0x8000_0000).eax < BRAND[2] {
            return None;
        }
        let words = BRAND.map(cpuid).map(|leaf| [leaf.eax, leaf.ebx, leaf.ecx, leaf.edx]);
        let bytes: Vec<_> = words.into_iter().flatten().flat_map(u32::to_le_bytes).collect();
        let brand = String::from_utf8_lossy(&bytes);
        // Virtual machines give one brand to several generations, which the model number tells apart.
        let signature = cpuid(1).eax;
        let number = (signature >> 12 & 0xf0) | (signature >> 4 & 0xf);
        Some(format!("{} (model {number})", brand.trim_matches(['\0', ' '])))
    }
}

#[cfg(all(target_os = "macos", not(any(target_arch = "x86_64", tickscope_portable, miri))))]
mod native {
    #[allow(unsafe_code)]
    pub(super) fn model() -> Option<String> {
        let (key, mut name) = (c"machdep.cpu.brand_string", [0u8; 128]);
        let (mut len, no_value) = (name.len() - 1, std::ptr::null_mut());
        // SAFETY: the buffer is longer than stated, so the name stays terminated.
        unsafe {
            libc::sysctlbyname(key.as_ptr(), name.as_mut_ptr().cast(), &mut len, no_value, 0)
        };
        Some(std::ffi::CStr::from_bytes_until_nul(&name).ok()?.to_string_lossy().into())
    }
}

#[cfg(any(not(any(target_arch = "x86_64", target_os = "macos")), tickscope_portable, miri))]
mod native {
    pub(super) fn model() -> Option<String> {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::model_in;

    #[test]
    fn each_architecture_names_its_processor_in_its_own_way() {
        for (cpuinfo, expected) in [
            ("cpu family\t: 6\nmodel\t\t: 85\nmodel name\t: Xeon: Gold\n", Some("Xeon: Gold")),
            (
                "model name\t: ARMv8\nCPU implementer\t: 0x41\nCPU part\t: 0xd0c\n",
                Some("Arm implementer 0x41 part 0xd0c"),
            ),
            ("hart\t\t: 1\nuarch\t\t: sifive,u74-mc\n", Some("sifive,u74-mc")),
            ("processor\t: 0\n", None),
        ] {
            assert_eq!(model_in(cpuinfo).as_deref(), expected);
        }
    }
}
