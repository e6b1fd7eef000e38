//! A plane in registers. Left to itself, the compiler vectorises across planes, with gathers.

use super::bundle::{BITS, Plane, TREES};

/// Having a value proves that the processor has its instructions.
pub(super) trait Register: Copy {
    /// # Safety
    /// The processor must have the instructions of this kind of register.
    unsafe fn load(plane: &Plane) -> Self;
    fn and(self, plane: &Plane) -> Self;
    /// For each tree, where its one set bit is among all the planes.
    fn only_leaves<const PLANES: usize>(planes: &[Self; PLANES]) -> Plane;
}

impl Register for Plane {
    #[inline(always)]
    unsafe fn load(plane: &Plane) -> Self {
        *plane
    }

    #[inline(always)]
    fn and(mut self, plane: &Plane) -> Self {
        for lane in 0..TREES {
            self.0[lane] &= plane.0[lane];
        }
        self
    }

    #[inline(always)]
    fn only_leaves<const PLANES: usize>(planes: &[Self; PLANES]) -> Plane {
        let (mut bits, mut firsts) = (planes[0].0, [0; TREES]);
        for (number, plane) in planes.iter().enumerate().skip(1) {
            for lane in 0..TREES {
                bits[lane] |= plane.0[lane];
                firsts[lane] |= if plane.0[lane] == 0 { 0 } else { (number * BITS) as u32 };
            }
        }
        for lane in 0..TREES {
            firsts[lane] |= bits[lane].trailing_zeros();
        }
        Plane(firsts)
    }
}

/// A power of two shows its logarithm as a float's exponent, which is biased by 127.
#[cfg(target_arch = "x86_64")]
pub(super) mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{BITS, Plane, Register};

    #[derive(Clone, Copy)]
    pub struct Avx2([__m256i; 2]);

    #[derive(Clone, Copy)]
    pub struct Avx512(__m512i);

    impl Register for Avx2 {
        #[inline(always)]
        unsafe fn load(plane: &Plane) -> Self {
            // SAFETY: a plane is 64 plain bytes.
            Self(unsafe { transmute::<Plane, [__m256i; 2]>(*plane) })
        }

        #[inline(always)]
        fn and(self, plane: &Plane) -> Self {
            // SAFETY: `self` proves that the instructions are there.
            unsafe {
                let [low, high] = Self::load(plane).0;
                Self([_mm256_and_si256(self.0[0], low), _mm256_and_si256(self.0[1], high)])
            }
        }

        #[inline(always)]
        fn only_leaves<const PLANES: usize>(planes: &[Self; PLANES]) -> Plane {
            let mut leaves = planes[0].0;
            // SAFETY: `planes` prove that the instructions are there.
            unsafe {
                for (half, leaves) in leaves.iter_mut().enumerate() {
                    let (mut bits, mut firsts) = (*leaves, _mm256_setzero_si256());
                    for (number, plane) in planes.iter().enumerate().skip(1) {
                        let is_empty = _mm256_cmpeq_epi32(plane.0[half], _mm256_setzero_si256());
                        let first = _mm256_set1_epi32((number * BITS) as i32);
                        firsts = _mm256_or_si256(firsts, _mm256_andnot_si256(is_empty, first));
                        bits = _mm256_or_si256(bits, plane.0[half]);
                    }
                    let floats = _mm256_castps_si256(_mm256_cvtepi32_ps(bits));
                    let biased = _mm256_srli_epi32::<23>(floats);
                    let places = _mm256_add_epi32(biased, _mm256_set1_epi32(1));
                    let places = _mm256_and_si256(places, _mm256_set1_epi32(BITS as i32 - 1));
                    *leaves = _mm256_or_si256(firsts, places);
                }
                transmute::<[__m256i; 2], Plane>(leaves)
            }
        }
    }

    impl Register for Avx512 {
        #[inline(always)]
        unsafe fn load(plane: &Plane) -> Self {
            // SAFETY: a plane is 64 plain bytes.
            Self(unsafe { transmute::<Plane, __m512i>(*plane) })
        }

        #[inline(always)]
        fn and(self, plane: &Plane) -> Self {
            // SAFETY: `self` proves that the instructions are there.
            Self(unsafe { _mm512_and_si512(self.0, Self::load(plane).0) })
        }

        #[inline(always)]
        fn only_leaves<const PLANES: usize>(planes: &[Self; PLANES]) -> Plane {
            // SAFETY: `planes` prove that the instructions are there.
            unsafe {
                let (mut bits, mut firsts) = (planes[0].0, _mm512_setzero_si512());
                for (number, plane) in planes.iter().enumerate().skip(1) {
                    let has_leaf = _mm512_test_epi32_mask(plane.0, plane.0);
                    let first = _mm512_set1_epi32((number * BITS) as i32);
                    firsts = _mm512_mask_mov_epi32(firsts, has_leaf, first);
                    bits = _mm512_or_si512(bits, plane.0);
                }
                let biased = _mm512_srli_epi32::<23>(_mm512_castps_si512(_mm512_cvtepi32_ps(bits)));
                let places = _mm512_add_epi32(biased, _mm512_set1_epi32(1));
                let places = _mm512_and_si512(places, _mm512_set1_epi32(BITS as i32 - 1));
                transmute::<__m512i, Plane>(_mm512_or_si512(firsts, places))
            }
        }
    }
}
