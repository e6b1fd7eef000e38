//! Vectors of bytes for x86-64.

use std::arch::x86_64::*;

use super::crown::{Bytes, TOGETHER, Table};

/// Methods whose bodies need only the instructions that `self` proves to be there.
macro_rules! proven {
    ($(fn $name:ident($this:ident $(, $argument:ident: $kind:ty)*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name($this $(, $argument: $kind)*) -> $result {
            // SAFETY: a vector exists only where its instructions do, and each pointer comes from
            // a slice that was just cut to the length accessed.
            unsafe { $body }
        }
    )*};
}

#[derive(Clone, Copy)]
pub(super) struct Avx2(__m256i);

impl Bytes for Avx2 {
    type Mask = __m256i;
    const LANES: usize = 32;

    #[inline(always)]
    unsafe fn zero() -> Self {
        // SAFETY: the caller vouches for the instructions.
        Self(unsafe { _mm256_setzero_si256() })
    }

    proven! {
        fn splat(self, byte: u8) -> Self { Self(_mm256_set1_epi8(byte as i8)) }
        fn load(self, bytes: &[u8]) -> Self { Self(_mm256_loadu_si256(bytes[..32].as_ptr().cast())) }
        fn store(self, bytes: &mut [u8]) -> () {
            _mm256_storeu_si256(bytes[..32].as_mut_ptr().cast(), self.0)
        }
        fn look_up(self, indices: [Self; TOGETHER], table: &Table, width: usize) -> [Self; TOGETHER] {
            // A shuffle reaches 16 entries, and gives zero where the index has its top bit set.
            let (mut found, mut indices) = ([self.splat(0); TOGETHER], indices);
            for part in table.0.as_chunks::<16>().0.iter().take(width.div_ceil(16)) {
                let part = _mm256_broadcastsi128_si256(_mm_loadu_si128(part.as_ptr().cast()));
                for (found, index) in found.iter_mut().zip(&mut indices) {
                    let in_reach = _mm256_adds_epu8(index.0, _mm256_set1_epi8(0x70));
                    found.0 = _mm256_or_si256(found.0, _mm256_shuffle_epi8(part, in_reach));
                    index.0 = _mm256_sub_epi8(index.0, _mm256_set1_epi8(16));
                }
            }
            found
        }
        fn and(self, other: Self) -> Self { Self(_mm256_and_si256(self.0, other.0)) }
        fn equals(self, other: Self) -> __m256i { _mm256_cmpeq_epi8(self.0, other.0) }
        fn at_most(self, other: Self) -> __m256i {
            _mm256_cmpeq_epi8(_mm256_min_epu8(self.0, other.0), self.0)
        }
        fn fill(self, mask: __m256i, other: Self) -> Self {
            Self(_mm256_or_si256(self.0, _mm256_and_si256(mask, other.0)))
        }
        fn bump_unless(self, both: [__m256i; 2]) -> Self {
            let bump = _mm256_andnot_si256(_mm256_and_si256(both[0], both[1]), _mm256_set1_epi8(1));
            Self(_mm256_add_epi8(self.0, bump))
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Avx512(__m512i);

impl Bytes for Avx512 {
    type Mask = __mmask64;
    const LANES: usize = 64;

    #[inline(always)]
    unsafe fn zero() -> Self {
        // SAFETY: the caller vouches for the instructions.
        Self(unsafe { _mm512_setzero_si512() })
    }

    proven! {
        fn splat(self, byte: u8) -> Self { Self(_mm512_set1_epi8(byte as i8)) }
        fn load(self, bytes: &[u8]) -> Self { Self(_mm512_loadu_si512(bytes[..64].as_ptr().cast())) }
        fn store(self, bytes: &mut [u8]) -> () {
            _mm512_storeu_si512(bytes[..64].as_mut_ptr().cast(), self.0)
        }
        fn look_up(self, indices: [Self; TOGETHER], table: &Table, width: usize) -> [Self; TOGETHER] {
            let (table, mut found) = (&table.0, indices);
            let (first, second) = (self.load(table).0, self.load(&table[64..]).0);
            for index in &mut found {
                index.0 = _mm512_permutex2var_epi8(first, index.0, second);
            }
            if width > 128 {
                let (third, fourth) = (self.load(&table[128..]).0, self.load(&table[192..]).0);
                for (found, index) in found.iter_mut().zip(indices) {
                    let high = _mm512_permutex2var_epi8(third, index.0, fourth);
                    found.0 = _mm512_mask_blend_epi8(_mm512_movepi8_mask(index.0), found.0, high);
                }
            }
            found
        }
        fn and(self, other: Self) -> Self { Self(_mm512_and_si512(self.0, other.0)) }
        fn equals(self, other: Self) -> __mmask64 { _mm512_cmpeq_epi8_mask(self.0, other.0) }
        fn at_most(self, other: Self) -> __mmask64 { _mm512_cmple_epu8_mask(self.0, other.0) }
        fn fill(self, mask: __mmask64, other: Self) -> Self {
            Self(_mm512_mask_add_epi8(self.0, mask, self.0, other.0))
        }
        fn bump_unless(self, both: [__mmask64; 2]) -> Self {
            let bumped = _mm512_add_epi8(self.0, _mm512_set1_epi8(1));
            Self(_mm512_mask_blend_epi8(both[0] & both[1], bumped, self.0))
        }
    }
}
