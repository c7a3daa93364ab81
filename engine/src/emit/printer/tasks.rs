//! Parallel loops as tasks. A region that a whole team enters runs on one of its threads, which could start no threads of
//! its own there, so it gives work to the others while they wait.

use super::Printer;
use super::loops::collapsible;
use crate::ir::{For, Stmt};
use crate::names;

/// How many tasks a thread gets of a loop whose iterations differ in cost.
const DYNAMIC_TASKS: usize = 8;

impl Printer<'_> {
    /// A task for each thread that would have run `body`.
    pub(super) fn team_of_tasks(&mut self, body: &[Stmt]) {
        self.line("{");
        self.line(format!("const long ls_0parts = {};", self.threads_for(body)));
        self.line("#pragma omp taskloop default(shared) num_tasks(ls_0parts) if(ls_0parts > 1)");
        self.in_team = true;
        self.braced("for (long ls_0part = 0; ls_0part < ls_0parts; ls_0part++) {", body);
        self.in_team = false;
        self.line("}");
    }

    /// Prints what goes before a parallel loop, and returns its header. `whole` is the one that runs all iterations.
    pub(super) fn loop_of_tasks(&mut self, each: &For, is_dynamic: bool, whole: String) -> String {
        if !self.in_team {
            let (threads, depth) = (self.threads_for(&[Stmt::For(each.clone())]), collapsible(each, &[]));
            let tasks = if is_dynamic { format!("{DYNAMIC_TASKS} * {threads}") } else { threads.clone() };
            self.line(format!(
                "#pragma omp taskloop default(shared) num_tasks({tasks}) if({threads} > 1) collapse({depth})"
            ));
            return whole;
        }
        let (var, lower) = (names::integer(&each.var), self.index(&each.lower));
        if is_dynamic {
            let upper = self.index(&each.upper);
            return format!("for (long {var} = ({lower}) + ls_0part; {var} <= {upper}; {var} += ls_0parts) {{");
        }
        let start_of = |part: &str| format!("({lower}) + {part} * ({}) / ls_0parts", self.index(&each.trips()));
        format!("for (long {var} = {}; {var} < {}; {var}++) {{", start_of("ls_0part"), start_of("(ls_0part + 1)"))
    }
}
