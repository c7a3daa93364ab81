//! Divides a region's loops into kernels, and what the host does around their launches.
//!
//! Each outermost grid loop is a kernel. Loops and tests around grid loops run on the host. Whatever else there is
//! runs in kernels of one thread, so the data never leaves the device in between.

use crate::ir::{Block, Expr, For, LoopKind, Stmt, for_each_stmt};
use crate::machine::CUDA;
use crate::math::{Cond, Index, Name, Substitution};
use crate::{Result, refuse};

/// A statement of the host.
pub enum Host {
    /// Of the kernel with this number.
    Launch(usize),
    Loop(HostLoop, Vec<Host>),
    /// The launches of so many `iterations` are recorded as a CUDA graph, which is then replayed.
    Recorded {
        each: HostLoop,
        iterations: i64,
        uses_counter: bool,
        body: Vec<Host>,
    },
    If {
        test: Cond,
        then: Vec<Host>,
        otherwise: Vec<Host>,
    },
    Braces(Vec<Host>),
}

/// `var` counts up by one from `lower` to `upper`, inclusive.
#[derive(Clone)]
pub struct HostLoop {
    pub var: Name,
    pub lower: Index,
    pub upper: Index,
}

/// A kernel before the passes on its versions.
pub struct Launch {
    pub body: Block,
    /// The blocks that its loops call for along x, y and z, of which there may be too many.
    pub grid: [Index; 3],
    /// Where this holds, a grid can have that many.
    pub is_covered: Cond,
    /// The recorded loop around it, if it uses that loop's counter. It then counts on by itself in each replay.
    pub counted: Option<HostLoop>,
}

impl HostLoop {
    fn of(each: &For) -> HostLoop {
        HostLoop { var: each.var.clone(), lower: each.lower.clone(), upper: each.upper.clone() }
    }
}

impl Launch {
    fn new(mut body: Block, recorded: Option<&HostLoop>) -> Launch {
        let counted = recorded.filter(|each| body.iter().any(|stmt| stmt.mentions(&each.var))).cloned();
        // A graph keeps the grids of its first run, so they are at least those of the last iteration.
        let last: Substitution = counted.iter().map(|each| (each.var.clone(), each.upper.clone())).collect();
        let (mut grid, mut is_covered) = ([1; 3].map(Index::from), Cond::TRUE);
        for_each_stmt(&body, &mut |stmt| {
            if let Stmt::For(For { kind: LoopKind::Grid { axis, blocks: Some(count), .. }, .. }) = stmt {
                grid[*axis] = Index::greatest([count.clone(), count.substitute(&last), 1.into()]);
                is_covered = is_covered.clone() & Cond::at_most(count.clone(), CUDA.grid_blocks[*axis]);
            }
        });
        if counted.is_some() {
            distrust_grid(&mut body);
            is_covered = Cond::TRUE;
        }
        Launch { body, grid, is_covered, counted }
    }

    /// Whether it has one thread.
    pub fn is_serial(&self) -> bool {
        !self.body.iter().any(has_grid)
    }

    pub fn writes(&self, array: &str) -> bool {
        self.body.iter().any(|stmt| stmt.writes(array))
    }
}

pub fn split_into_kernels(body: &[Stmt]) -> Result<(Vec<Host>, Vec<Launch>)> {
    let mut splitter = Splitter { launches: Vec::new(), recorded: None, tests: Cond::TRUE };
    let host = splitter.block(body)?;
    Ok((host, splitter.launches))
}

/// Has the grid loops stride, so that any positive number of blocks is right.
pub fn distrust_grid(block: &mut Block) {
    for stmt in block {
        if let Stmt::For(For { kind: LoopKind::Grid { covers, .. }, .. }) = stmt {
            *covers = false;
        }
        stmt.blocks_mut().into_iter().for_each(distrust_grid);
    }
}

fn has_grid(stmt: &Stmt) -> bool {
    stmt.any(&Stmt::is_grid)
}

struct Splitter {
    launches: Vec<Launch>,
    /// The loop that is being recorded.
    recorded: Option<HostLoop>,
    /// The tests on its counter so far. A graph cannot branch, so they go into the kernels.
    tests: Cond,
}

impl Splitter {
    fn block(&mut self, block: &[Stmt]) -> Result<Vec<Host>> {
        let mut host = Vec::new();
        for run in block.chunk_by(|first, second| !has_grid(first) && !has_grid(second)) {
            match run {
                [only] if !only.is_grid() && has_grid(only) => host.extend(self.around_kernels(only)?),
                _ if run.iter().all(|stmt| matches!(stmt, Stmt::Declare(_))) => {}
                _ => {
                    host.push(Host::Launch(self.launches.len()));
                    let body = Stmt::when(self.tests.clone(), run.to_vec());
                    self.launches.push(Launch::new(body, self.recorded.as_ref()));
                }
            }
        }
        Ok(host)
    }

    fn around_kernels(&mut self, stmt: &Stmt) -> Result<Vec<Host>> {
        let counter = self.recorded.as_ref().map_or(Name::new(), |each| each.var.clone());
        let own = match stmt {
            Stmt::For(each @ For { kind: LoopKind::Recorded { iterations }, .. }) => self.record(each, *iterations)?,
            Stmt::For(each) if each.range().mentions(&counter) => refuse!(
                "`{counter}` cannot be a graph, since the bounds of the host's loop `{}` in it change with it",
                each.var
            ),
            Stmt::For(each) => Host::Loop(HostLoop::of(each), self.block(&each.body)?),
            Stmt::If { test: Expr::Test(test), then, otherwise } if test.mentions(&counter) => {
                let mut both = self.under(test.clone(), then)?;
                both.extend(self.under(!test.clone(), otherwise)?);
                return Ok(both);
            }
            Stmt::If { test: Expr::Test(test), then, otherwise } => {
                Host::If { test: test.clone(), then: self.block(then)?, otherwise: self.block(otherwise)? }
            }
            Stmt::Braces(body) => Host::Braces(self.block(body)?),
            _ => return Err(crate::Error::internal("a grid loop stands in a statement that the host cannot run")),
        };
        Ok(vec![own])
    }

    /// `block`, with `test` in each of its kernels.
    fn under(&mut self, test: Cond, block: &[Stmt]) -> Result<Vec<Host>> {
        let outer = self.tests.clone();
        self.tests = outer.clone() & test;
        let host = self.block(block);
        self.tests = outer;
        host
    }

    fn record(&mut self, each: &For, iterations: i64) -> Result<Host> {
        let uses_counter = each.body.iter().any(|stmt| stmt.mentions(&each.var));
        self.recorded = Some(HostLoop::of(each));
        let body = self.block(&each.body)?;
        self.recorded = None;
        Ok(Host::Recorded { each: HostLoop::of(each), iterations, uses_counter, body })
    }
}
