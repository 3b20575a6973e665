//! Generates arguments for hashcat's kernels, with target digests that some candidates match.
//!
//! A kernel concatenates each work-item's word with each suffix, hashes the result, and writes only if four words of
//! the hash's final state are among the digests. The target digests come from independent implementations of the
//! hashes.

use sha2::Digest;

use crate::random::Rng;
use crate::toolchain::Argument;

const WORK_ITEM_COUNT: u32 = 60;
const SUFFIX_COUNT: u32 = 3;

const ARGUMENT_COUNT: usize = 25;
const WORDS_INDEX: usize = 0;
const SUFFIXES_INDEX: usize = 2;
const BITMAP_INDICES: std::ops::Range<usize> = 6..14;
const DIGESTS_INDEX: usize = 15;
const PARAMETERS_INDEX: usize = 24;

const APPEND_SUFFIX_MODE: u32 = 10001;

type KernelDigest = [u32; 16];

pub fn generate_arguments(hash: &str, kernel_name: &str, rng: &mut Rng) -> Option<Vec<Argument>> {
    let mut generate_text = |max_length| {
        (0..rng.sample_range(1..=max_length)).map(|_| rng.sample_range(33..=126) as u8).collect::<Vec<u8>>()
    };
    let words: Vec<_> = (0..WORK_ITEM_COUNT).map(|_| generate_text(20)).collect();
    let suffixes: Vec<_> = (0..SUFFIX_COUNT).map(|_| generate_text(8)).collect();

    // An `s` kernel searches for one digest. One match for each suffix makes the order of the results deterministic.
    let first_matching_index = if kernel_name.contains("_s") { suffixes.len() - 1 } else { 0 };
    let hash_candidate = |suffix: &Vec<u8>| compute_digest(hash, &[&rng.choose(&words)[..], suffix].concat());
    let mut digests = suffixes[first_matching_index..].iter().map(hash_candidate).collect::<Option<Vec<_>>>()?;
    digests.sort_by_key(|digest| [digest[3], digest[2], digest[1], digest[0]]);

    // The host program starts the hash's padding.
    let padding: &[u8] = match hash {
        "blake2b" => &[],
        "keccak" => &[1],
        _ => &[0x80],
    };
    let mut buffers = vec![vec![0; 1024]; ARGUMENT_COUNT];
    buffers[WORDS_INDEX] = words.iter().flat_map(|word| encode_candidate(word, &[])).collect();
    buffers[SUFFIXES_INDEX] = suffixes.iter().flat_map(|suffix| encode_candidate(suffix, padding)).collect();
    buffers[BITMAP_INDICES].fill(vec![0xff; 1024]);
    buffers[DIGESTS_INDEX] = encode_words(digests.as_flattened());
    let digest_count = digests.len() as u32;
    buffers[PARAMETERS_INDEX] = encode_words(&[
        255,
        5,
        13,
        0,
        0,
        0,
        SUFFIX_COUNT,
        digest_count,
        0,
        APPEND_SUFFIX_MODE,
        0,
        0,
        0,
        0,
        WORK_ITEM_COUNT,
        0,
    ]);
    Some(buffers.into_iter().map(Argument::Buffer).collect())
}

fn encode_words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Encodes `word` in the kernels' layout: 256 bytes, followed by its length.
fn encode_candidate(word: &[u8], padding: &[u8]) -> Vec<u8> {
    let mut record = [word, padding].concat();
    record.resize(256, 0);
    record.extend((word.len() as u32).to_le_bytes());
    record
}

/// Returns the words that a kernel compares. It omits the final addition of the initial state, so that is subtracted
/// here.
fn compute_digest(hash: &str, message: &[u8]) -> Option<KernelDigest> {
    let decode_little_endian =
        |digest: &[u8]| digest.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect::<Vec<_>>();
    let decode_big_endian =
        |digest: &[u8]| decode_little_endian(digest).into_iter().map(u32::swap_bytes).collect::<Vec<_>>();
    let subtract_state = |words: Vec<u32>, initial_state: &[u32]| {
        words
            .iter()
            .zip(initial_state)
            .map(|(word, initial_state)| word.wrapping_sub(*initial_state))
            .collect::<Vec<_>>()
    };
    let select_words = |words: Vec<u32>, order: [usize; 4]| order.map(|index| words[index]).to_vec();
    let mut words = match hash {
        "md5" => select_words(
            subtract_state(
                decode_little_endian(&md5::Md5::digest(message)),
                &[0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476],
            ),
            [0, 3, 2, 1],
        ),
        "sha256" => {
            let initial_state =
                [0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19];
            let state = subtract_state(decode_big_endian(&sha2::Sha256::digest(message)), &initial_state);
            // The `s` kernel also rewinds the first eight words for an early exit. The eighth is unconstrained, and is
            // chosen to pass that test.
            let mut words = [select_words(state.clone(), [3, 7, 2, 6]), vec![0; 4]].concat();
            words[7] = rewind_sha256(&state).wrapping_sub(rewind_sha256(&words));
            words
        }
        "sha512" => {
            let digest = sha2::Sha512::digest(message);
            let get_state = |index: usize, initial_state: u64| {
                u64::from_be_bytes(digest.as_chunks().0[index]).wrapping_sub(initial_state).to_le_bytes()
            };
            decode_little_endian(&[get_state(7, 0x5be0cd19137e2179), get_state(3, 0xa54ff53a5f1d36f1)].concat())
        }
        "keccak" => select_words(decode_little_endian(&sha3::Keccak256::digest(message)), [6, 7, 4, 5]),
        "blake2b" => select_words(decode_little_endian(&blake2::Blake2b512::digest(message)), [1, 0, 3, 2]),
        "whirlpool" => select_words(decode_big_endian(&whirlpool::Whirlpool::digest(message)), [0, 1, 2, 3]),
        _ => return None,
    };
    words.resize(16, 0);
    words.try_into().ok()
}

/// Returns the fourth word of the SHA-256 state four rounds before `state`. It does not depend on the message.
fn rewind_sha256(state: &[u32]) -> u32 {
    let [mut a, mut b, mut c, mut d] = [0, 1, 2, 3].map(|index| state[index]);
    for e in &state[4..8] {
        let mixed =
            (b.rotate_right(2) ^ b.rotate_right(13) ^ b.rotate_right(22)).wrapping_add((b & c) ^ (b & d) ^ (c & d));
        [a, b, c, d] = [b, c, d, e.wrapping_sub(a.wrapping_sub(mixed))];
    }
    d
}
