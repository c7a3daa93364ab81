//! Chooses the regions: the marked ones, or else the longest runs of loops that can be modelled.

use super::headers::{is_in_header, used_functions};
use super::liveness::Surroundings;
use super::lower::Obstacle;
use super::openmp::Directive;
use super::reading::unread_functions;
use super::source::Source;
use super::unit::Unit;
use super::{Choice, Edition, Region};
use crate::syntax::{ExpressionKind, Function, FunctionId, Loop, Statement, StatementKind, Tree};
use crate::{Error, Place, Result};
use std::ops::Range;

/// How many more loops a refusal explains, where none is left.
const MOST_OTHER_REASONS: usize = 8;

#[derive(Default)]
pub struct Found {
    pub regions: Vec<Region>,
    pub notes: Vec<String>,
    pub has_marks: bool,
}

struct Walker<'a, 'u> {
    source: &'u Source,
    unit: &'u Unit,
    tree: &'a Tree,
    /// The spans between `#pragma scop` and `#pragma endscop`.
    marks: Vec<Range<usize>>,
    /// The one mark is a choice among the outermost loops.
    is_selection: bool,
    edition: Edition,
    around: Surroundings,
    regions: Vec<Region>,
    skipped: Vec<Error>,
}

pub fn find(source: &Source, unit: &Unit, tree: &Tree, choice: Choice) -> Result<Found> {
    let (only, mut walker) = (choice.function, Walker::new(source, unit, tree, marks(unit)?, choice.edition));
    for (span, error) in unread_functions(unit, tree) {
        if walker.marks.iter().any(|mark| span.contains(&mark.start)) {
            return Err(error);
        }
        walker.skipped.push(error);
    }
    walker.walk(only)?;
    let names: Vec<&str> = own_functions(unit, tree).map(|function| function.name.as_str()).collect();
    let first_line =
        Place { file: source.file.clone(), line: walker.marks.first().map_or(1, |mark| unit.place(mark.start).line) };
    let Walker { regions, mut skipped, marks, .. } = walker;
    if regions.is_empty() && !skipped.is_empty() {
        let first = skipped.remove(0);
        let others: String = skipped.iter().take(MOST_OTHER_REASONS).map(|error| format!("\n{error}")).collect();
        return Err(Error { message: first.message + &others, ..first });
    } else if let Some(name) = only.and_then(|all| all.split(',').find(|name| !names.contains(name))) {
        return Err(Error::unknown("function", name, names).at(first_line));
    } else if regions.is_empty() {
        return Err(Error::refused("there is no counted loop with an effect to tune").at(first_line));
    }
    let notes = skipped.iter().map(|error| format!("{error} (this loop is left as it is)")).collect();
    Ok(Found { regions, notes, has_marks: !marks.is_empty() })
}

/// A region for each of the `loops` of `choice`, in their order.
pub fn select(source: &Source, unit: &Unit, tree: &Tree, choice: Choice) -> Result<Found> {
    let (function, choices) = (choice.function.unwrap_or("main"), choice.loops);
    let Some(definition) = own_functions(unit, tree).find(|it| it.name == function) else {
        let unknown = Error::unknown("function", function, own_functions(unit, tree).map(|it| &it.name));
        return Err(unread_functions(unit, tree).into_iter().next().map_or(unknown, |(_, error)| error));
    };
    let (loops, mut found) = (outermost_loops(tree, &tree[definition.body]), Found::default());
    for (at, [first, last]) in choices.iter().copied().enumerate() {
        let last = if last == super::Program::LAST_LOOP { loops.len().max(1) - 1 } else { last };
        if first > last || last >= loops.len() {
            let message = format!(
                "`{function}` has {} outermost loops, which count from 0, so it has no loops {first} to {last}",
                loops.len()
            );
            return Err(Error::missing(message));
        } else if choices[..at].iter().any(|[low, high]| first <= *high && *low <= last) {
            return Err(Error::missing("a loop cannot be selected twice"));
        }
        let span = loops[first].start..loops[last].end;
        let mut walker = Walker {
            is_selection: true,
            regions: found.regions,
            ..Walker::new(source, unit, tree, vec![span.clone()], choice.edition)
        };
        walker.walk(Some(function))?;
        if walker.regions.len() != at + 1 || !walker.skipped.is_empty() {
            let unfit =
                Error::refused("these loops have no effect, or cannot be one region").at(unit.place(span.start));
            return Err(walker.skipped.into_iter().next().unwrap_or(unfit));
        }
        found.regions = walker.regions;
    }
    Ok(found)
}

/// The functions that the file itself defines.
fn own_functions<'a>(unit: &Unit, tree: &'a Tree) -> impl Iterator<Item = &'a Function> {
    numbered_own_functions(unit, tree).into_iter().map(|(_, function)| function)
}

/// The same with their numbers, in the order of the file.
fn numbered_own_functions<'a>(unit: &Unit, tree: &'a Tree) -> Vec<(FunctionId, &'a Function)> {
    let mut all: Vec<_> = (0..).map(FunctionId).zip(&tree.functions).collect();
    all.retain(|(_, function)| unit.in_main_file(tree[function.body].span.start) && function.cpp.obstacle.is_none());
    all.sort_by_key(|(_, function)| function.span.start);
    all
}

fn turns_arrays_into_arrays(region: &Region) -> bool {
    let model = &region.model;
    let all = model.statements.iter().flat_map(|statement| statement.references());
    let in_arrays = Vec::from_iter(
        all.filter(|it| !it.access.subscripts.is_empty() && model.arrays[&it.access.array].is_outside()),
    );
    in_arrays.iter().any(|it| it.writes) && in_arrays.iter().any(|it| !it.writes)
}

/// The spans of the loops in `statement` that are in no other.
fn outermost_loops(tree: &Tree, statement: &Statement) -> Vec<Range<usize>> {
    match statement.kind {
        StatementKind::Loop(_) => vec![statement.span.clone()],
        StatementKind::Switch { .. } => Vec::new(),
        _ => statement.bodies().into_iter().flat_map(|body| outermost_loops(tree, &tree[body])).collect(),
    }
}

fn overlap_in_part(one: &Range<usize>, other: &Range<usize>) -> bool {
    one != other && one.start < other.end && other.start < one.end
}

fn marks(unit: &Unit) -> Result<Vec<Range<usize>>> {
    let (mut marks, mut open) = (Vec::new(), None);
    let unclosed =
        |start: usize| Error::refused("this region is never closed; add `#pragma endscop`").at(unit.place(start));
    for (number, token) in unit.tokens.iter().enumerate() {
        match (unit.pragma(number).first().map(String::as_str), open) {
            (Some("scop"), Some(start)) => return Err(unclosed(start)),
            (Some("scop"), None) => open = Some(token.span.start),
            (Some("endscop"), Some(start)) => {
                marks.extend(unit.in_main_file(start).then_some(start..token.span.start));
                open = None;
            }
            (Some("endscop"), None) => {
                return Err(
                    Error::refused("no region is open here; add `#pragma scop`").at(unit.place(token.span.start))
                );
            }
            _ => {}
        }
    }
    open.map_or(Ok(marks), |start| Err(unclosed(start)))
}

impl<'a, 'u> Walker<'a, 'u> {
    fn new(source: &'u Source, unit: &'u Unit, tree: &'a Tree, marks: Vec<Range<usize>>, edition: Edition) -> Self {
        let (around, regions, skipped) = Default::default();
        Walker { source, unit, tree, marks, is_selection: false, edition, around, regions, skipped }
    }

    /// Looks for regions in the functions of the file, or in `only` some.
    fn walk(&mut self, only: Option<&str>) -> Result<()> {
        let (source, unit, tree) = (self.source, self.unit, self.tree);
        let used = if source.headers.is_empty() { None } else { Some(used_functions(source, unit, tree)) };
        let mut functions = numbered_own_functions(unit, tree);
        if self.puts_main_last() {
            functions.sort_by_key(|(_, function)| function.name == "main");
        }
        for (id, function @ Function { name, body, .. }) in functions {
            let is_wanted = match (only, &used) {
                (Some(only), _) => only.split(',').any(|it| it == name),
                (_, Some(used)) if is_in_header(source, unit, tree, function) => used.contains(name.as_str()),
                _ => name != "main" || !self.marks.is_empty() || self.edition > Edition::First,
            };
            if !is_wanted {
                continue;
            }
            let body = &self.tree[*body];
            let unread = self.tree.statements.iter().filter(|it| matches!(it.kind, StatementKind::Unread));
            let unread = unread.map(|it| it.span.clone()).collect();
            self.around =
                Surroundings { function: name.clone(), body: body.span.clone(), outermost_loop: None, unread };
            self.tree.enter(id);
            self.descend(body)?;
            self.tree.leave();
        }
        Ok(())
    }

    fn puts_main_last(&self) -> bool {
        self.marks.is_empty() && self.edition > Edition::First
    }

    /// Whether the walk is in a `main` that serves other functions with regions.
    fn is_in_driver(&self) -> bool {
        self.puts_main_last() && self.around.function == "main" && self.regions.iter().any(|it| it.function != "main")
    }

    /// Whether the walk is in a `main` whose own file has the kernels, so that its loops may only make and sum up data.
    fn is_beside_kernels(&self) -> bool {
        self.is_in_driver() && self.regions.iter().any(|it| it.function != "main" && it.place.file == self.source.file)
    }

    /// Whether `piece` calls a function that has a region, at any depth.
    fn calls_region(&self, piece: &Statement) -> bool {
        let (mut open, mut seen) = (vec![piece], Vec::new());
        while let Some(statement) = open.pop() {
            for expression in self.tree.expressions_in(statement) {
                if let ExpressionKind::Call { definition: Some(callee), .. } = expression
                    && !seen.contains(callee)
                {
                    seen.push(*callee);
                    open.push(&self.tree[self.tree[*callee].body]);
                }
            }
        }
        seen.iter().any(|callee| self.regions.iter().any(|region| region.function == self.tree[*callee].name))
    }

    /// Looks for regions among the statements inside `piece`.
    fn descend(&mut self, piece: &'a Statement) -> Result<()> {
        let (tree, outermost_loop) = (self.tree, self.around.outermost_loop.clone());
        if piece.is_loop() {
            self.around.outermost_loop.get_or_insert(piece.span.clone());
        }
        let bodies = match &piece.kind {
            _ if Directive::of(self.unit, piece).iter().any(Directive::binds_inner_loops) => Vec::new(),
            StatementKind::Block(_) => vec![piece],
            _ => piece.bodies().into_iter().map(|body| &tree[body]).collect(),
        };
        bodies.into_iter().try_for_each(|body| self.block(&tree.items_of(body)))?;
        self.around.outermost_loop = outermost_loop;
        Ok(())
    }

    fn block(&mut self, pieces: &[&'a Statement]) -> Result<()> {
        let mut runs: Vec<(Option<usize>, Vec<&Statement>)> = Vec::new();
        for piece in pieces {
            let span = &piece.span;
            let is_inside = |offset: usize| span.start < offset && offset < span.end;
            let is_around = |mark: &Range<usize>| span.start <= mark.start && mark.end <= span.end;
            let straddles = |mark: &&Range<usize>| is_inside(mark.start) != is_inside(mark.end) && !is_around(mark);
            if let Some(mark) = self.marks.iter().find(straddles) {
                let message = "the region must start and end in the same block; move one of its pragmas";
                return Err(Error::refused(message).at(self.unit.place(mark.start)));
            }
            let mark = if self.marks.is_empty() {
                Some(0)
            } else {
                self.marks.iter().position(|mark| mark.contains(&span.start))
            };
            match runs.last_mut() {
                Some((last, run)) if *last == mark => run.push(*piece),
                _ => runs.push((mark, vec![*piece])),
            }
        }
        runs.into_iter().try_for_each(|(mark, run)| match mark {
            Some(_) => self.run(&run),
            None => run.into_iter().try_for_each(|piece| self.descend(piece)),
        })
    }

    /// Makes one region of as much of `pieces` as it can, and recurs on the rest.
    fn run(&mut self, pieces: &[&'a Statement]) -> Result<()> {
        // The loops that `main` calls are tuned where they stand, and not once more.
        if self.is_in_driver()
            && let Some(call) = pieces.iter().position(|piece| self.calls_region(piece))
        {
            self.run(&pieces[..call])?;
            self.descend(pieces[call])?;
            return self.run(&pieces[call + 1..]);
        } else if self.is_beside_kernels() && pieces.len() > 1 {
            return pieces.iter().try_for_each(|piece| self.run(&[piece]));
        }
        let is_marked = !self.marks.is_empty();
        let belongs = |piece: &&Statement| !piece.is_declaration() && (is_marked || piece.has_loop);
        let (Some(first), Some(last), true) = (
            pieces.iter().position(belongs),
            pieces.iter().rposition(belongs),
            pieces.iter().any(|piece| piece.has_loop),
        ) else {
            return pieces.iter().try_for_each(|piece| self.descend(piece));
        };
        pieces[..first].iter().try_for_each(|piece| self.descend(piece))?;
        let (run, rest) = (&pieces[first..=last], &pieces[last + 1..]);
        let end = pieces[last].span.end;
        let attempt = match run.iter().find(|piece| self.declares_for_later(piece, end)) {
            Some(piece) => Err(Obstacle { offset: piece.span.start, reason: None }),
            None => self.attempt(run)?,
        };
        match attempt {
            // The instances of a template can share a place, but not a part of one.
            Ok(region) if self.regions.iter().any(|other| overlap_in_part(&other.span, &region.span)) => {
                let reason = "another instance of this template has other regions here, so this one is not tuned";
                self.skipped.push(Error::refused(reason).at(region.place));
            }
            Ok(region) if self.is_beside_kernels() && !turns_arrays_into_arrays(&region) => {}
            Ok(region) => self.regions.push(region),
            Err(Obstacle { offset, reason }) => {
                let culprit = run.iter().rposition(|piece| piece.span.start <= offset).unwrap_or(0);
                if reason.is_none() && run.len() > 1 && !run[culprit].is_declaration() {
                    // It may do well enough on its own.
                    [&run[..culprit], &run[culprit..=culprit], &run[culprit + 1..]]
                        .iter()
                        .try_for_each(|part| self.run(part))?;
                } else {
                    let error = reason.map(|reason| Error::refused(reason).at(self.unit.place(offset)));
                    if let (Some(error), true) = (&error, is_marked) {
                        return Err(error.clone());
                    }
                    let is_loop = matches!(run[culprit].kind, StatementKind::Loop(Loop { tests_first: true, .. }));
                    let unseen = "this loop has no effect, or no counter that moves by a fixed step to an affine bound";
                    let error =
                        error.or(is_loop.then(|| Error::refused(unseen).at(self.unit.place(run[culprit].span.start))));
                    self.run(&run[..culprit])?;
                    let is_news = |error: &Error| !self.skipped.iter().any(|known| known.place == error.place);
                    // A single loop in such a `main` reads, fills or prints.
                    let is_nest = run[culprit].bodies().into_iter().any(|body| self.tree[body].has_loop);
                    let matters =
                        run[culprit].has_loop && (!self.is_in_driver() || (is_nest && run[culprit].is_loop()));
                    self.skipped.extend(error.filter(|error| matters && is_news(error)));
                    self.descend(run[culprit])?;
                    self.run(&run[culprit + 1..])?;
                }
            }
        }
        rest.iter().try_for_each(|piece| self.descend(piece))
    }

    fn attempt(&self, run: &[&'a Statement]) -> Result<std::result::Result<Region, Obstacle>> {
        let first_statement = self.regions.iter().map(|region| region.model.statements.len()).sum();
        let site = super::site::Site {
            source: self.source,
            unit: self.unit,
            tree: self.tree,
            offset: run[0].span.start,
            around: &self.around,
            is_selected: self.is_selection,
            edition: self.edition,
        };
        let place = self.unit.place(run[0].span.start);
        crate::isl::stage("modelling the loops", &place, || Ok(site.region(run, self.regions.len(), first_statement)))
    }

    /// An export wraps a region in braces, so a name that is used after `end` cannot be declared in it.
    fn declares_for_later(&self, piece: &Statement, end: usize) -> bool {
        if !piece.is_declaration() {
            return false;
        } else if self.tree.is_cpp() && !matches!(&piece.kind, StatementKind::Declaration(all) if !all.is_empty()) {
            // Such as `using namespace std;`.
            return true;
        }
        let declared = self.tree.names.iter().filter(|it| it.offset.is_some_and(|at| piece.span.contains(&at)));
        let names: Vec<&str> = declared.filter_map(|it| it.name.rsplit(' ').next()).collect();
        self.unit.tokens_in(end..self.around.body.end).any(|token| names.contains(&self.unit.spelling(token)))
    }
}
