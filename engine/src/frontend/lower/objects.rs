//! Lvalues and their addresses, and how they become arrays with subscripts.

mod blocks;
mod choices;
mod classes;
mod items;
mod pointers;
mod rotation;

pub use items::Item;
pub use rotation::{Carried, Rotation};

use super::{Lowerer, Lowering, Memory};
use crate::frontend::Library;
use crate::ir::{Access, BinaryOp, Expr, Stmt, Type};
use crate::syntax::{CType, Field, Tree, Variable};

/// An object that has a name, such as `a` or `grid->rows`.
#[derive(Clone)]
pub struct Path<'a> {
    /// Tells it from others of the same spelling.
    key: String,
    pub text: String,
    pub ty: CType,
    /// The variable that it starts from, unless that is declared in the region.
    pub root: Option<&'a Variable>,
    /// The pointers that lead to it.
    pub through: Vec<String>,
    /// It ends a struct that a pointer leads to, so the caller may have allocated more of it than is declared.
    pub is_open_ended: bool,
    /// It is a pointer, although declared as an array.
    is_parameter: bool,
    /// It is no object, but a value that the place of the region computes; with what to assume for it.
    pub computed: Option<Option<i64>>,
    /// It is what a container answers, such as `v.data()`, and has no address.
    pub is_value: bool,
}

/// An address in the memory that `base` is, or points to.
#[derive(Clone)]
pub struct Pointer<'a> {
    base: Path<'a>,
    /// Empty for the address of `base` itself. Arithmetic changes the last.
    subscripts: Vec<Expr>,
    /// Inside an array of structs, the bytes in a unit of the last subscript.
    word: Option<i64>,
    pub to: CType,
    /// After a cast from `T *` to `T (*)[m][n]`, the extents that the memory itself does not have.
    viewed_extents: Vec<Expr>,
    /// It was first stored in a block, and means nothing once that block is left.
    pub is_block_scoped: bool,
}

#[derive(Clone)]
pub enum Object<'a> {
    Named(Path<'a>),
    At(Pointer<'a>),
}

#[derive(Clone)]
pub enum Value<'a> {
    Number(Expr),
    Pointer(Pointer<'a>),
    Object(Object<'a>),
    Nothing,
}

const ZERO: Expr = Expr::Int(0, Type::I64);

fn add(left: Expr, right: Expr) -> Expr {
    if left == ZERO { right } else { Expr::binary(BinaryOp::Add, left.cast(Type::I64), right.cast(Type::I64)) }
}

/// The element type that an array of `leaf` is seen as: the type of all its fields, or else their common unit.
fn word_type(tree: &Tree, leaf: &CType) -> Option<Type> {
    let mut types = tree.scalars(leaf, false)?.into_iter().filter_map(|(_, ty, _)| match ty {
        CType::Scalar(ty, _) => Some(ty),
        _ => None,
    });
    let first = types.next()?;
    let unit = |bytes: i64| [Type::U8, Type::U16, Type::U32, Type::U64][bytes.ilog2() as usize];
    let common =
        types.fold(first, |word, ty| if ty == word { word } else { unit(ty.part().bytes().min(word.part().bytes())) });
    (tree.size_of(leaf)? % common.bytes() == 0).then_some(common)
}

impl<'a> Path<'a> {
    pub fn outside(variable: &'a Variable) -> Path<'a> {
        let (text, ty, is_parameter) = (variable.spelling().to_owned(), variable.ty.clone(), variable.is_parameter);
        Path {
            key: format!("@{}", variable.id.0),
            text,
            ty,
            root: Some(variable),
            through: Vec::new(),
            is_open_ended: false,
            is_parameter,
            is_value: false,
            computed: None,
        }
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self.ty, CType::Pointer { .. }) || (self.is_parameter && matches!(self.ty, CType::Array { .. }))
    }

    /// Whether it is a whole variable, not a field.
    pub fn is_plain(&self) -> bool {
        self.root.as_ref().is_some_and(|root| root.spelling() == self.text)
    }
}

impl<'a> Object<'a> {
    pub fn ty(&self) -> &CType {
        match self {
            Object::Named(path) => &path.ty,
            Object::At(pointer) => &pointer.to,
        }
    }

    pub fn address(self) -> Pointer<'a> {
        match self {
            Object::Named(path) => Pointer { subscripts: Vec::new(), to: path.ty.clone(), ..Pointer::start_of(path) },
            Object::At(pointer) => pointer,
        }
    }
}

impl<'a> Pointer<'a> {
    fn start_of(base: Path<'a>) -> Pointer<'a> {
        let to = base.ty.inner().cloned().unwrap_or(CType::Void);
        Pointer { base, subscripts: vec![ZERO], word: None, to, viewed_extents: Vec::new(), is_block_scoped: false }
    }

    pub fn target(self) -> Object<'a> {
        if self.subscripts.is_empty() { Object::Named(self.base) } else { Object::At(self) }
    }

    /// The distance in elements from `other`, if both are in one row of one array.
    pub fn minus(&self, other: &Pointer) -> Option<Expr> {
        let ((own, row), (theirs, their_row)) = (self.subscripts.split_last()?, other.subscripts.split_last()?);
        let comparable = self.base.key == other.base.key
            && row == their_row
            && self.word.is_none()
            && self.viewed_extents.is_empty();
        comparable
            .then(|| Expr::binary(BinaryOp::Subtract, own.clone().cast(Type::I64), theirs.clone().cast(Type::I64)))
    }
}

impl<'a> Lowerer<'a, '_> {
    /// Declares a variable in the region.
    pub(super) fn local(&mut self, text: &str, ty: CType) -> Lowering<Object<'a>> {
        let key = format!("#{}", self.number());
        let path = Path {
            key,
            text: text.to_owned(),
            ty,
            root: None,
            through: Vec::new(),
            is_open_ended: false,
            is_parameter: false,
            is_value: false,
            computed: None,
        };
        self.declare_parts(&path)?;
        Ok(Object::Named(path))
    }

    fn declare_parts(&mut self, path: &Path<'a>) -> Lowering<()> {
        match &path.ty {
            CType::Struct(record) => {
                for Field { name, .. } in &self.tree[*record].fields {
                    if let Object::Named(field) = self.member(Object::Named(path.clone()), name)? {
                        self.declare_parts(&field)?;
                    }
                }
            }
            CType::Pointer { .. } => {}
            _ => {
                let name = self.memory(path)?;
                self.block.push(Stmt::Declare(name));
            }
        }
        Ok(())
    }

    /// The array that stands for `path`, or for what it points to.
    fn memory(&mut self, path: &Path<'a>) -> Lowering<String> {
        let leaf = path.ty.leaf();
        if let CType::Unsupported(what) = leaf {
            return self.refuse(format!("`{}` is {what}; keep it out of the region", path.text));
        }
        self.check_fields_are_public(path)?;
        let Some(element) = word_type(self.tree, leaf) else {
            return self.unsupported(&format!("the type of `{}`", path.text));
        };
        let levels = path.ty.levels();
        let tables = levels.iter().skip(1).filter(|level| matches!(level, CType::Pointer { .. })).count();
        let is_record = matches!(leaf, CType::Struct(_));
        if tables > 0 && (tables + 1 < levels.len() || is_record || path.root.is_none()) {
            return self.unsupported(&format!("the mix of pointers, arrays and structs in `{}`", path.text));
        }
        let name = self.name(&path.key, &path.text);
        let memory = Memory { path: path.clone(), element, rank: levels.len() + usize::from(is_record) };
        self.done.memory.entry(name.clone()).or_insert(memory);
        Ok(name)
    }

    /// The element that a scalar object is.
    pub(super) fn access(&mut self, object: &Object<'a>) -> Lowering<Access> {
        let Pointer { base, subscripts, to, .. } = object.clone().address();
        let array = self.memory(&base)?;
        match to {
            CType::Scalar(ty, _) if subscripts.len() == self.done.memory[&array].rank => {
                Ok(Access { array, subscripts, ty, lanes: 1 })
            }
            CType::Unsupported(what) => {
                self.refuse(format!("a part of `{}` is {what}; keep it out of the region", base.text))
            }
            _ => self.unsupported(&format!("this use of `{}`", base.text)),
        }
    }

    fn field(&mut self, object: Object<'a>, name: &str) -> Lowering<Object<'a>> {
        let record = match object.ty() {
            CType::Struct(record) => &self.tree[*record],
            CType::Unsupported(what) => {
                return self.refuse(format!("what `{name}` is a member of is {what}; keep it out of the region"));
            }
            _ => return self.unsupported(&format!("the member `{name}` of this type")),
        };
        let Some(field) = record.fields.iter().find(|field| field.name == name) else {
            return self.unsupported(&format!("`{name}`, as a member of an unnamed struct or union,"));
        };
        if let Some(library) = Library::ALL.into_iter().find(|library| library.array_member() == name) {
            self.done.cpp.array_library = Some(library);
        }
        let (ty, offset) = (field.ty.clone(), record.bytes.map(|_| field.offset));
        let is_last = record.fields.last().is_some_and(|last| last.name == name);
        let field_of = |path: Path<'a>, operator: &str| {
            let through = path.through.iter().cloned().chain((operator == "->").then(|| path.text.clone())).collect();
            let (key, text) = (format!("{}.{name}", path.key), format!("{}{operator}{name}", path.text));
            Object::Named(Path {
                key,
                text,
                ty: ty.clone(),
                root: path.root,
                through,
                is_open_ended: is_last && (operator == "->" || path.is_open_ended),
                is_parameter: false,
                is_value: false,
                computed: None,
            })
        };
        let mut pointer = match object {
            Object::Named(path) => return Ok(field_of(path, ".")),
            Object::At(pointer) => pointer,
        };
        if self.means.names_items
            && let Some(item) = self.fixed_item(&pointer)
        {
            return Ok(field_of(item, "."));
        }
        // Literally `p->field`, as opposed to `p[0].field`, whose subscript is an `int`.
        if pointer.subscripts == [ZERO] && pointer.base.is_pointer() {
            return Ok(field_of(pointer.base, "->"));
        }
        let (Some(offset), Some(word)) = (offset, word_type(self.tree, pointer.base.ty.leaf()).map(Type::bytes)) else {
            self.wanted.names_items = true;
            return self.unsupported(&format!("the layout of the structs in `{}`", pointer.base.text));
        };
        let outer = if pointer.word.is_some() { pointer.subscripts.pop() } else { None };
        pointer.subscripts.push(add(outer.unwrap_or(ZERO), Expr::Int((offset / word).into(), Type::I64)));
        Ok(Object::At(Pointer { word: Some(word), to: ty, ..pointer }))
    }

    /// The value of an object: scalars are loaded and arrays decay, while structs stay where they are.
    pub(super) fn load(&mut self, value: Value<'a>) -> Lowering<Value<'a>> {
        let Value::Object(object) = value else { return Ok(value) };
        Ok(match (object.ty().clone(), object) {
            (CType::Struct(_), object) => Value::Object(object),
            (_, Object::Named(path)) if path.is_pointer() => Value::Pointer(self.pointer_in(path)?),
            (CType::Array { .. }, Object::Named(path)) => Value::Pointer(Pointer::start_of(path)),
            (CType::Pointer { .. }, Object::At(pointer)) if pointer.word.is_some() => {
                self.wanted.names_items = true;
                let text = &pointer.base.text;
                return self.unsupported(&format!("a pointer in an item of `{text}` that changes within the loops"));
            }
            (CType::Array { of: to, .. } | CType::Pointer { to, .. }, Object::At(mut pointer)) => {
                if pointer.viewed_extents.is_empty() {
                    pointer.subscripts.extend(pointer.word.is_none().then_some(ZERO));
                } else {
                    pointer.viewed_extents.remove(0);
                }
                Value::Pointer(Pointer { to: *to, ..pointer })
            }
            (_, object) => Value::Number(Expr::Load(self.access(&object)?)),
        })
    }

    /// `target = value`, for any type.
    pub(super) fn store(&mut self, target: &Object<'a>, value: Value<'a>) -> Lowering<()> {
        if let (CType::Array { .. }, Value::Object(source), true) = (target.ty(), &value, self.tree.is_cpp()) {
            return self.copy_array(target.clone(), source.clone());
        }
        match (target, target.ty(), self.load(value)?) {
            (Object::Named(path), _, Value::Pointer(pointer)) if path.is_pointer() => self.point(path, pointer),
            (_, CType::Struct(record), Value::Object(source)) => {
                self.tree[*record].fields.iter().try_for_each(|Field { name, .. }| {
                    let (to, from) = (self.member(target.clone(), name)?, self.member(source.clone(), name)?);
                    self.store(&to, Value::Object(from))
                })
            }
            (_, CType::Scalar(..) | CType::Unsupported(_), Value::Number(value)) => {
                let target = self.access(target)?;
                self.assign(target, value);
                Ok(())
            }
            (_, CType::Pointer { .. }, _) => self.unsupported("storing a pointer in memory, or a null pointer,"),
            _ => self.unsupported("an assignment of a whole array, or of a union,"),
        }
    }

    /// A read of the integer that `text` computes from `base` outside the region.
    fn computed(&mut self, base: &Path<'a>, text: String, ty: Type, guess: Option<i64>) -> Lowering<Expr> {
        if base.root.is_none() || self.assigned.contains(&base.text) {
            return self.unsupported(&format!("`{text}`"));
        }
        let path = Path {
            key: format!("{} {text}", base.key),
            text,
            ty: CType::scalar(ty),
            is_parameter: false,
            computed: Some(guess),
            ..base.clone()
        };
        self.access(&Object::Named(path)).map(Expr::Load)
    }

    pub(super) fn size_of(&mut self, value: Value<'a>) -> Lowering<Expr> {
        let bytes = |ty: Type| Ok(Expr::Int(ty.bytes().into(), Type::U64));
        match value {
            Value::Number(number) => bytes(number.ty()),
            Value::Object(object) => match (object.ty().clone(), object.address()) {
                (CType::Scalar(ty, _), Pointer { base, .. }) => self.memory(&base).and_then(|_| bytes(ty)),
                (ty, Pointer { base, subscripts, word: None, viewed_extents, .. })
                    if viewed_extents.is_empty() && !(subscripts.is_empty() && base.is_pointer()) =>
                {
                    let text = format!("sizeof {}{}", base.text, "[0]".repeat(subscripts.len()));
                    self.computed(&base, text, Type::U64, self.tree.size_of(&ty))
                }
                _ => self.unsupported("sizeof of this operand"),
            },
            _ => self.unsupported("sizeof of this operand"),
        }
    }
}
