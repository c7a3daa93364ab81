//! How an export tells that the preprocessor has made of a region what it made when the region was analysed.
//!
//! A region rests on passages of the written text: its own, the functions that it inlines, the declarations of the names
//! in those, and the rest of its function, which decides what is read later. Each word in them, and in the conditionals
//! around them, must be the macro that it was, or still be none. Where the region's place cannot tell that, the word is
//! tested before the file's first line, and its `#define`s and `#undef`s become passages in their turn.

use super::lower::Lowered;
use super::macros::Moment;
use super::site::Site;
use super::written::{Passage, Spot};
use crate::syntax::{CType, ExpressionKind, Extent, Meaning};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// A `-D` can redefine these, and with them the tests of types.
const TYPE_WORDS: [&str; 8] = ["char", "short", "int", "long", "float", "double", "signed", "unsigned"];
/// No `#if` can ask about these, in C or in C++.
const OPERATORS: [&str; 12] =
    ["defined", "and", "and_eq", "bitand", "bitor", "compl", "not", "not_eq", "or", "or_eq", "xor", "xor_eq"];
/// These could make a region run again.
const JUMPS: [&str; 4] = ["for", "while", "do", "goto"];

/// What the words of a passage are to the region.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// The model has computed with them.
    Code,
    /// They declare what it uses. A number among them may change, since extents are passed and layouts tested.
    Declaration,
    /// The rest of its function, which matters only where it may touch the region's variables.
    Surroundings,
    /// An `#if` computes with them.
    Condition,
    /// An `#if` asks whether they are defined.
    Defined,
}

/// What must hold of the macros at one moment.
#[derive(Clone, Default)]
pub struct Expectations {
    pub undefined: BTreeSet<String>,
    pub defined: BTreeSet<String>,
    /// C expressions.
    pub expansions: BTreeSet<String>,
}

#[derive(Default)]
pub struct Configuration {
    pub at_start: Expectations,
    pub at_region: Expectations,
    /// The words of the region, of inlined functions and of the declarations that they use, after preprocessing.
    pub words: BTreeSet<String>,
}

struct Search<'s, 'a, 'u> {
    site: &'s Site<'a, 'u>,
    lowered: &'s Lowered<'a>,
    /// The region's tokens in the user's file.
    region: Range<usize>,
    /// The size macros that were left as names in the passage at hand.
    sizes: Vec<String>,
    seen_words: BTreeSet<(String, Role)>,
    seen_spots: BTreeSet<Spot>,
    seen_headers: BTreeSet<usize>,
    found: Configuration,
}

/// `tokens` are the region's in the unit, and `region` in the user's file.
pub fn of<'a>(site: &Site<'a, '_>, lowered: &Lowered<'a>, tokens: Range<usize>, region: Range<usize>) -> Configuration {
    let (unit, (sizes, seen_words, seen_spots, seen_headers, found)) = (site.unit, Default::default());
    let mut search =
        Search { site, lowered, region: region.clone(), sizes, seen_words, seen_spots, seen_headers, found };
    let items = Vec::from_iter(unit.items().into_iter().map(|item| item.tokens));
    search.sizes = search.sizes_around(site.offset);
    search.passage(&Passage { file: 0, tokens: region }, Role::Code);
    let mut open = vec![(tokens, Role::Code)];
    for function in &lowered.inlined {
        let (whole, body) = (function.span.clone(), site.tree[function.body].span.clone());
        open.push((unit.tokens_in(body.clone()), Role::Code));
        if whole.start < body.start {
            open.push((unit.tokens_in(whole.start..body.start + 1), Role::Declaration));
        }
    }
    for span in &lowered.relied_on {
        open.extend(without_bodies(site, span).into_iter().map(|part| (unit.tokens_in(part), Role::Code)));
    }
    for offset in search.computed_extents() {
        open.extend(search.declaration_at(offset, &items).map(|tokens| (tokens, Role::Code)));
    }
    let mut roles = BTreeMap::new();
    while let Some((tokens, role)) = open.pop() {
        if tokens.is_empty() || roles.get(&(tokens.start, tokens.end)).is_some_and(|known| *known <= role) {
            continue;
        }
        roles.insert((tokens.start, tokens.end), role);
        let offset = unit.tokens[tokens.start].span.start;
        if !unit.span_of(&tokens).contains(&site.offset) || role != Role::Code {
            search.sizes = search.sizes_around(offset);
            unit.written.behind(unit, &tokens).iter().for_each(|passage| search.passage(passage, role));
        }
        open.extend(search.declarations_used_by(tokens, role, &items));
    }
    for passage in unit.written.behind(unit, &unit.tokens_in(site.around.body.clone())) {
        search.passage(&passage, Role::Surroundings);
    }
    let is_keyword = |word: &&str| unit.macros.definition(word, Moment::At(search.region.start)).is_none();
    search.found.at_region.undefined.extend(TYPE_WORDS.into_iter().filter(is_keyword).map(str::to_owned));
    search.found
}

impl Search<'_, '_, '_> {
    /// The size macros that stay names in the function around `offset`.
    fn sizes_around(&self, offset: usize) -> Vec<String> {
        let Site { source, unit, tree, .. } = self.site;
        let mut bodies = tree.functions.iter().map(|function| &tree[function.body].span);
        let Some(body) = bodies.find(|body| body.contains(&offset)) else { return Vec::new() };
        let tokens = unit.tokens_in(body.clone());
        match (unit.tokens[tokens.start].ends, unit.tokens[tokens.end - 1].ends) {
            (Some(open), Some(close)) => unit.macros.sizes_in(source, open..close),
            _ => Vec::new(),
        }
    }

    /// The places of the extents that the model has as numbers: in the types of the region's own variables, and in casts.
    fn computed_extents(&self) -> Vec<usize> {
        let (tree, Lowered { memory, inlined, .. }) = (self.site.tree, self.lowered);
        let own = memory.values().filter(|memory| memory.path.root.is_none());
        let mut types = Vec::from_iter(own.map(|memory| &memory.path.ty));
        let spans = Vec::from_iter(inlined.iter().map(|function| &function.span).chain([&self.site.around.body]));
        for expression in tree.expressions.iter().filter(|it| spans.iter().any(|span| span.contains(&it.span.start))) {
            if let ExpressionKind::Cast(ty, _) = &expression.kind {
                types.extend(ty.inner().filter(|to| to.inner().is_some()));
            }
        }
        let mut places = Vec::new();
        while let Some(ty) = types.pop() {
            match ty {
                CType::Array { of, extent: Extent { text, value } } => {
                    places.extend(text.filter(|_| value.is_some()).map(|text| tree[text].span.start));
                    types.push(of);
                }
                CType::Struct(record) => types.extend(tree[*record].fields.iter().map(|field| &field.ty)),
                _ => {}
            }
        }
        places
    }

    /// The tokens of the declaration around `offset`. For a parameter that is the head of its function.
    fn declaration_at(&self, offset: usize, items: &[Range<usize>]) -> Option<Range<usize>> {
        let Site { unit, tree, .. } = self.site;
        if unit.in_system_header(offset) {
            return None;
        } else if let Some(function) = tree.functions.iter().find(|function| function.span.contains(&offset)) {
            let head = function.span.start..tree[function.body].span.start + 1;
            let statement = tree.statements.iter().find(|it| it.is_declaration() && it.span.contains(&offset));
            return Some(unit.tokens_in(statement.map_or(head, |statement| statement.span.clone())));
        }
        let token = unit.tokens.partition_point(|token| token.span.start < offset);
        items.iter().find(|item| item.contains(&token)).cloned()
    }

    /// The declarations of the names among `tokens`. Those of variables count only for code, and not for initializers.
    fn declarations_used_by(
        &mut self,
        tokens: Range<usize>,
        role: Role,
        items: &[Range<usize>],
    ) -> Vec<(Range<usize>, Role)> {
        let (Site { unit, tree, .. }, span) = (self.site, self.site.unit.span_of(&tokens));
        let words: BTreeSet<&str> = tokens.map(|token| unit.spelling(token)).collect();
        let mut declarations = Vec::new();
        for declared in &tree.names {
            let (name, Some(offset)) = (declared.name.rsplit([' ', ':']).next().unwrap_or_default(), declared.offset)
            else {
                continue;
            };
            let is_in_scope = declared.scope_end.is_none_or(|end| offset < span.start && span.start < end);
            if !is_in_scope || !words.contains(name) || span.contains(&offset) {
                continue;
            }
            let is_passed = self.lowered.constants.values().any(|constant| constant.name == name);
            let own_role = match declared.meaning {
                Meaning::Variable(_) if role != Role::Code => continue,
                Meaning::Enumerator(_) if role == Role::Code && !is_passed => Role::Code,
                _ => Role::Declaration,
            };
            declarations.extend(self.declaration_at(offset, items).map(|tokens| (tokens, own_role)));
            if declared.scope_end.is_none() {
                self.redeclarations(name);
            }
        }
        for function in self.lowered.inlined.iter().filter(|function| words.contains(function.name.as_str())) {
            self.redeclarations(&function.name);
        }
        self.found.words.extend(words.into_iter().map(str::to_owned));
        declarations
    }

    /// Another branch may declare `name` once more, as weak or as private to threads.
    fn redeclarations(&mut self, name: &str) {
        let mentions = self.site.unit.written.conditional_mentions.get(name);
        mentions.into_iter().flatten().for_each(|spot| self.conditions_of(*spot));
    }

    fn passage(&mut self, passage: &Passage, role: Role) {
        let Site { unit, .. } = self.site;
        let file = &unit.written.files[&passage.file];
        // What was found of a word in code need not hold in the next passage.
        self.seen_words.retain(|(_, role)| *role != Role::Code);
        for token in passage.tokens.clone() {
            let (spot, mut words) = (Spot { file: passage.file, token }, file.spellings(token));
            let directive = file.directive(token);
            match directive.as_deref() {
                None => {}
                Some("pragma" | "include") => drop(words.remove(0)),
                Some(_) => continue,
            }
            let may_touch_region = |word: &String| {
                self.lowered.named.values().any(|path| path.text == *word)
                    || JUMPS.contains(&word.as_str())
                    || (unit.written.definitions.contains_key(word) && !self.is_number(word))
            };
            if role != Role::Surroundings || directive.is_some() || words.iter().any(may_touch_region) {
                self.conditions_of(spot);
            }
            words.iter().for_each(|word| self.word(word, role, passage));
        }
    }

    /// Takes in the words of the conditionals around `spot`, and around the `#include` of its file.
    fn conditions_of(&mut self, spot: Spot) {
        let written = &self.site.unit.written;
        let (file, place) = (&written.files[&spot.file], Passage { file: spot.file, tokens: spot.token..spot.token });
        // The region is right whether or not its OpenMP is ignored.
        let is_openmp = file.spellings(spot.token).starts_with(&["pragma".to_owned(), "omp".to_owned()]);
        for conditional in file.conditionals_around(spot.token) {
            let holds_call = conditional.tokens.start < self.region.start && self.region.end < conditional.tokens.end;
            if spot.file == 0 && holds_call && file.directive(spot.token).is_none() {
                break;
            }
            for test in &conditional.tests {
                let words = file.spellings(*test);
                let is_about_openmp = is_openmp && words.iter().any(|word| word == "_OPENMP");
                if !is_about_openmp && !self.seen_spots.insert(Spot { token: *test, ..spot }) {
                    continue;
                }
                for (at, word) in words.iter().enumerate().skip(1) {
                    let before = words[..at].iter().rfind(|word| *word != "(");
                    if !before.is_some_and(|before| before == "defined" || (at == 1 && before.ends_with("def"))) {
                        self.word(word, Role::Condition, &place);
                    } else if !(is_openmp && word == "_OPENMP") {
                        self.word(word, Role::Defined, &place);
                    }
                }
            }
        }
        if self.seen_headers.insert(spot.file) {
            written.includes_of(spot.file).into_iter().for_each(|include| self.directive(include, Role::Condition));
        }
    }

    /// Takes in a `#define`, an `#undef` or an `#include`.
    fn directive(&mut self, spot: Spot, role: Role) {
        self.conditions_of(spot);
        let words = self.site.unit.written.files[&spot.file].spellings(spot.token);
        let used = if words[0].starts_with("include") { &words[1..words.len().min(2)] } else { &words[2..] };
        for word in used.iter().filter(|_| role != Role::Defined) {
            self.word(word, role, &Passage { file: spot.file, tokens: spot.token..spot.token });
        }
    }

    /// Expects `word` to mean in `passage` what it does now.
    fn word(&mut self, word: &str, role: Role, passage: &Passage) {
        let (macros, written) = (&self.site.unit.macros, &self.site.unit.written);
        let (is_tested, here) = (role >= Role::Condition, Moment::At(self.region.start));
        let is_name = word.starts_with(|first: char| first.is_alphabetic() || first == '_') && !word.contains('"');
        if !is_name || OPERATORS.contains(&word) || word.starts_with("__has_") {
            return;
        } else if word == "assert" && macros.definition("NDEBUG", here).is_some() {
            self.word("NDEBUG", Role::Defined, passage);
        }
        let (definition, directives) = (macros.definition(word, here), written.definitions.get(word));
        let is_the_systems = match definition {
            Some(definition) => definition.is_system,
            None => is_reserved(word) || (role != Role::Code && written.system_words.contains(word)),
        };
        let may_change = match role {
            Role::Code => self.sizes.iter().any(|size| size == word) && self.is_settled(word, passage),
            Role::Declaration | Role::Surroundings => self.is_number(word),
            Role::Condition | Role::Defined => false,
        };
        if may_change
            || (is_the_systems && !is_tested && directives.is_none())
            || !self.seen_words.insert((word.to_owned(), role))
        {
            return;
        }
        // A macro of the surroundings may hold anything, such as a pragma, so it is not expanded if that can be avoided.
        let expands = role == Role::Code || role == Role::Condition || (role != Role::Defined && directives.is_none());
        let is_told = self.expect(word, here, expands, role, passage);
        if !(is_told && role == Role::Code && self.is_settled(word, passage)) && directives.is_some() {
            self.expect(word, Moment::Start, role != Role::Defined, role, passage);
            directives.into_iter().flatten().for_each(|spot| self.directive(*spot, role));
        }
    }

    /// Expects `word` to be at `moment` what it is now. Returns whether that covers its expansion.
    fn expect(&mut self, word: &str, moment: Moment, expands: bool, role: Role, passage: &Passage) -> bool {
        let unit = self.site.unit;
        let expected = if moment == Moment::Start { &mut self.found.at_start } else { &mut self.found.at_region };
        let Some(definition) = unit.macros.definition(word, moment) else {
            expected.undefined.insert(word.to_owned());
            return true;
        };
        let test = definition.test(word).filter(|_| expands);
        match &test {
            Some(test) => expected.expansions.insert(test.clone()),
            None => expected.defined.insert(word.to_owned()),
        };
        if role != Role::Defined {
            definition.words().iter().for_each(|inner| self.word(inner, role, passage));
        }
        if role == Role::Code && definition.pastes() {
            let parts = self.parts_in(passage, definition.words());
            for name in unit.macros.own_names().filter(|name| is_pasted(name, &parts) && !parts.contains(*name)) {
                self.word(name, role, passage);
            }
        }
        test.is_some()
    }

    /// What `##` may join in `passage`: its tokens, those of the macros that they reach, and `own`.
    fn parts_in(&self, passage: &Passage, own: Vec<String>) -> BTreeSet<String> {
        let (macros, file) = (&self.site.unit.macros, &self.site.unit.written.files[&passage.file]);
        let mut parts = Vec::from_iter(passage.tokens.clone().flat_map(|token| file.spellings(token)).chain(own));
        for name in macros.reached_from(parts.clone(), self.region.start) {
            parts
                .extend(macros.definition(&name, Moment::At(self.region.start)).into_iter().flat_map(|it| it.tokens()));
        }
        parts.into_iter().collect()
    }

    /// Whether `word` is a macro for arithmetic on literals.
    fn is_number(&self, word: &str) -> bool {
        let (macros, at) = (&self.site.unit.macros, self.region.start);
        let reached = macros.reached_from(vec![word.to_owned()], at);
        let is_arithmetic = |name: &String| {
            let definition = macros.definition(name, Moment::At(at));
            definition.is_some_and(|it| it.is_plain() && it.words().iter().all(|inner| reached.contains(inner)))
        };
        !reached.is_empty() && reached.iter().all(is_arithmetic)
    }

    /// Whether `word` means in `passage` what it means at the region, whichever branches are taken.
    fn is_settled(&self, word: &str, passage: &Passage) -> bool {
        let (unit, written) = (self.site.unit, &self.site.unit.written);
        let directives = written.definitions.get(word).map_or(&[][..], Vec::as_slice);
        if passage.file != 0 {
            let is_undef =
                |spot: &Spot| written.files[&spot.file].directive(spot.token).is_some_and(|it| it == "undef");
            return !directives.iter().any(is_undef)
                && (directives.is_empty() || unit.macros.definition(word, Moment::At(self.region.start)).is_some());
        }
        let between = passage.tokens.start.min(self.region.start)..passage.tokens.end.max(self.region.start);
        let may_be_between = |spot: &Spot| match spot.file {
            0 => between.contains(&spot.token),
            _ => written.files[&0].has_include_in(&between),
        };
        !directives.iter().any(may_be_between)
    }
}

/// The parts of `span`, such as a class, outside the functions in it.
fn without_bodies(site: &Site, span: &Range<usize>) -> Vec<Range<usize>> {
    let bodies = site.tree.functions.iter().map(|function| &site.tree[function.body].span);
    let mut bodies = Vec::from_iter(bodies.filter(|body| span.contains(&body.start)));
    bodies.sort_by_key(|body| body.start);
    let (mut parts, mut start) = (Vec::new(), span.start);
    for body in bodies {
        if start <= body.start {
            parts.push(start..body.start + 1);
            start = body.end;
        }
    }
    parts.push(start.min(span.end)..span.end);
    parts
}

/// Whether it is a name that only the compiler and its library may define.
fn is_reserved(word: &str) -> bool {
    word.strip_prefix('_').is_some_and(|rest| rest.starts_with(|next: char| next == '_' || next.is_uppercase()))
}

/// Whether `name` can be put together from `parts`.
fn is_pasted(name: &str, parts: &BTreeSet<String>) -> bool {
    let mut reached = BTreeSet::from([0]);
    for end in (1..=name.len()).filter(|end| name.is_char_boundary(*end)) {
        if reached.iter().any(|start| parts.contains(&name[*start..end])) {
            reached.insert(end);
        }
    }
    reached.contains(&name.len())
}
