//! Splits C++ into items. The opening and the closing of a namespace or a class are items of their own, so that the
//! functions inside are too.

use super::{Item, Unit};
use crate::frontend::tokens::Kind;
use std::ops::Range;

impl Unit {
    pub(super) fn cpp_items(&self) -> Vec<Item> {
        let (mut items, mut start, mut depth, mut body) = (Vec::new(), 0, 0usize, None);
        for at in 0..self.tokens.len() {
            let ends = match self.spelling(at) {
                "{" if depth == 0 && self.opens_function(start..at) => {
                    (depth, body) = (1, Some(at));
                    false
                }
                "{" if depth == 0 && self.opens_scope(start..at) => true,
                "(" | "[" | "{" => {
                    depth += 1;
                    false
                }
                ")" | "]" | "}" if depth > 0 => {
                    depth -= 1;
                    depth == 0 && body.is_some()
                }
                ";" | "}" => depth == 0,
                _ => at == start && self.tokens[at].kind == Kind::Directive,
            };
            if ends {
                items.push(Item { tokens: start..at + 1, body: body.take() });
                start = at + 1;
            }
        }
        items
    }

    fn opens_function(&self, head: Range<usize>) -> bool {
        let words: Vec<&str> = head.map(|at| self.spelling(at)).collect();
        let has_trailing_result = words.windows(3).any(|three| matches!(three, [")" | "const" | "noexcept", "-", ">"]));
        let ends_as_one =
            matches!(words.last(), Some(&(")" | "}" | "&" | "const" | "noexcept" | "override" | "final")));
        words.contains(&"(") && !words.contains(&"namespace") && (ends_as_one || has_trailing_result)
    }

    fn opens_scope(&self, head: Range<usize>) -> bool {
        match Vec::from_iter(head.map(|at| self.spelling(at)))[..] {
            [.., "extern", _] => true,
            [.., "="] => false,
            ref words => words.iter().any(|word| matches!(*word, "namespace" | "class" | "struct" | "union")),
        }
    }
}
