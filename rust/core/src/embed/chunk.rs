//! A cache line of a vector. Sums run in one order, whatever the width of the registers.

pub const CHUNK: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Chunk(pub [f32; CHUNK]);

impl Chunk {
    #[inline(always)]
    pub fn zip(mut self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        for lane in 0..CHUNK {
            self.0[lane] = combine(self.0[lane], other.0[lane]);
        }
        self
    }

    #[inline(always)]
    fn sum(mut self) -> f32 {
        for half in [8, 4] {
            for lane in 0..half {
                self.0[lane] += self.0[lane + half];
            }
        }
        (self.0[0] + self.0[2]) + (self.0[1] + self.0[3])
    }
}

/// Replaces each number of `vector` with `combine` of it and its counterpart in `other`.
#[inline(always)]
pub fn update(vector: &mut [Chunk], other: &[Chunk], combine: impl Fn(f32, f32) -> f32 + Copy) {
    let is_long = vector.len() > 2;
    for (chunk, &other) in vector.iter_mut().zip(other) {
        if is_long {
            // Or the compiler vectorises across chunks, with slow gathers, instead of within them.
            std::hint::black_box(());
        }
        // By value: a call through a reference is not always inlined, and then nothing vectorises.
        *chunk = chunk.zip(other, combine);
    }
}

#[inline(always)]
pub fn dot(left: &[Chunk], right: &[Chunk]) -> f32 {
    let mut sums = Chunk::default();
    for (&left, &right) in left.iter().zip(right) {
        sums = sums.zip(left.zip(right, |a, b| a * b), |sum, product| sum + product);
    }
    sums.sum()
}

pub fn numbers(vector: &[Chunk]) -> impl Iterator<Item = f32> {
    vector.iter().flat_map(|chunk| chunk.0)
}
