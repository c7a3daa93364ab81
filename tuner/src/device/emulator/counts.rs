//! Turns the accesses of one warp into requests, and counts their sectors and bank conflicts.
//!
//! A request is what the lanes do the same time that each passes one instruction, counted from the last barrier.

use super::blocks::WARP;
use super::memory::Kind;
use std::collections::{BTreeMap, HashSet};

const SECTOR: usize = 32;
const BANKS: usize = 32;
const WORD: usize = 4;
/// A warp that makes more accesses is cut short, and counts as far as it got.
const MOST_ACCESSES: usize = 12_000_000;

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub global_requests: f64,
    pub sectors: f64,
    /// The sectors that the same bytes would take if they were contiguous and aligned.
    pub least_sectors: f64,
    /// Those that the warp had not touched before, and those of atomics, which no cache of its own can serve.
    pub fetched_sectors: f64,
    pub shared_requests: f64,
    /// The turns that shared memory takes, and those of them that are due to conflicts.
    pub shared_turns: f64,
    pub conflicts: f64,
    pub barriers: f64,
    /// Of single lanes.
    pub accesses: usize,
}

struct Site {
    bytes: usize,
    kind: Kind,
    is_shared: bool,
    addresses: [Vec<usize>; WARP],
}

#[derive(Default)]
pub struct Tally {
    sites: BTreeMap<usize, Site>,
    seen: HashSet<usize>,
    counts: Counts,
}

impl Counts {
    pub fn is_cut_short(&self) -> bool {
        self.accesses >= MOST_ACCESSES
    }

    /// Adds `times` the other's.
    pub fn add(&mut self, other: &Counts, times: f64) {
        self.global_requests += times * other.global_requests;
        self.sectors += times * other.sectors;
        self.least_sectors += times * other.least_sectors;
        self.fetched_sectors += times * other.fetched_sectors;
        self.shared_requests += times * other.shared_requests;
        self.shared_turns += times * other.shared_turns;
        self.conflicts += times * other.conflicts;
        self.barriers += times * other.barriers;
        self.accesses = self.accesses.max(other.accesses);
    }
}

/// The units of `size` bytes that accesses of `bytes` at `addresses` touch, each once.
fn units(addresses: &[Option<usize>], bytes: usize, size: usize) -> Vec<usize> {
    let mut all: Vec<usize> =
        addresses.iter().flatten().flat_map(|at| at / size..(at + bytes).div_ceil(size)).collect();
    all.sort_unstable();
    all.dedup();
    all
}

impl Tally {
    /// Returns false once the warp has made too many accesses.
    pub fn note(
        &mut self,
        site: usize,
        lane: usize,
        address: usize,
        bytes: usize,
        kind: Kind,
        is_shared: bool,
    ) -> bool {
        let site =
            self.sites.entry(site).or_insert_with(|| Site { bytes, kind, is_shared, addresses: Default::default() });
        site.addresses[lane].push(address);
        self.counts.accesses += 1;
        !self.counts.is_cut_short()
    }

    pub fn pass_barrier(&mut self) {
        self.count_requests();
        self.counts.barriers += 1.0;
    }

    pub fn finish(mut self) -> Counts {
        self.count_requests();
        self.counts
    }

    fn count_requests(&mut self) {
        let counts = &mut self.counts;
        for Site { bytes, kind, is_shared, addresses } in self.sites.values_mut() {
            for turn in 0..addresses.iter().map(Vec::len).max().unwrap_or(0) {
                let request = addresses.each_ref().map(|lane| lane.get(turn).copied());
                if *is_shared {
                    counts.shared_requests += 1.0;
                    // The banks serve 128 bytes at a time, so a warp's wider accesses go by halves or quarters.
                    for lanes in request.chunks((BANKS * WORD / *bytes).clamp(1, WARP)) {
                        let mut banks = [0u32; BANKS];
                        units(lanes, *bytes, WORD).into_iter().for_each(|word| banks[word % BANKS] += 1);
                        let turns = banks.into_iter().max().unwrap_or(0);
                        counts.shared_turns += f64::from(turns);
                        counts.conflicts += f64::from(turns.saturating_sub(1));
                    }
                    continue;
                }
                let sectors = units(&request, *bytes, SECTOR);
                let is_fetched = |sector: &&usize| {
                    self.seen.insert(2 * **sector + usize::from(*kind == Kind::Read)) || *kind == Kind::Atomic
                };
                counts.global_requests += 1.0;
                counts.sectors += sectors.len() as f64;
                counts.least_sectors += (units(&request, 1, 1).len() * *bytes).div_ceil(SECTOR) as f64;
                counts.fetched_sectors += sectors.iter().filter(is_fetched).count() as f64;
            }
            addresses.iter_mut().for_each(Vec::clear);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(bytes: usize, step: usize, is_shared: bool) -> Counts {
        let mut tally = Tally::default();
        (0..WARP).for_each(|lane| _ = tally.note(0, lane, lane * step, bytes, Kind::Read, is_shared));
        tally.finish()
    }

    #[test]
    fn a_stride_costs_sectors() {
        let sectors = |bytes, step| (request(bytes, step, false).sectors, request(bytes, step, false).least_sectors);
        assert_eq!(
            [sectors(4, 4), sectors(4, 0), sectors(16, 16), sectors(4, 128)],
            [(4., 4.), (1., 1.), (16., 16.), (32., 4.)]
        );
    }

    #[test]
    fn different_words_in_one_bank_conflict() {
        let conflicts = [(4, 4), (4, 0), (4, 8), (4, 128), (4, 132), (16, 16), (16, 32), (16, 80)];
        assert_eq!(
            conflicts.map(|(bytes, step)| request(bytes, step, true).conflicts),
            [0., 0., 1., 31., 0., 0., 4., 0.]
        );
    }
}
