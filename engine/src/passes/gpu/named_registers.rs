//! In long code without branches, gives each much-used element of an array in registers a variable of its own.
//!
//! `c[5] = c[5] + x; c[5] = c[5] + y` ⇒ `t = c[5]; t = t + x; t = t + y; c[5] = t`. The CUDA compiler does the same, so
//! the machine code is not meant to change. But it takes twice as long over a product if it has to find this out.

use super::Version;
use crate::ir::{Access, Array, Block, Expr, Stmt, Storage, for_each_access};
use crate::math::Name;
use std::collections::BTreeMap;

const LEAST_STATEMENTS: usize = 64;
const LEAST_USES: usize = 4;

/// The uses of one element between two statements that may reach any element of its array.
struct Life {
    element: Access,
    /// For each use, the position of its statement and its own among the accesses there.
    uses: Vec<(usize, usize)>,
    is_read_first: bool,
    is_written: bool,
}

fn is_simple(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Assign { .. } | Stmt::Declare(_) | Stmt::Call(..) | Stmt::Pragma(_))
}

/// The target of an assignment comes last.
fn accesses(stmt: &mut Stmt) -> Vec<Access> {
    let mut all = Vec::new();
    for_each_access(std::slice::from_mut(stmt), &mut |access| all.push(access.clone()));
    all
}

impl Version {
    pub(in crate::passes) fn name_registers(&mut self, block: &mut Block) {
        for stmt in block.iter_mut() {
            stmt.blocks_mut().into_iter().for_each(|inner| self.name_registers(inner));
        }
        let (mut before, mut after) = (vec![Block::new(); block.len()], vec![Block::new(); block.len()]);
        let mut start = 0;
        for stretch in block.chunk_by_mut(|first, second| is_simple(first) && is_simple(second)) {
            if stretch.len() >= LEAST_STATEMENTS {
                self.use_variables(stretch, &mut before[start..], &mut after[start..]);
            }
            start += stretch.len();
        }
        for (at, stmt) in std::mem::take(block).into_iter().enumerate() {
            block.extend(before[at].drain(..).chain([stmt]).chain(after[at].drain(..)));
        }
    }

    /// Adds to what goes `before` and `after` each statement of the stretch.
    fn use_variables(&mut self, stretch: &mut [Stmt], before: &mut [Block], after: &mut [Block]) {
        let mut variables = BTreeMap::new();
        for Life { element, uses, is_read_first, is_written } in self.lives(stretch) {
            if uses.len() < LEAST_USES {
                continue;
            }
            let name = format!("{}_{}", self.arrays.len(), self.arrays[&element.array].origin);
            self.arrays.insert(name.clone(), Array::new(&name, element.ty, Storage::Local { size: 1, zeroed: false }));
            let (variable, first, last) = (Access::scalar(&name, element.ty), uses[0].0, uses[uses.len() - 1].0);
            before[first].push(Stmt::Declare(name));
            if is_read_first {
                before[first].push(Stmt::assign(variable.clone(), Expr::Load(element.clone())));
            }
            if is_written {
                after[last].push(Stmt::assign(element, Expr::Load(variable.clone())));
            }
            variables.extend(uses.into_iter().map(|place| (place, variable.clone())));
        }
        for (at, stmt) in stretch.iter_mut().enumerate() {
            let mut position = 0;
            for_each_access(std::slice::from_mut(stmt), &mut |access| {
                if let Some(variable) = variables.remove(&(at, position)) {
                    *access = variable;
                }
                position += 1;
            });
        }
    }

    fn lives(&self, stretch: &mut [Stmt]) -> Vec<Life> {
        let (mut ended, mut open) = (Vec::new(), BTreeMap::<Name, BTreeMap<i64, Life>>::new());
        for (at, stmt) in stretch.iter_mut().enumerate() {
            let accesses = accesses(stmt);
            let offsets: Vec<Option<i64>> = accesses.iter().map(|access| self.fixed_offset(access)).collect();
            // A call takes references, and may go on from them to other elements.
            let is_call = matches!(stmt, Stmt::Call(..));
            let unclear = accesses.iter().zip(&offsets).filter(|(_, offset)| is_call || offset.is_none());
            let mut reached: Vec<&Name> = unclear.map(|(access, _)| &access.array).collect();
            if let Stmt::Declare(name) = stmt {
                reached.push(name);
            }
            for array in &reached {
                ended.extend(open.remove(*array).unwrap_or_default().into_values());
            }
            for (position, (access, offset)) in accesses.iter().zip(offsets).enumerate() {
                let Some(offset) = offset.filter(|_| !reached.contains(&&access.array)) else { continue };
                let writes = position + 1 == accesses.len();
                let fresh =
                    || Life { element: access.clone(), uses: Vec::new(), is_read_first: !writes, is_written: false };
                let life = open.entry(access.array.clone()).or_default().entry(offset).or_insert_with(fresh);
                life.uses.push((at, position));
                life.is_written |= writes;
            }
        }
        ended.extend(open.into_values().flat_map(BTreeMap::into_values));
        ended
    }

    /// Where `access` lies in its array, if that is in registers and it is always the same whole element.
    fn fixed_offset(&self, access: &Access) -> Option<i64> {
        let array = &self.arrays[&access.array];
        let Storage::Local { size, .. } = array.storage else { return None };
        if array.rank() == 0 || access.ty != array.element {
            return None;
        }
        array.offset(access.affine()?).as_constant().filter(|offset| (0..size).contains(offset))
    }
}
