//! C's arithmetic types and its rules for mixing them, for LP64 targets.

use serde::{Deserialize, Serialize};

/// In order of rank, so that the common type of two promoted real types is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Type {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    /// For storage alone: arithmetic on these two is in `float`, as gcc and clang do it.
    F16,
    BF16,
    F32,
    F64,
    Complex32,
    Complex64,
}

impl Type {
    pub fn c_name(self) -> &'static str {
        match self {
            Type::Bool => "_Bool",
            Type::I8 => "signed char",
            Type::U8 => "unsigned char",
            Type::I16 => "short",
            Type::U16 => "unsigned short",
            Type::I32 => "int",
            Type::U32 => "unsigned",
            Type::I64 => "long",
            Type::U64 => "unsigned long",
            Type::F16 => "_Float16",
            Type::BF16 => "__bf16",
            Type::F32 => "float",
            Type::F64 => "double",
            Type::Complex32 => "float _Complex",
            Type::Complex64 => "double _Complex",
        }
    }

    pub fn bytes(self) -> i64 {
        match self {
            Type::Bool | Type::I8 | Type::U8 => 1,
            Type::I16 | Type::U16 | Type::F16 | Type::BF16 => 2,
            Type::I32 | Type::U32 | Type::F32 => 4,
            Type::I64 | Type::U64 | Type::F64 | Type::Complex32 => 8,
            Type::Complex64 => 16,
        }
    }

    pub fn is_integer(self) -> bool {
        self <= Type::U64
    }

    pub fn is_real(self) -> bool {
        (Type::F16..=Type::F64).contains(&self)
    }

    pub fn is_half(self) -> bool {
        matches!(self, Type::F16 | Type::BF16)
    }

    pub fn is_complex(self) -> bool {
        self >= Type::Complex32
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Type::Bool | Type::U8 | Type::U16 | Type::U32 | Type::U64)
    }

    /// The least and the greatest value of an integer type.
    pub fn range(self) -> (i128, i128) {
        let bits = if self == Type::Bool { 1 } else { 8 * self.bytes().min(8) };
        if self.is_unsigned() { (0, (1 << bits) - 1) } else { (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) }
    }

    /// `value` converted to this integer type.
    pub fn wrap(self, value: i128) -> i128 {
        let (low, high) = self.range();
        if self == Type::Bool { (value != 0).into() } else { value.wrapping_sub(low).rem_euclid(high - low + 1) + low }
    }

    /// The type of the real and the imaginary part; any other type itself.
    pub fn part(self) -> Type {
        match self {
            Type::Complex32 => Type::F32,
            Type::Complex64 => Type::F64,
            other => other,
        }
    }

    pub fn complex(self) -> Type {
        if self.part() == Type::F64 { Type::Complex64 } else { Type::Complex32 }
    }

    pub fn promoted(self) -> Type {
        if self.is_half() { Type::F32 } else { self.max(Type::I32) }
    }

    /// The result of the usual arithmetic conversions.
    pub fn common(self, other: Type) -> Type {
        let real = self.part().promoted().max(other.part().promoted());
        if self.is_complex() || other.is_complex() { real.complex() } else { real }
    }
}
