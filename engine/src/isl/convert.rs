//! Between [`Index`] and [`Cond`] on one side, and isl's expressions and parameter sets on the other.

use super::ffi::*;
use crate::math::{Atom, Cond, Index, Name, Names};
use std::ffi::{c_char, c_int, c_uint};

/// Keeps names such as `and` and `min` from being read as keywords in a stored schedule.
const PREFIX: &str = "v_";

pub fn isl_name(name: &str) -> std::ffi::CString {
    c_string(&format!("{PREFIX}{name}"))
}

pub unsafe fn own_name(name: *const c_char) -> Name {
    let name = unsafe { text(name) };
    name.strip_prefix(PREFIX).unwrap_or(&name).to_owned()
}

fn id(name: &str) -> Raw {
    unsafe { isl_id_alloc(context(), isl_name(name).as_ptr(), std::ptr::null_mut()) }
}

fn val(value: i64) -> Raw {
    unsafe { isl_val_int_from_si(context(), value) }
}

/// An `isl_multi_id` that turns the parameters `names` into a tuple, or back.
pub fn tuple(label: Option<&str>, names: &[Name]) -> Raw {
    unsafe {
        let mut space = isl_space_set_alloc(context(), 0, names.len() as c_uint);
        if let Some(label) = label {
            space = isl_space_set_tuple_name(space, OUTPUT, c_string(label).as_ptr());
        }
        let empty = isl_id_list_alloc(context(), names.len() as c_int);
        isl_multi_id_from_id_list(space, names.iter().fold(empty, |list, name| isl_id_list_add(list, id(name))))
    }
}

/// Builds isl objects over one space of parameters.
struct Builder {
    names: Vec<Name>,
    space: Object,
}

pub fn to_set(condition: &Cond) -> Object {
    let names: Names = condition.vars();
    unsafe {
        let mut space = isl_space_params_alloc(context(), names.len() as c_uint);
        for (at, name) in names.iter().enumerate() {
            space = isl_space_set_dim_id(space, PARAMETER, at as c_uint, id(name));
        }
        let builder = Builder { names: names.into_iter().collect(), space: SPACE.own(space) };
        SET.own(builder.set(&condition.without_extremes()))
    }
}

impl Builder {
    fn set(&self, condition: &Cond) -> Raw {
        unsafe {
            match condition {
                Cond::NonNegative(value) if !value.is_linear() => isl_pw_aff_nonneg_set(self.function(value)),
                Cond::Zero(value) if !value.is_linear() => isl_pw_aff_zero_set(self.function(value)),
                Cond::Any(parts) => {
                    parts.iter().fold(isl_set_empty(self.space.give()), |set, part| isl_set_union(set, self.set(part)))
                }
                _ => self.conjunction(condition.clone().conjuncts()),
            }
        }
    }

    /// The linear comparisons go in as one matrix, which is several times faster than one at a time.
    fn conjunction(&self, parts: Vec<Cond>) -> Raw {
        let (mut equalities, mut inequalities, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for part in &parts {
            match part {
                Cond::Zero(value) if value.is_linear() => equalities.push(value),
                Cond::NonNegative(value) if value.is_linear() => inequalities.push(value),
                _ => others.push(part),
            }
        }
        unsafe {
            let (space, zero, positive) = (self.space.give(), self.matrix(&equalities), self.matrix(&inequalities));
            let set =
                isl_basic_set_from_constraint_matrices(space, zero, positive, CONSTANT, PARAMETER, OUTPUT, DIVISION);
            others.into_iter().fold(isl_set_from_basic_set(set), |set, part| isl_set_intersect(set, self.set(part)))
        }
    }

    fn matrix(&self, rows: &[&Index]) -> Raw {
        unsafe {
            let mut matrix = isl_mat_alloc(context(), rows.len() as c_uint, self.names.len() as c_uint + 1);
            for (row, value) in rows.iter().enumerate() {
                let coefficients = self.names.iter().map(|name| value.coefficient(name).unwrap_or(0));
                for (column, entry) in std::iter::once(value.constant()).chain(coefficients).enumerate() {
                    matrix = isl_mat_set_element_val(matrix, row as c_int, column as c_int, val(entry));
                }
            }
            matrix
        }
    }

    fn function(&self, value: &Index) -> Raw {
        unsafe {
            let constant = isl_pw_aff_val_on_domain(isl_set_universe(self.space.give()), val(value.constant()));
            value.terms().iter().fold(constant, |sum, (atom, coefficient)| {
                isl_pw_aff_add(sum, isl_pw_aff_scale_val(self.atom(atom), val(*coefficient)))
            })
        }
    }

    fn atom(&self, atom: &Atom) -> Raw {
        let fold = |operands: &[Index], combine: unsafe extern "C" fn(Raw, Raw) -> Raw| {
            let each = operands.iter().map(|operand| self.function(operand));
            each.reduce(|left, right| unsafe { combine(left, right) }).expect("a minimum has operands")
        };
        unsafe {
            match atom {
                Atom::Var(name) => isl_pw_aff_param_on_domain_id(isl_set_universe(self.space.give()), id(name)),
                Atom::Floor(value, by) => isl_pw_aff_floor(isl_pw_aff_scale_down_val(self.function(value), val(*by))),
                Atom::Min(operands) => fold(operands, isl_pw_aff_min),
                Atom::Max(operands) => fold(operands, isl_pw_aff_max),
                Atom::Select(test, then, otherwise) => {
                    let test = isl_set_indicator_function(self.set(test));
                    isl_pw_aff_cond(test, self.function(then), self.function(otherwise))
                }
                Atom::Product(_) | Atom::Quotient(..) | Atom::PowerOfTwo(_) => {
                    unreachable!("only affine expressions reach isl")
                }
            }
        }
    }
}

/// The value of an `isl_val`, if it is an integer that fits.
pub unsafe fn to_integer(value: Raw) -> Option<i64> {
    unsafe {
        let value = VAL.own(value);
        let fits = truth(isl_val_is_int(value.keep()))
            && isl_val_cmp_si(value.keep(), i64::MAX) <= 0
            && isl_val_cmp_si(value.keep(), i64::MIN) >= 0;
        fits.then(|| isl_val_get_num_si(value.keep()))
    }
}

/// An `isl_aff` of parameters, rounded down.
pub fn to_index(aff: &Object) -> Index {
    unsafe {
        let integer = |value: Raw| to_integer(value).unwrap_or_else(|| too_large());
        let denominator = integer(isl_aff_get_denominator_val(aff.keep()));
        let scaled = AFF.own(isl_aff_scale_val(aff.give(), val(denominator)));
        let mut sum = Index::from(integer(isl_aff_get_constant_val(scaled.keep())));
        for kind in [PARAMETER, DIVISION] {
            for at in 0..checked(isl_aff_dim(scaled.keep(), kind)) {
                let coefficient = integer(isl_aff_get_coefficient_val(scaled.keep(), kind, at));
                let term = match kind {
                    _ if coefficient == 0 => continue,
                    PARAMETER => Index::var(&own_name(isl_aff_get_dim_name(scaled.keep(), kind, at as c_uint))),
                    _ => to_index(&AFF.own(isl_aff_get_div(scaled.keep(), at))),
                };
                sum = sum + term * coefficient;
            }
        }
        sum.floor_div(denominator)
    }
}

fn too_large() -> ! {
    std::panic::resume_unwind(Box::new(Failure { over_limit: true, message: String::new() }))
}

pub fn to_condition(set: &Object) -> Cond {
    let comparison = |constraint: &Object| unsafe {
        let value = to_index(&AFF.own(isl_constraint_get_aff(constraint.keep())));
        if truth(isl_constraint_is_equality(constraint.keep())) {
            Cond::equal(value, 0)
        } else {
            Cond::non_negative(value)
        }
    };
    unsafe {
        let pieces = SET.own(isl_set_compute_divs(set.give())).items(isl_set_foreach_basic_set, &BASIC_SET);
        let constraints = |piece: &Object| piece.items(isl_basic_set_foreach_constraint, &CONSTRAINT);
        Cond::any(pieces.iter().map(|piece| Cond::all(constraints(piece).iter().map(comparison))))
    }
}
