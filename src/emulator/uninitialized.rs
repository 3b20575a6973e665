//! The seeded pseudorandom contents of uninitialized registers and memory.

/// The pool's length is prime, so that successive registers and waves do not repeat each other.
const POOL_BYTES: usize = 32_749;

/// An infinite stream of nonzero bytes. It copies from a pool, so it costs as much as clearing memory.
pub struct UninitializedFill {
    pool: Vec<u8>,
    position: usize,
}

impl UninitializedFill {
    pub fn new(seed: u64) -> Self {
        let mut pool = vec![0; POOL_BYTES];
        fastrand::Rng::with_seed(seed).fill(&mut pool);
        pool.iter_mut().for_each(|byte| *byte = (*byte).max(1));
        UninitializedFill { pool, position: 0 }
    }

    pub fn fill_bytes(&mut self, mut bytes: &mut [u8]) {
        while !bytes.is_empty() {
            let (head, rest) = bytes.split_at_mut(bytes.len().min(POOL_BYTES - self.position));
            head.copy_from_slice(&self.pool[self.position..][..head.len()]);
            self.position = (self.position + head.len()) % POOL_BYTES;
            bytes = rest;
        }
    }

    pub fn generate_bytes(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.fill_bytes(&mut bytes);
        bytes
    }

    pub fn fill_dwords(&mut self, dwords: &mut [u32]) {
        self.fill_bytes(zerocopy::IntoBytes::as_mut_bytes(dwords));
    }
}
