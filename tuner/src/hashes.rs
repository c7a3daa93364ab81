//! Short stand-ins for long texts.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// Stands for `value` in a set that has to stay small. It is not for storing.
pub fn fingerprint(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// The same in every release, so it may be stored.
pub fn hash(parts: &[&[u8]]) -> String {
    use sha2::Digest;
    let whole = parts
        .iter()
        .fold(sha2::Sha256::new(), |all, part| all.chain_update(part.len().to_le_bytes()).chain_update(part));
    whole.finalize()[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}
