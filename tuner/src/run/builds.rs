//! Builds candidates in the background, each in a worker.

use super::candidate::{Built, Cache, Order, build};
use crate::job::Job;
use crate::worker::{Crew, Worker};
use anyhow::Result;
use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

const MAX_BUILDERS: usize = 32;

/// Dropping this abandons the builds that are under way.
pub struct Builds {
    pub crew: Arc<Crew>,
    orders: Option<Sender<(usize, Order)>>,
    results: Receiver<(usize, Result<Built>)>,
    threads: Vec<JoinHandle<()>>,
    /// Those that have ended and have not been taken, by the number of their order.
    ready: BTreeMap<usize, Built>,
    ordered: usize,
    taken: usize,
}

impl Builds {
    pub fn new(job: &Job, cache: &Arc<Cache>, builders: usize) -> Builds {
        let ((orders, queue), (finished, results)) = (channel::<(usize, Order)>(), channel());
        let (queue, crew) = (Arc::new(Mutex::new(queue)), Arc::new(Crew::default()));
        let start = |_| {
            let (job, cache, queue, crew, finished) =
                (job.clone(), cache.clone(), queue.clone(), crew.clone(), finished.clone());
            std::thread::spawn(move || {
                let mut worker = Worker::builder(&job, Some(&crew));
                let mut orders =
                    std::iter::from_fn(|| queue.lock().ok()?.recv().ok()).take_while(|_| !crew.is_dismissed());
                orders.all(|(number, order)| finished.send((number, build(&mut worker, &job, &cache, order))).is_ok());
            })
        };
        let threads = (0..builders.clamp(1, MAX_BUILDERS)).map(start).collect();
        Builds { crew, orders: Some(orders), results, threads, ready: BTreeMap::new(), ordered: 0, taken: 0 }
    }

    pub fn builders(&self) -> usize {
        self.threads.len()
    }

    /// How many have been ordered and not yet taken.
    pub fn outstanding(&self) -> usize {
        self.ordered - self.taken
    }

    pub fn order(&mut self, order: Order) {
        if let Some(orders) = &self.orders {
            // The builders outlive the queue, unless they have panicked, which `take` reports.
            let _ = orders.send((self.ordered, order));
        }
        self.ordered += 1;
    }

    /// The oldest build that has ended, or with `in_order` the oldest of all. `None` if a wait of `patience` for one
    /// more build to end brings none.
    pub fn take(&mut self, in_order: bool, patience: Duration) -> Result<Option<Built>> {
        loop {
            if let Some(first) = self.ready.first_entry().filter(|first| !in_order || *first.key() == self.taken) {
                self.taken += 1;
                return Ok(Some(first.remove()));
            }
            anyhow::ensure!(!self.threads.iter().any(JoinHandle::is_finished), "internal fault: a builder has ended");
            let Ok((number, built)) = self.results.recv_timeout(patience) else { return Ok(None) };
            self.ready.insert(number, built?);
        }
    }
}

impl Drop for Builds {
    fn drop(&mut self) {
        self.orders = None;
        self.crew.dismiss();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}
