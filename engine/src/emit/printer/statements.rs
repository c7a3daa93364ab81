//! Statements other than counted loops.

use super::{Dialect, Printer};
use crate::emit::intrinsics::{function_name, intrinsic_name};
use crate::ir::{Array, Expr, For, Stmt, Storage, work};
use crate::machine::{CACHE_LINE, CUDA};
use crate::names;

impl Printer<'_> {
    pub fn block(&mut self, block: &[Stmt]) {
        for (at, stmt) in block.iter().enumerate() {
            match stmt {
                Stmt::For(each) if self.dialect == Dialect::C && each.is_binding() => {
                    self.binding(each, at + 1 == block.len())
                }
                _ => self.stmt(stmt),
            }
        }
    }

    /// The last statement of a block needs no braces of its own.
    fn binding(&mut self, each: &For, is_last: bool) {
        if !is_last {
            return self.braced("{", &[Stmt::For(each.clone())]);
        }
        self.line(format!("const long {} = {};", names::integer(&each.var), self.index(&each.lower)));
        self.loops.push(each.var.clone());
        self.block(&each.body);
        self.loops.pop();
    }

    pub(super) fn braced(&mut self, opening: impl AsRef<str>, body: &[Stmt]) {
        self.line(opening);
        self.block(body);
        self.line("}");
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Assign { target, value: Expr::Call(function, arguments, ty), .. } if function.is_store() => {
                self.call(
                    &function_name(function, *ty, false),
                    &[&[Expr::Load(target.clone())], &arguments[..]].concat(),
                );
            }
            Stmt::Assign { target, value, .. } => self.line(format!("{} = {};", self.access(target), self.bare(value))),
            Stmt::If { test, then, otherwise } => {
                self.line(format!("if {} {{", self.truth(test)));
                self.block(then);
                if !otherwise.is_empty() {
                    self.line("} else {");
                    self.block(otherwise);
                }
                self.line("}");
            }
            Stmt::For(each) => self.counted_loop(each),
            Stmt::While { head, test, body, .. } => {
                self.line("for (;;) {");
                self.block(head);
                self.line(format!("if (!{}) break;", self.truth(test)));
                self.block(body);
                self.line("}");
            }
            Stmt::Scope { label, body } => {
                self.label_count += 1;
                self.labels.push((*label, self.label_count));
                self.braced("{", body);
                let number = self.labels.pop().map_or(0, |(_, number)| number);
                self.line(format!("loopsmith_leave{number}:;"));
            }
            Stmt::Leave(label) => {
                let number = self.labels.iter().rfind(|(own, _)| own == label).map_or(0, |(_, number)| *number);
                self.line(format!("goto loopsmith_leave{number};"));
            }
            Stmt::Declare(name) => self.declare(&self.arrays[name]),
            Stmt::Braces(body) => self.braced("{", body),
            Stmt::Team(body) if self.uses_tasks => self.team_of_tasks(body),
            Stmt::Team(body) => {
                self.line(format!("#pragma omp parallel num_threads({})", self.threads_for(body)));
                self.in_team = true;
                self.braced("{", body);
                self.in_team = false;
            }
            Stmt::Critical(body) => match &body[..] {
                [] => {}
                [update @ Stmt::Assign { target, .. }] if target.affine().is_none() => {
                    self.line("#pragma omp atomic");
                    self.stmt(update);
                }
                _ => {
                    self.line("#pragma omp critical(loopsmith)");
                    self.braced("{", body);
                }
            },
            Stmt::Barrier => self.line("__syncthreads();"),
            // Its loop has printed it.
            Stmt::Pragma(_) => {}
            Stmt::Call(intrinsic, arguments) => self.call(&intrinsic_name(intrinsic), arguments),
        }
    }

    /// The arguments that are loads go by reference.
    fn call(&mut self, name: &str, arguments: &[Expr]) {
        let argument = |it: &Expr| if let Expr::Load(access) = it { self.access(access) } else { self.bare(it) };
        self.line(format!("{name}({});", arguments.iter().map(argument).collect::<Vec<_>>().join(", ")));
    }

    pub(super) fn threads_for(&self, block: &[Stmt]) -> String {
        let work = work(block, &self.loops)
            .into_iter()
            .map(|factor| format!(" * ({})", self.index(&factor)))
            .collect::<String>();
        format!("loopsmith_threads_for(1.0{work}, loopsmith_threads)")
    }

    fn declare(&mut self, array: &Array) {
        let (ty, name) = (self.type_name(array.element, array.lanes), names::array(&array.name));
        match &array.storage {
            Storage::Local { .. } if array.rank() == 0 => self.line(format!("{ty} {name} = {{0}};")),
            Storage::Local { size, zeroed } => {
                let alignment = match self.dialect {
                    Dialect::C => format!(" __attribute__((__aligned__({CACHE_LINE})))"),
                    Dialect::Cuda(_) => format!(" __align__({})", CUDA.access_bytes),
                };
                self.line(format!("{ty} {name}[{size}]{alignment}{};", if *zeroed { " = {0}" } else { "" }));
            }
            Storage::Heap { size, per_thread: true } => {
                self.used.borrow_mut().arrays.insert(array.name.clone());
                self.line(format!(
                    "{ty} *__restrict {name} = {name}_all + loopsmith_thread() * loopsmith_share({});",
                    self.index(size)
                ));
            }
            _ => {}
        }
    }
}
