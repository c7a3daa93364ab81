//! Classes: their fields, and how their objects are made.

use super::spelling::{class_spelling, type_spelling};
use super::{is_class, lambdas, scopes, standard};
use crate::clang::library::{ClangType, Cursor};
use crate::clang::translate::Translator;
use crate::clang::translate::expressions::Translated;
use clang_sys::*;
use loopsmith_engine::syntax::{
    Builtin, CType, Container, CppField, CppRecord, Designator, ExpressionId, ExpressionKind, Record, RecordId,
    StatementId, StatementKind,
};

/// The declarations in a class. libclang has those of an instance only in its template.
fn members(class: Cursor) -> Vec<Cursor> {
    let own = class.children();
    match class.template() {
        Some(pattern) if !own.iter().any(|it| it.is_declaration()) => {
            pattern.definition().unwrap_or(pattern).children()
        }
        _ => own,
    }
}

/// The class that `ty` is, or is an array of.
fn class_in(ty: ClangType) -> Option<Cursor> {
    match ty.canonical() {
        array if array.kind() == CXType_ConstantArray => class_in(array.element()),
        other => other.declaration().filter(|it| is_class(*it) && standard::complex_type(other).is_none()),
    }
}

/// What an object has beyond its fields. It completes "which has …".
fn obstacle(class: Cursor) -> Option<String> {
    let is_copying = |member: Cursor| {
        let takes_own_class = member.parameters().iter().any(|it| it.ty().spelling().contains(&class.name()));
        member.is_copy_or_move_constructor() || (member.name() == "operator=" && takes_own_class)
    };
    let of_member = |member: Cursor| match member.kind() {
        CXCursor_CXXBaseSpecifier => Some("a base class"),
        _ if member.is_virtual() => Some("virtual functions"),
        _ if member.is_defaulted() => None,
        CXCursor_Destructor => Some("a destructor"),
        _ if is_copying(member) => Some("a copy constructor or an assignment operator"),
        _ => None,
    };
    members(class).into_iter().find_map(of_member).map(str::to_owned)
}

impl<'p> Translator<'p> {
    pub(super) fn record_id(&mut self, class: Cursor<'p>) -> Option<RecordId> {
        if let CType::Struct(record) = self.ty(class.ty(), &mut Vec::new()) { Some(record) } else { None }
    }

    pub(in crate::clang::translate) fn class(&mut self, class: Cursor<'p>) -> CType {
        let class = class.definition().unwrap_or(class);
        let is_of_library = standard::is_of_library(class) && scopes(class).any(|it| it.kind() == CXCursor_Namespace);
        let container = standard::container(class);
        if let Some(known) = self.records.get(&class) {
            return CType::Struct(*known);
        } else if let Some(complex) = standard::complex_type(class.ty()) {
            return complex;
        } else if (is_of_library && container.is_none()) || class.name().starts_with("_IO") {
            return CType::Unsupported(format!("a `{}`", class.ty().spelling()));
        }
        let id = RecordId(self.tree.records.len());
        self.records.insert(class, id);
        let cpp = CppRecord { container, is_instance: class.template().is_some(), obstacle: None };
        self.tree.records.push(Record { spelling: class_spelling(class), cpp, ..Record::default() });
        self.rely_on(class);
        match container {
            Some(kind) if kind != Container::Array => self.accessors_as_fields(id, class, kind),
            _ if lambdas::is_closure(class) => {}
            _ => self.class_fields(id, class),
        }
        CType::Struct(id)
    }

    fn class_fields(&mut self, id: RecordId, class: Cursor<'p>) {
        self.add_fields(id, class);
        let mut obstacle = obstacle(class);
        let is_derived = members(class).iter().any(|it| it.kind() == CXCursor_CXXBaseSpecifier || it.is_virtual());
        for (at, field) in class.ty().fields().into_iter().enumerate() {
            let is_reference = field.ty().is_reference();
            let is_plain = match self.tree[id].fields[at].ty.clone().without_extents() {
                CType::Struct(inner) => self.tree[*inner].cpp.obstacle.is_none(),
                _ => field.ty().is_plain_data() || class_in(field.ty()).is_none(),
            };
            if is_reference || !is_plain {
                obstacle.get_or_insert(format!("a member `{}` of the type `{}`", field.name(), field.ty().spelling()));
            }
            let record = &mut self.tree.records[id.0];
            record.fields[at].cpp =
                CppField { is_private: field.is_private(), is_reference, type_spelling: type_spelling(field.ty()) };
            if is_reference || is_derived {
                record.bytes = None;
            }
        }
        self.tree.records[id.0].cpp.obstacle = obstacle;
    }

    /// Fails unless a region can make and copy an object of `ty`.
    pub(super) fn plain_type(&mut self, ty: ClangType<'p>) -> Result<CType, String> {
        let (translated, name) = (self.ty(ty, &mut Vec::new()), ty.canonical().spelling());
        let name = name.trim_start_matches("const ");
        match translated.without_extents() {
            CType::Struct(record) if let Some(what) = &self.tree[*record].cpp.obstacle => {
                Err(format!("making or copying a `{name}`, which has {what},"))
            }
            CType::Unsupported(_) => Err(format!("making or copying a `{name}`")),
            _ => Ok(translated),
        }
    }

    /// Whether what an initializer leaves out of `ty` is zero, and braces inside it are lists of fields.
    fn starts_as_zero(&self, ty: ClangType) -> bool {
        let Some(class) = class_in(ty) else { return true };
        let is_zero = |member: &Cursor| {
            let text = self.text_of(*member);
            let initializer = text.find(['=', '{']).map_or("", |at| &text[at..]);
            initializer.chars().all(|letter| "={} 0.,f".contains(letter))
                && !initializer.trim_start_matches(['=', '{', ' ']).starts_with('f')
        };
        let has_constructor = |class: Cursor| members(class).iter().any(|it| is_constructor(*it) && !it.is_defaulted());
        members(class).iter().filter(|it| it.kind() == CXCursor_FieldDecl).all(is_zero)
            && field_types(class)
                .all(|field| self.starts_as_zero(field) && !class_in(field).is_some_and(has_constructor))
    }

    /// An initializer in braces that calls no constructor.
    pub(super) fn list(&mut self, cursor: Cursor<'p>, items: &[Cursor<'p>]) -> Translated {
        if let [only] = items
            && self.unwrapped(*only).ty().is_same_but_for_const(cursor.ty())
        {
            return self.expression_kind(self.unwrapped(*only));
        }
        let is_typed = cursor.ty().kind() != CXType_Void;
        let ty = if is_typed { self.plain_type(cursor.ty())? } else { CType::Void };
        let has_constructor = class_in(cursor.ty())
            .is_some_and(|class| members(class).iter().any(|it| is_constructor(*it) && !it.is_defaulted()));
        if has_constructor || !self.starts_as_zero(cursor.ty()) {
            return Err(format!(
                "a list for `{}`, whose parts have constructors or default values,",
                cursor.ty().spelling()
            ));
        }
        let mut translated = Vec::new();
        for item in items {
            let (designator, value) = self.item(*item)?;
            translated.push((designator, self.as_initializer(value)));
        }
        let has_inner_braces = matches!(items, [only] if only.kind() == CXCursor_InitListExpr);
        if self.container_of(&ty) == Some(Container::Array) && !has_inner_braces {
            translated = vec![(Designator::Next, self.add_expression(cursor, ExpressionKind::List(translated)))];
        }
        let list = ExpressionKind::List(translated);
        Ok(if is_typed { ExpressionKind::CompoundLiteral(ty, self.add_expression(cursor, list)) } else { list })
    }

    /// `value`, but a literal as its list, which needs no object of its own.
    pub(super) fn as_initializer(&self, value: ExpressionId) -> ExpressionId {
        if let ExpressionKind::CompoundLiteral(_, list) = self.tree[value].kind { list } else { value }
    }

    pub(super) fn container_of(&self, ty: &CType) -> Option<Container> {
        if let CType::Struct(record) = ty { self.tree[*record].cpp.container } else { None }
    }

    /// A call of a constructor of the user's class, or of `std::array`.
    pub(super) fn construction(&mut self, call: Cursor<'p>, constructor: Cursor<'p>) -> Translated {
        let (ty, arguments) = (self.plain_type(call.ty())?, call.parameters());
        if constructor.is_defaulted() {
            return match arguments[..] {
                [original] => self.expression_kind(self.unwrapped(original)),
                _ if self.starts_as_zero(call.ty()) => {
                    Ok(ExpressionKind::CompoundLiteral(ty, self.add_expression(call, ExpressionKind::List(Vec::new()))))
                }
                _ => Err(format!(
                    "making a `{}`, whose parts have constructors or default values,",
                    call.ty().spelling()
                )),
            };
        } else if !matches!(ty, CType::Struct(_)) {
            return Err(format!("making a `{}`, whose elements have constructors,", call.ty().spelling()));
        }
        let (span, object) =
            (call.span().unwrap_or_default(), self.made_variable(&constructor.name(), ty.clone(), None));
        let named = self.add_expression(call, ExpressionKind::Variable(object));
        let made = self.user_call(call, constructor, Some(named), &arguments)?;
        let steps = vec![
            StatementKind::Declaration(vec![object]),
            StatementKind::Expression(self.add_expression(call, made)),
            StatementKind::Expression(named),
        ];
        Ok(self.made_block(&span, steps))
    }

    /// The initializers of the fields, in their order, and then `body`.
    pub(super) fn constructor_body(&mut self, constructor: Cursor<'p>, body: Cursor<'p>) -> StatementId {
        let span = body.span().unwrap_or_default();
        self.made_statement(&span, |this| {
            let first = this.tree.expressions.len();
            let initializers = this.field_initializers(constructor);
            let body = this.statement(body);
            let is_this = |kind: &ExpressionKind| matches!(kind, ExpressionKind::Variable(id) if Some(*id) == this.cpp.context.this);
            let mentions = this.tree.expressions[first..].iter().filter(|it| is_this(&it.kind)).count();
            let has_pointer = field_types(constructor.parent().unwrap_or(constructor)).any(|ty| ty.canonical().kind() == CXType_Pointer);
            let steps = match initializers {
                // The object is made in one place and copied to another.
                Ok(steps) if has_pointer && mentions > steps.len() => {
                    vec![StatementKind::Unsupported("a constructor that may point into its own object".to_owned())]
                }
                Ok(steps) => steps,
                Err(what) => vec![StatementKind::Unsupported(what)],
            };
            let head = span.start..span.start + 1;
            let mut items: Vec<StatementId> = steps.into_iter().map(|step| this.made_statement(&head, |_| step)).collect();
            items.push(body);
            StatementKind::Block(items)
        })
    }

    fn field_initializers(&mut self, constructor: Cursor<'p>) -> Result<Vec<StatementKind>, String> {
        let (children, class) = (constructor.children(), constructor.parent().unwrap_or(constructor));
        let written: Vec<&[Cursor]> = children.windows(2).filter(|pair| pair[0].kind() == CXCursor_MemberRef).collect();
        if written.len() != constructor.operands().len() {
            return Err("a constructor that calls another".to_owned());
        }
        let mut steps = Vec::new();
        for field in class.ty().fields() {
            let value = match written.iter().find(|pair| pair[0].name() == field.name()) {
                Some(pair) => self.expression(pair[1]),
                None if !self.starts_as_zero(class.ty()) => {
                    return Err(format!("a constructor that leaves `{}` to its default", field.name()));
                }
                None if field.ty().canonical().kind() == CXType_Pointer => continue,
                None => self.add_expression(constructor, ExpressionKind::List(Vec::new())),
            };
            let object = self.this_object(constructor)?;
            let target = self.add_expression(constructor, ExpressionKind::Member(object, field.name()));
            let step = ExpressionKind::Builtin(Builtin::Initialize, vec![target, self.as_initializer(value)]);
            steps.push(StatementKind::Expression(self.add_expression(constructor, step)));
        }
        Ok(steps)
    }
}

fn is_constructor(member: Cursor) -> bool {
    member.kind() == CXCursor_Constructor || member.templated_kind() == CXCursor_Constructor
}

fn field_types(class: Cursor) -> impl Iterator<Item = ClangType> {
    class.ty().fields().into_iter().map(Cursor::ty)
}
