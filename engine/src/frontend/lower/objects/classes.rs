//! C++'s references, bases and containers, and how the place of a region spells what is in them.

use super::{Object, Path, Pointer, Value};
use crate::frontend::cpp::Probe;
use crate::frontend::lower::{Lowerer, Lowering};
use crate::ir::{BinaryOp, Expr, Type};
use crate::syntax::{
    Builtin, CType, Container, ExpressionId, ExpressionKind, Extent, Field, Record, RecordId, THIS, Tree, has_type,
};
use sha2::{Digest, Sha256};

/// An array of at most this many elements is a shape or a point, and not data.
const SMALL_ARRAY: i64 = 8;
const MAX_COPIED_ELEMENTS: i64 = 128;

/// For a vector or a span, the type of its elements.
fn row_type<'t>(tree: &'t Tree, ty: &CType) -> Option<&'t CType> {
    let CType::Struct(record) = ty else { return None };
    let is_sequence = matches!(tree[*record].cpp.container, Some(Container::Vector | Container::Span));
    if is_sequence { tree[*record].fields[0].ty.inner() } else { None }
}

/// Whether `expression` may be an lvalue although it is lowered to a value.
fn hides_object(tree: &Tree, expression: ExpressionId) -> bool {
    use ExpressionKind::{Assign, Comma, Conditional, Dereference, Member, Step, Subscript, Variable};
    let is_object = |arm: ExpressionId| {
        matches!(tree[arm].kind, Variable(_) | Member(..) | Subscript(..) | Dereference(_)) || hides_object(tree, arm)
    };
    match tree[expression].kind {
        Conditional { test, then, otherwise } => is_object(then.unwrap_or(test)) && is_object(otherwise),
        Comma(_, last) => hides_object(tree, last),
        ExpressionKind::Builtin(Builtin::Min(_) | Builtin::Max(_) | Builtin::Clamp(_), _) => true,
        Assign { .. } | Step { is_postfix: false, .. } => true,
        _ => false,
    }
}

impl<'a> Lowerer<'a, '_> {
    /// The address that a reference to `ty` is given for `operand`. It does not follow later changes to subscripts.
    /// `may_copy` says that nothing is stored while the reference lasts.
    pub fn reference(&mut self, ty: &CType, operand: ExpressionId, may_copy: bool) -> Lowering<Pointer<'a>> {
        let value = self.expression(operand)?;
        let object = match (ty, &value) {
            (CType::Struct(base), Value::Object(object)) => self.as_class(object.clone(), *base)?,
            (CType::Scalar(_, wanted), Value::Object(object)) if matches!(object.ty(), CType::Scalar(_, own) if own == wanted) => {
                object.clone()
            }
            (CType::Pointer { .. }, Value::Object(object)) if matches!(object.ty(), CType::Pointer { .. }) => {
                object.clone()
            }
            (CType::Array { .. } | CType::Unsupported(_), Value::Object(object)) => object.clone(),
            (_, Value::Number(_) | Value::Pointer(_)) if !may_copy && hides_object(self.tree, operand) => {
                return self.unsupported("a reference to the result of `?:`, `std::min`, `std::max` or an assignment");
            }
            _ => {
                let temporary = self.local("temporary", ty.clone())?;
                self.store(&temporary, value)?;
                temporary
            }
        };
        self.snapshot_pointer(object.address())
    }

    /// `object`, or its base of the class `wanted`.
    fn as_class(&mut self, object: Object<'a>, wanted: RecordId) -> Lowering<Object<'a>> {
        let CType::Struct(own) = *object.ty() else { return Ok(object) };
        // A fixed item gets its name now, since the reference would keep its subscript in a variable.
        if let (Object::At(pointer), true) = (&object, self.means.names_items)
            && let Some(item) = self.fixed_item(pointer)
        {
            return self.as_class(Object::Named(item), wanted);
        }
        self.test_instance(&object)?;
        if own == wanted {
            return Ok(object);
        }
        let (Some(whole), Some(base)) = (self.spelt_outside(&object), &self.tree[wanted].spelling) else {
            self.wanted.names_items = true;
            return self.unsupported("the base class of an element of an array, or a base that is local or private,");
        };
        self.done.tests.push(format!("loopsmith_has_base<{base}, __typeof__({})>::ls_value", whole.text));
        // Only this form of cast reaches a private base.
        let (key, text) = (format!("{}:{}", whole.key, wanted.0), format!("(({base} &){})", whole.text));
        self.labels.insert(key.clone(), self.label(&whole));
        self.done.needs_its_context = true;
        Ok(Object::Named(Path { key, text, ty: CType::Struct(wanted), is_parameter: false, ..whole }))
    }

    /// The member functions of an instance have its template's arguments in them, so the export must test those.
    fn test_instance(&mut self, object: &Object<'a>) -> Lowering<()> {
        let Pointer { base, .. } = object.clone().address();
        let (CType::Struct(record), Some(_)) = (base.ty.leaf(), base.root) else { return Ok(()) };
        let Record { spelling, cpp, .. } = &self.tree[*record];
        match spelling {
            _ if !cpp.is_instance || cpp.container == Some(Container::Array) => {}
            Some(spelling) => {
                self.done.tests.push(has_type(&(base.text + &"[0]".repeat(base.ty.levels().len())), spelling))
            }
            None if cpp.container.is_some() => {}
            None => {
                return self.unsupported(&format!(
                    "`{}`, as an instance of a template with a local or private argument,",
                    base.text
                ));
            }
        }
        Ok(())
    }

    /// The path of an object from outside that is no element of an array.
    fn spelt_outside(&mut self, object: &Object<'a>) -> Option<Path<'a>> {
        let path = match object {
            Object::Named(path) => path.clone(),
            Object::At(Pointer { base, subscripts, to, .. })
                if subscripts[..] == [super::ZERO] && base.is_pointer() =>
            {
                let through = [&base.through[..], std::slice::from_ref(&base.text)].concat();
                self.labels.insert(format!("{}*", base.key), self.label(base));
                Path {
                    key: format!("{}*", base.key),
                    text: format!("(*{})", base.text),
                    ty: to.clone(),
                    through,
                    ..base.clone()
                }
            }
            Object::At(pointer) if self.means.names_items => self.fixed_item(pointer)?,
            Object::At(_) => return None,
        };
        path.root.map(|_| path)
    }

    /// What the names in the IR are made from.
    fn label(&self, path: &Path) -> String {
        match self.labels.get(&path.key) {
            Some(label) => label.clone(),
            None if path.is_plain() && path.root.is_some_and(|root| root.name == THIS) => String::new(),
            None => path.text.clone(),
        }
    }

    pub fn member(&mut self, object: Object<'a>, name: &str) -> Lowering<Object<'a>> {
        let (tree, found) = (self.tree, self.field(object.clone(), name)?);
        let (CType::Struct(record), true) = (object.ty().clone(), tree.is_cpp()) else { return Ok(found) };
        let (Object::Named(mut path), Some(field)) =
            (found.clone(), tree[record].fields.iter().find(|it| it.name == name))
        else {
            return Ok(found);
        };
        let whole = self.spelt_outside(&object);
        let (outer, container) =
            (self.label(whole.as_ref().unwrap_or(&object.clone().address().base)), tree[record].cpp.container);
        let is_elements = container.is_some() && name == tree[record].fields[0].name;
        self.labels.insert(path.key.clone(), if is_elements { outer } else { format!("{outer}.{name}") });
        let Some(whole) = whole else { return Ok(Object::Named(path)) };
        self.done.needs_its_context = true;
        self.test_instance(&object)?;
        if container.is_some_and(|it| it != Container::Array) {
            path.is_value = true;
            if is_elements && path.ty.inner().is_some_and(|row| row_type(tree, row).is_some()) {
                return self.table_of_rows(&whole, path).map(Object::Named);
            } else if is_elements {
                self.done.containers.insert(path.text.clone(), whole.text);
            }
        } else if field.cpp.is_private && self.own_class() != Some(record) {
            path.text = self.private_field(&whole, record, field)?;
        } else if whole.is_plain() && whole.root.is_some_and(|root| root.name == THIS) {
            path.text = format!("{THIS}->{name}");
        }
        Ok(Object::Named(path))
    }

    /// The class whose member function has the region.
    pub fn own_class(&self) -> Option<RecordId> {
        self.tree[self.tree.outermost_function()?].cpp.class
    }

    /// The text for a field that the place of the region may not name.
    fn private_field(&mut self, whole: &Path, record: RecordId, field: &Field) -> Lowering<String> {
        let name = &field.name;
        let (Some(class), Some(ty), false) =
            (&self.tree[record].spelling, &field.cpp.type_spelling, field.cpp.is_reference)
        else {
            return self
                .unsupported(&format!("the private member `{name}`, as a reference or with a local or private type,"));
        };
        let offset = self.probe(name, Probe::Offset { field: format!("{class}::{name}"), ty: ty.clone() });
        self.done.tests.extend([has_type(&whole.text, class), format!("{offset} >= 0")]);
        Ok(format!("loopsmith_field<{ty}>({}, {offset})", whole.text))
    }

    /// The call that answers `probe`.
    pub fn probe(&mut self, name: &str, probe: Probe) -> String {
        let digest = Sha256::digest(format!("{probe:?}"));
        let function =
            format!("loopsmith_{name}{}", String::from_iter(digest[..4].iter().map(|byte| format!("{byte:02x}"))));
        self.done.cpp.probes.insert(function.clone(), probe);
        function + "()"
    }

    /// A vector of vectors is passed as row pointers, which the place of the region collects.
    fn table_of_rows(&mut self, whole: &Path, mut path: Path<'a>) -> Lowering<Path<'a>> {
        let (mut element, mut depth) = (path.ty.inner().unwrap_or(&CType::Void), 1);
        while let Some(inner) = row_type(self.tree, element) {
            (element, depth) = (inner, depth + 1);
        }
        let CType::Scalar(_, spelling) = element else {
            return self.unsupported(&format!("`{}`, as a vector of vectors of anything but numbers,", whole.text));
        };
        let ty = (0..depth).fold(element.clone(), |to, _| CType::Pointer { to: Box::new(to), restrict: false });
        let holder = self.holder(&path);
        let declaration = format!("loopsmith_rows<{spelling} {}, {depth}> {holder};", "*".repeat(depth));
        if !self.done.cpp.declarations.contains(&declaration) {
            self.done.cpp.declarations.push(declaration);
            self.done.tests.extend(path.through.iter().map(|pointer| format!("loopsmith_is_set({pointer})")));
            self.done.tests.push(has_type(&(whole.text.clone() + &"[0]".repeat(depth)), spelling));
            self.done.tests.push(format!("{holder}.ls_collect({})", whole.text));
        }
        (path.text, path.ty) = (format!("{holder}.ls_table"), ty);
        Ok(path)
    }

    /// The variable that has the row pointers of a vector of vectors.
    fn holder(&mut self, table: &Path) -> String {
        format!("loopsmith_rows_{}", self.name(&table.key, &table.text))
    }

    /// The address of the first element of an array or a container.
    pub fn elements(&mut self, object: Object<'a>) -> Lowering<Value<'a>> {
        let first = self.sequence(object)?;
        self.load(Value::Object(first))
    }

    /// `object`, or the field of a container that leads to its elements.
    fn sequence(&mut self, object: Object<'a>) -> Lowering<Object<'a>> {
        match object.ty() {
            CType::Struct(record) if self.tree[*record].cpp.container.is_some() => {
                let name = &self.tree[*record].fields[0].name;
                self.member(object, name)
            }
            CType::Array { .. } | CType::Pointer { .. } => Ok(object),
            _ => self.unsupported("a class that derives from a container, or a `std::span` of another class,"),
        }
    }

    /// Swaps the pointers of two containers. Their sizes must be the same, and so stay as they are.
    pub fn exchange(&mut self, pair: [Object<'a>; 2]) -> Lowering<()> {
        let (mut pointers, mut sizes) = (Vec::new(), Vec::new());
        for container in pair {
            let has_size = row_type(self.tree, container.ty()).is_some();
            let pointer = self.sequence(container)?;
            let (Object::Named(path), true) =
                (&pointer, self.done.containers.contains_key(&pointer.clone().address().base.text))
            else {
                return self.unsupported("a swap of vectors of vectors, or of their rows,");
            };
            self.done.tests.extend(path.through.iter().map(|pointer| format!("loopsmith_is_set({pointer})")));
            sizes.extend(has_size.then(|| format!("{}.size()", self.done.containers[&path.text])));
            pointers.push((self.load(Value::Object(pointer.clone()))?, pointer));
        }
        self.done.tests.extend(sizes.into_iter().reduce(|one, other| format!("{one} == {other}")));
        self.store(&pointers[0].1, pointers[1].0.clone())?;
        self.store(&pointers[1].1, pointers[0].0.clone())
    }

    /// The number of elements in an array or a container.
    pub fn element_count(&mut self, object: Object<'a>) -> Lowering<Value<'a>> {
        if row_type(self.tree, object.ty()).is_some() {
            let size = self.member(object, "size()")?;
            return self.load(Value::Object(size));
        }
        let sequence = self.sequence(object)?;
        let (ty, Pointer { base, subscripts, word, .. }) = (sequence.ty().clone(), sequence.address());
        let row = base.text.clone() + &"[0]".repeat(subscripts.len());
        let (text, guess) = match ty {
            CType::Array { extent: Extent { value: Some(length), .. }, .. }
                if base.root.is_none() || word.is_some() =>
            {
                return Ok(Value::Number(Expr::Int(length.into(), Type::U64)));
            }
            CType::Array { extent: Extent { value: Some(length @ ..=SMALL_ARRAY), .. }, .. } => {
                self.done.tests.push(format!("sizeof {row} == {length} * sizeof {row}[0]"));
                return Ok(Value::Number(Expr::Int(length.into(), Type::U64)));
            }
            CType::Array { extent: Extent { text: Some(text), .. }, .. } if base.root.is_none() => {
                return Ok(Value::Number(self.numeric(text)?.cast(Type::U64)));
            }
            CType::Array { extent, .. } if base.root.is_some() => {
                (format!("sizeof {row} / sizeof {row}[0]"), extent.value)
            }
            CType::Pointer { .. } if base.is_value && !subscripts.is_empty() => {
                let holder = self.holder(&base);
                self.done.tests.push(format!("{holder}.ls_is_box"));
                (format!("{holder}.ls_lengths[{}]", subscripts.len()), None)
            }
            _ => return self.unsupported(&format!("the length of `{}`", base.text)),
        };
        let label = format!(
            "{}.size{}",
            self.label(&base),
            if subscripts.is_empty() { String::new() } else { subscripts.len().to_string() }
        );
        self.labels.insert(format!("{} {text}", base.key), label);
        self.computed(&base, text, Type::U64, guess).map(Value::Number)
    }

    /// A fixed element of a few integers in an object, such as `dimension[1]`, is a size like any field. Should the
    /// region also change it through a subscript, the guard finds an overlap.
    pub fn as_size(&mut self, element: Object<'a>) -> Object<'a> {
        let Object::At(Pointer { base, subscripts, to: to @ CType::Scalar(ty, _), .. }) = &element else {
            return element;
        };
        let is_small = matches!(base.ty, CType::Array { extent: Extent { value: Some(..=SMALL_ARRAY), .. }, .. });
        let is_field = !base.is_plain() && base.root.is_some_and(|root| root.cpp.is_exposed);
        let (Some(at), 1, true) = (subscripts[0].as_int(), subscripts.len(), is_small && is_field && ty.is_integer())
        else {
            return element;
        };
        let (key, text) = (format!("{}[{at}]", base.key), format!("{}[{at}]", base.text));
        self.labels.insert(key.clone(), format!("{}{at}", self.label(base)));
        Object::Named(Path { key, text, ty: to.clone(), ..base.clone() })
    }

    /// `target = source` for fields that are arrays.
    pub fn copy_array(&mut self, target: Object<'a>, source: Object<'a>) -> Lowering<()> {
        let CType::Array { extent: Extent { value: Some(count @ ..=MAX_COPIED_ELEMENTS), .. }, .. } = *target.ty()
        else {
            return self.unsupported(&format!(
                "a copy of an array of variable length, or of over {MAX_COPIED_ELEMENTS} elements,"
            ));
        };
        let mut starts = Vec::new();
        for object in [target, source] {
            let Pointer { base, subscripts, word: None, .. } = object.clone().address() else {
                starts.push(self.load(Value::Object(object))?);
                continue;
            };
            let row = base.text + &"[0]".repeat(subscripts.len());
            self.done.tests.extend(base.root.map(|_| format!("sizeof {row} == {count} * sizeof {row}[0]")));
            starts.push(self.load(Value::Object(object))?);
        }
        for at in 0..count {
            let [to, from] = [0, 1].map(|side| {
                self.arithmetic(BinaryOp::Add, starts[side].clone(), Value::Number(Expr::Int(at.into(), Type::I32)))
            });
            let (Value::Pointer(to), Value::Pointer(from)) = (to?, from?) else {
                return self.unsupported("a copy of this array");
            };
            self.store(&to.target(), Value::Object(from.target()))?;
        }
        Ok(())
    }

    /// Fails for an array of classes whose layout the export could not test.
    pub(super) fn check_fields_are_public(&self, path: &Path) -> Lowering<()> {
        fn private_field<'t>(tree: &'t Tree, ty: &CType) -> Option<&'t Field> {
            let CType::Struct(record) = ty.without_extents() else { return None };
            tree[*record]
                .fields
                .iter()
                .find_map(|it| if it.cpp.is_private { Some(it) } else { private_field(tree, &it.ty) })
        }
        match private_field(self.tree, path.ty.leaf()) {
            Some(Field { name, .. }) if path.root.is_some() => {
                self.unsupported(&format!("an array of a class with the private member `{name}`"))
            }
            _ => Ok(()),
        }
    }
}
