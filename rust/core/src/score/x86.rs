//! Vectors of bytes for x86-64.

use std::arch::x86_64::*;

use super::crown::{Bytes, Table};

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
        fn look_up(self, table: &Table, width: usize) -> Self {
            // A shuffle reaches 16 entries, and gives zero where the index has its top bit set.
            let (mut found, mut index) = (_mm256_setzero_si256(), self.0);
            for part in table.0.as_chunks::<16>().0.iter().take(width.div_ceil(16)) {
                let part = _mm256_broadcastsi128_si256(_mm_loadu_si128(part.as_ptr().cast()));
                let in_reach = _mm256_adds_epu8(index, _mm256_set1_epi8(0x70));
                found = _mm256_or_si256(found, _mm256_shuffle_epi8(part, in_reach));
                index = _mm256_sub_epi8(index, _mm256_set1_epi8(16));
            }
            Self(found)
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
        fn look_up(self, table: &Table, width: usize) -> Self {
            let table = &table.0;
            let low = _mm512_permutex2var_epi8(self.load(table).0, self.0, self.load(&table[64..]).0);
            if width <= 128 {
                return Self(low);
            }
            let (third, fourth) = (self.load(&table[128..]).0, self.load(&table[192..]).0);
            let high = _mm512_permutex2var_epi8(third, self.0, fourth);
            Self(_mm512_mask_blend_epi8(_mm512_movepi8_mask(self.0), low, high))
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
