//! Chooses the regions: the marked ones, or else the longest runs of loops that can be modelled.

use super::Region;
use super::liveness::Surroundings;
use super::lower::{Obstacle, Piece};
use super::parse::Unread;
use super::scope::{Scopes, declared_name};
use super::source::Source;
use super::unit::Unit;
use crate::{Error, Place, Result};
use lang_c::ast::{ExternalDeclaration, ForInitializer, Statement, TranslationUnit};
use std::ops::Range;

#[derive(Default)]
pub struct Found {
    pub regions: Vec<Region>,
    pub notes: Vec<String>,
    pub has_main: bool,
}

struct Walker<'a, 'u> {
    source: &'u Source,
    unit: &'u Unit,
    scopes: Scopes<'a>,
    /// The spans between `#pragma scop` and `#pragma endscop`.
    marks: Vec<Range<usize>>,
    /// The one mark is a choice among the outermost loops.
    is_selection: bool,
    around: Surroundings,
    regions: Vec<Region>,
    skipped: Vec<Error>,
}

pub fn find(source: &Source, unit: &Unit, tree: &TranslationUnit, unread: Unread, only: Option<&str>) -> Result<Found> {
    let mut walker = Walker::new(source, unit, marks(unit)?);
    for (span, error) in unread {
        if walker.marks.iter().any(|mark| span.contains(&mark.start)) {
            return Err(error);
        }
        walker.skipped.push(error);
    }
    let names = walker.walk(tree, only)?;
    let first_line =
        Place { file: source.file.clone(), line: walker.marks.first().map_or(1, |mark| unit.place(mark.start).line) };
    let Walker { regions, mut skipped, .. } = walker;
    if regions.is_empty() && !skipped.is_empty() {
        return Err(skipped.remove(0));
    } else if let Some(name) = only.and_then(|all| all.split(',').find(|name| !names.contains(name))) {
        return Err(Error::unknown("function", name, names).at(first_line));
    } else if regions.is_empty() {
        let advice = "loops in `main` need `#pragma scop` and `#pragma endscop` around them, or --function main";
        return Err(Error::refused(format!("there is no counted loop with an effect to tune; {advice}")).at(first_line));
    }
    let notes = skipped.iter().map(|error| format!("{error} (this loop is left as it is)")).collect();
    Ok(Found { regions, notes, has_main: names.contains(&"main") })
}

/// A region for each of `choices`, in their order: the first and the last of the outermost loops of `function`.
pub fn select(
    source: &Source,
    unit: &Unit,
    tree: &TranslationUnit,
    unread: Unread,
    function: &str,
    choices: &[[usize; 2]],
) -> Result<Found> {
    let definitions = tree.0.iter().filter_map(|item| match &item.node {
        ExternalDeclaration::FunctionDefinition(it) if unit.in_main_file(it.node.statement.span.start) => {
            Some((declared_name(&it.node.declarator.node)?, &it.node.statement))
        }
        _ => None,
    });
    let Some((_, body)) = definitions.clone().find(|(name, _)| *name == function) else {
        let unknown = Error::unknown("function", function, definitions.map(|(name, _)| name));
        return Err(unread.into_iter().next().map_or(unknown, |(_, error)| error));
    };
    let (loops, mut found) = (outermost_loops(Piece::Statement(body)), Found::default());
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
        let span = unit.span_of(&unit.tokens_in(loops[first].start..loops[last].end));
        let mut walker =
            Walker { is_selection: true, regions: found.regions, ..Walker::new(source, unit, vec![span.clone()]) };
        found.has_main = walker.walk(tree, Some(function))?.contains(&"main");
        if walker.regions.len() != at + 1 || !walker.skipped.is_empty() {
            let unfit =
                Error::refused("these loops have no effect, or cannot be one region").at(unit.place(span.start));
            return Err(walker.skipped.into_iter().next().unwrap_or(unfit));
        }
        found.regions = walker.regions;
    }
    Ok(found)
}

/// The spans of the loops in `piece` that are in no other.
fn outermost_loops(piece: Piece) -> Vec<Range<usize>> {
    let Piece::Statement(statement) = piece else { return Vec::new() };
    let inner = match &statement.node {
        Statement::For(_) | Statement::While(_) | Statement::DoWhile(_) => return vec![piece.span()],
        Statement::Compound(_) => Piece::items_of(statement),
        Statement::If(it) => [Some(&*it.node.then_statement), it.node.else_statement.as_deref()]
            .into_iter()
            .flatten()
            .map(Piece::Statement)
            .collect(),
        Statement::Labeled(it) => vec![Piece::Statement(&it.node.statement)],
        _ => Vec::new(),
    };
    inner.into_iter().flat_map(outermost_loops).collect()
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
    fn new(source: &'u Source, unit: &'u Unit, marks: Vec<Range<usize>>) -> Self {
        let (around, regions, skipped) = Default::default();
        Walker { source, unit, scopes: Scopes::new(), marks, is_selection: false, around, regions, skipped }
    }

    /// Looks for regions in the functions of the file, or in `only` one, and returns the names of all.
    fn walk(&mut self, tree: &'a TranslationUnit, only: Option<&str>) -> Result<Vec<&'a str>> {
        // Functions first, since a region may call one that is defined further down.
        let functions = tree.0.iter().filter_map(|item| match &item.node {
            ExternalDeclaration::FunctionDefinition(function) => Some(function),
            _ => None,
        });
        functions.for_each(|function| self.scopes.define_function(function));
        let mut names = Vec::new();
        for item in &tree.0 {
            match &item.node {
                ExternalDeclaration::Declaration(declaration) => drop(self.scopes.declare(&declaration.node)),
                ExternalDeclaration::FunctionDefinition(function)
                    if self.unit.in_main_file(function.node.statement.span.start) =>
                {
                    let name = declared_name(&function.node.declarator.node).unwrap_or_default();
                    names.push(name);
                    if only
                        .map_or(name != "main" || !self.marks.is_empty(), |only| only.split(',').any(|it| it == name))
                    {
                        let body = Piece::Statement(&function.node.statement);
                        self.around =
                            Surroundings { function: name.to_owned(), body: body.span(), outermost_loop: None };
                        self.scopes.enter_function(&function.node);
                        self.descend(body)?;
                        self.scopes.leave();
                    }
                }
                _ => {}
            }
        }
        Ok(names)
    }

    fn span(&self, piece: Piece) -> Range<usize> {
        self.unit.span_of(&self.unit.tokens_in(piece.span()))
    }

    /// Looks for regions among the statements inside `piece`, and brings into scope what it declares.
    fn descend(&mut self, piece: Piece<'a>) -> Result<()> {
        let statement = match piece {
            Piece::Declaration(declaration) => {
                self.scopes.declare(&declaration.node);
                return Ok(());
            }
            Piece::Statement(statement) => statement,
        };
        let outermost_loop = self.around.outermost_loop.clone();
        self.scopes.enter();
        if matches!(statement.node, Statement::For(_) | Statement::While(_) | Statement::DoWhile(_)) {
            self.around.outermost_loop.get_or_insert(piece.span());
        }
        let bodies = match &statement.node {
            // An OpenMP pragma may bind the loops inside to this one.
            _ if self.pragmas_before(piece).iter().any(|words| words.contains(&"collapse".to_owned())) => Vec::new(),
            Statement::Compound(_) => vec![statement],
            Statement::For(each) => {
                if let ForInitializer::Declaration(declaration) = &each.node.initializer.node {
                    self.scopes.declare(&declaration.node);
                }
                vec![&*each.node.statement]
            }
            Statement::While(each) => vec![&*each.node.statement],
            Statement::DoWhile(each) => vec![&*each.node.statement],
            Statement::If(it) => {
                [Some(&*it.node.then_statement), it.node.else_statement.as_deref()].into_iter().flatten().collect()
            }
            Statement::Switch(it) => vec![&*it.node.statement],
            Statement::Labeled(it) => vec![&*it.node.statement],
            _ => Vec::new(),
        };
        for body in bodies {
            self.scopes.enter();
            self.block(&Piece::items_of(body))?;
            self.scopes.leave();
        }
        self.scopes.leave();
        self.around.outermost_loop = outermost_loop;
        Ok(())
    }

    fn pragmas_before(&self, piece: Piece) -> Vec<Vec<String>> {
        let earlier = (0..self.unit.tokens_in(piece.span()).start).rev();
        earlier.map(|token| self.unit.pragma(token)).take_while(|words| !words.is_empty()).collect()
    }

    fn block(&mut self, pieces: &[Piece<'a>]) -> Result<()> {
        let mut runs: Vec<(Option<usize>, Vec<Piece>)> = Vec::new();
        for piece in pieces {
            let span = self.span(*piece);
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
    fn run(&mut self, pieces: &[Piece<'a>]) -> Result<()> {
        let is_marked = !self.marks.is_empty();
        let belongs = |piece: &Piece| matches!(piece, Piece::Statement(_)) && (is_marked || piece.has_loop());
        let (Some(first), Some(last), true) = (
            pieces.iter().position(belongs),
            pieces.iter().rposition(belongs),
            pieces.iter().any(|piece| piece.has_loop()),
        ) else {
            return pieces.iter().try_for_each(|piece| self.descend(*piece));
        };
        pieces[..first].iter().try_for_each(|piece| self.descend(*piece))?;
        let (run, rest) = (&pieces[first..=last], &pieces[last + 1..]);
        let end = self.span(pieces[last]).end;
        let attempt = match run.iter().find(|piece| self.declares_for_later(**piece, end)) {
            Some(piece) => Err(Obstacle { offset: piece.span().start, reason: None }),
            None => self.attempt(run)?,
        };
        match attempt {
            Ok(region) => self.regions.push(region),
            Err(Obstacle { offset, reason }) => {
                let culprit = run.iter().rposition(|piece| piece.span().start <= offset).unwrap_or(0);
                if reason.is_none() && run.len() > 1 && matches!(run[culprit], Piece::Statement(_)) {
                    // It may do well enough on its own.
                    [&run[..culprit], &run[culprit..=culprit], &run[culprit + 1..]]
                        .iter()
                        .try_for_each(|part| self.run(part))?;
                } else {
                    let error = reason.map(|reason| Error::refused(reason).at(self.unit.place(offset)));
                    if let (Some(error), true) = (&error, is_marked) {
                        return Err(error.clone());
                    }
                    let is_loop = matches!(run[culprit], Piece::Statement(it) if matches!(it.node, Statement::For(_) | Statement::While(_)));
                    let unseen = "this loop has no effect, or no counter that moves by a fixed step to an affine bound";
                    let error = error
                        .or(is_loop.then(|| Error::refused(unseen).at(self.unit.place(run[culprit].span().start))));
                    self.run(&run[..culprit])?;
                    let is_news = |error: &Error| !self.skipped.iter().any(|known| known.place == error.place);
                    self.skipped.extend(error.filter(|error| run[culprit].has_loop() && is_news(error)));
                    self.descend(run[culprit])?;
                    self.run(&run[culprit + 1..])?;
                }
            }
        }
        rest.iter().try_for_each(|piece| self.descend(*piece))
    }

    fn attempt(&self, run: &[Piece<'a>]) -> Result<std::result::Result<Region, Obstacle>> {
        let first_statement = self.regions.iter().map(|region| region.model.statements.len()).sum();
        let site = super::site::Site {
            source: self.source,
            unit: self.unit,
            scopes: &self.scopes,
            around: &self.around,
            is_selected: self.is_selection,
        };
        let place = self.unit.place(run[0].span().start);
        crate::isl::stage("modelling the loops", &place, || Ok(site.region(run, self.regions.len(), first_statement)))
    }

    /// An export wraps a region in braces, so a name that is used after `end` cannot be declared in it.
    fn declares_for_later(&self, piece: Piece, end: usize) -> bool {
        let Piece::Declaration(declaration) = piece else { return false };
        let names: Vec<&str> =
            declaration.node.declarators.iter().filter_map(|it| declared_name(&it.node.declarator.node)).collect();
        names.is_empty()
            || self.unit.tokens_in(end..self.around.body.end).any(|token| names.contains(&self.unit.spelling(token)))
    }
}
