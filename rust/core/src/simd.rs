//! Vector instructions, chosen at run time.
//!
//! Rust never fuses or reorders floating-point operations, so every choice gives the same bits.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Plain,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// With the byte permutes of VBMI.
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// Proof that this processor has a family of instructions.
#[derive(Clone, Copy, Debug)]
pub struct Instructions(Family);

impl Instructions {
    /// From the plainest to the widest.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let vector = {
            use std::arch::is_x86_feature_detected as has;
            let avx512 = has!("avx512vbmi") && has!("avx512vl") && has!("avx512dq");
            [has!("avx2").then_some(Family::Avx2), avx512.then_some(Family::Avx512)]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let vector: [Option<Family>; 0] = [];
        std::iter::once(Family::Plain).chain(vector.into_iter().flatten()).map(Self)
    }

    pub fn best() -> Self {
        Self::available().last().unwrap_or(Self(Family::Plain))
    }

    pub fn family(self) -> Family {
        self.0
    }

    /// Runs a copy of `work` compiled for these instructions. Only inlined code is copied, so mark
    /// the closure and whatever it calls `#[inline(always)]`.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        match self.0 {
            Family::Plain => work(),
            // SAFETY: `self` exists only if the instructions were detected.
            #[cfg(target_arch = "x86_64")]
            Family::Avx2 => unsafe { with_avx2(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Family::Avx512 => unsafe { with_avx512(work) },
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512vbmi,avx512vl,avx512dq")]
fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Asks for `items[index]` to be brought into the cache. Any index is harmless.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch<T>(items: &[T], index: usize) {
    // SAFETY: a prefetch reads nothing and never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch(items.as_ptr().wrapping_add(index).cast(), _MM_HINT_T0);
    }
}
