//! Faults to plant in a candidate, to test the checks and the watchdog, on a real GPU too.

use clap::ValueEnum;
use loopsmith_engine::Code;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize, ValueEnum)]
pub enum Fault {
    Hang,
    /// A store to a bad address.
    Crash,
    /// Does none of the work.
    Wrong,
    /// The last CUDA kernel, which is a general version, does none of the work.
    WrongGeneral,
    Compile,
    /// Drops each barrier between filling shared memory and using it.
    FirstBarrier,
    /// Drops each barrier between using shared memory and filling it again.
    LastBarrier,
}

impl Fault {
    pub fn plant(self, code: &mut Code) {
        let is_cuda = code.cuda.is_some();
        let (texts, function): (Vec<&mut String>, _) = match &mut code.cuda {
            Some(cuda) => (cuda.kernels.iter_mut().map(|kernel| &mut kernel.text).collect(), "__global__ void"),
            None => (vec![&mut code.harness], "_loops(int"),
        };
        let statement = match self {
            // ptxas would remove a loop on a volatile local variable.
            Fault::Hang if is_cuda => "for (;;) asm volatile(\"\");",
            Fault::Hang => "for (volatile int forever = 1; forever;) {}",
            Fault::Crash => "*(volatile int *)8 = 0;",
            Fault::Wrong | Fault::WrongGeneral => "return;",
            Fault::Compile => "this is not C;",
            Fault::FirstBarrier | Fault::LastBarrier => {
                let dropped = usize::from(matches!(self, Fault::LastBarrier));
                texts.into_iter().for_each(|text| drop_every_other_barrier(text, dropped));
                return;
            }
        };
        let mut texts = texts.into_iter();
        let chosen = if matches!(self, Fault::WrongGeneral) { texts.next_back() } else { texts.next() };
        let Some(text) = chosen else { return };
        if let Some(body) = text.find(function).and_then(|start| Some(start + text[start..].find('{')? + 1)) {
            text.insert_str(body, statement);
        }
    }
}

/// `first` is the position of the first that is dropped: 0 or 1.
fn drop_every_other_barrier(text: &mut String, first: usize) {
    let parts = text.split_inclusive("__syncthreads();").enumerate();
    *text = parts
        .map(|(at, part)| if at % 2 == first { part.trim_end_matches("__syncthreads();") } else { part })
        .collect();
}
