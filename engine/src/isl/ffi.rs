//! Declarations of isl's C functions, with ownership kept by [`Object`].
//!
//! `isl-rs` builds and links the library. Its own bindings lack several of these functions and are not used.

extern crate isl_rs as _;

use super::Watch;
use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_long, c_uint, c_ulong, c_void};

pub type Raw = *mut c_void;
pub type Callback = unsafe extern "C" fn(Raw, Raw) -> c_int;

/// `enum isl_dim_type`.
pub const CONSTANT: c_int = 0;
pub const PARAMETER: c_int = 1;
pub const OUTPUT: c_int = 3;
pub const DIVISION: c_int = 4;
pub const INPUT: c_int = 2;

const ON_ERROR_CONTINUE: c_int = 1;
const ERROR_QUOTA: c_int = 6;

/// What a failed call unwinds with.
pub struct Failure {
    pub over_limit: bool,
    pub message: String,
}

thread_local!(static CONTEXT: Cell<Raw> = Cell::new(new_context()));

fn new_context() -> Raw {
    unsafe {
        let context = isl_ctx_alloc();
        isl_options_set_on_error(context, ON_ERROR_CONTINUE);
        context
    }
}

pub fn context() -> Raw {
    CONTEXT.get()
}

/// While it lives, this thread uses a context with default options. Objects made meanwhile must not outlive it.
pub struct ScratchContext(Raw);

impl ScratchContext {
    pub fn enter() -> ScratchContext {
        let outer = ScratchContext(CONTEXT.replace(new_context()));
        Watch::of_this_thread().follow_context();
        outer
    }
}

impl Drop for ScratchContext {
    fn drop(&mut self) {
        let own = CONTEXT.replace(self.0);
        Watch::of_this_thread().follow_context();
        unsafe { isl_ctx_free(own) }
    }
}

pub fn allow_operations(limit: u64) {
    unsafe {
        isl_ctx_set_max_operations(context(), limit as c_ulong);
        isl_ctx_reset_operations(context());
    }
}

fn fail() -> ! {
    let failure = unsafe {
        let message = isl_ctx_last_error_msg(context());
        let message = if message.is_null() { "unknown error".to_owned() } else { text(message) };
        let failure = Failure { over_limit: isl_ctx_last_error(context()) == ERROR_QUOTA, message };
        isl_ctx_reset_error(context());
        failure
    };
    std::panic::resume_unwind(Box::new(failure))
}

/// An `isl_size`, `isl_stat` or `isl_bool` that is not an error.
pub fn checked(result: c_int) -> c_int {
    if result < 0 { fail() } else { result }
}

pub fn truth(result: c_int) -> bool {
    checked(result) > 0
}

pub unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() { fail() } else { unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned() }
}

/// A text that an `isl_*_to_str` function has allocated.
pub unsafe fn owned_text(pointer: *mut c_char) -> String {
    let own = unsafe { text(pointer) };
    unsafe { free(pointer.cast()) };
    own
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).expect("no NUL is left")
}

/// One reference to an isl object. isl passes a null argument on as a null result, so only the last call of a
/// chain needs to be wrapped.
pub struct Object {
    raw: Raw,
    kind: &'static Kind,
}

pub struct Kind {
    copy: unsafe extern "C" fn(Raw) -> Raw,
    free: unsafe extern "C" fn(Raw) -> Raw,
}

impl Kind {
    /// Takes over a reference that an `__isl_give` function of this kind returned.
    pub unsafe fn own(&'static self, raw: Raw) -> Object {
        if raw.is_null() { fail() } else { Object { raw, kind: self } }
    }
}

impl Object {
    /// For an `__isl_keep` argument.
    pub fn keep(&self) -> Raw {
        self.raw
    }

    /// A new reference, for an `__isl_take` argument.
    pub fn give(&self) -> Raw {
        unsafe { (self.kind.copy)(self.raw) }
    }

    /// The items, of kind `item`, that an `isl_*_foreach_*` function hands to its callback.
    pub unsafe fn items(
        &self,
        each: unsafe extern "C" fn(Raw, Callback, Raw) -> c_int,
        item: &'static Kind,
    ) -> Vec<Object> {
        unsafe extern "C" fn push(item: Raw, list: Raw) -> c_int {
            unsafe { (*list.cast::<Vec<Raw>>()).push(item) };
            0
        }
        let mut list: Vec<Raw> = Vec::new();
        checked(unsafe { each(self.raw, push, (&raw mut list).cast()) });
        list.into_iter().map(|raw| unsafe { item.own(raw) }).collect()
    }
}

impl Clone for Object {
    fn clone(&self) -> Object {
        unsafe { self.kind.own(self.give()) }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        unsafe { (self.kind.free)(self.raw) };
    }
}

macro_rules! kinds {
    ($($name:ident: $copy:ident $free:ident;)*) => {$(
        unsafe extern "C" { fn $copy(_: Raw) -> Raw; fn $free(_: Raw) -> Raw; }
        pub static $name: Kind = Kind { copy: $copy, free: $free };
    )*};
}

kinds! {
    VAL: isl_val_copy isl_val_free;
    SPACE: isl_space_copy isl_space_free;
    AFF: isl_aff_copy isl_aff_free;
    MULTI_AFF: isl_multi_aff_copy isl_multi_aff_free;
    PW_MULTI_AFF: isl_pw_multi_aff_copy isl_pw_multi_aff_free;
    CONSTRAINT: isl_constraint_copy isl_constraint_free;
    BASIC_SET: isl_basic_set_copy isl_basic_set_free;
    SET: isl_set_copy isl_set_free;
    MAP: isl_map_copy isl_map_free;
    POINT: isl_point_copy isl_point_free;
    UNION_SET: isl_union_set_copy isl_union_set_free;
    UNION_MAP: isl_union_map_copy isl_union_map_free;
    SCHEDULE: isl_schedule_copy isl_schedule_free;
    FLOW: isl_union_flow_copy isl_union_flow_free;
    STRIDE: isl_stride_info_copy isl_stride_info_free;
    NODE: isl_schedule_node_copy isl_schedule_node_free;
}

macro_rules! functions {
    ($($($name:ident)+ ($($argument:ty),*) -> $result:ty;)*) => {$(
        functions!(@each [$($argument),*] $result; $($name)+);
    )*};
    (@each $arguments:tt $result:ty; $($name:ident)+) => {$(functions!(@one $name $arguments $result);)+};
    (@one $name:ident [$($argument:ty),*] $result:ty) => {
        unsafe extern "C" { pub fn $name($(_: $argument),*) -> $result; }
    };
}

type Text = *const c_char;

functions! {
    isl_ctx_alloc () -> Raw;
    free isl_ctx_free isl_ctx_reset_operations isl_ctx_reset_error isl_ctx_abort isl_ctx_resume (Raw) -> ();
    isl_ctx_set_max_operations (Raw, c_ulong) -> ();
    isl_options_set_on_error (Raw, c_int) -> c_int;
    isl_ctx_parse_options (Raw, c_int, *mut *mut c_char, c_uint) -> c_int;
    isl_ctx_last_error_msg isl_set_get_tuple_name (Raw) -> Text;
    isl_schedule_to_str isl_union_set_to_str isl_union_map_to_str (Raw) -> *mut c_char;
    isl_schedule_read_from_str isl_set_read_from_str isl_union_set_read_from_str isl_union_map_read_from_str
        (Raw, Text) -> Raw;
    isl_id_alloc (Raw, Text, Raw) -> Raw;
    isl_val_int_from_si (Raw, c_long) -> Raw;
    isl_val_get_num_si (Raw) -> c_long;
    isl_val_cmp_si (Raw, c_long) -> c_int;
    isl_space_params_alloc (Raw, c_uint) -> Raw;
    isl_space_set_alloc isl_mat_alloc (Raw, c_uint, c_uint) -> Raw;
    isl_space_set_dim_id (Raw, c_int, c_uint, Raw) -> Raw;
    isl_space_set_tuple_name (Raw, c_int, Text) -> Raw;
    isl_mat_set_element_val (Raw, c_int, c_int, Raw) -> Raw;
    isl_basic_set_from_constraint_matrices (Raw, Raw, Raw, c_int, c_int, c_int, c_int) -> Raw;
    isl_set_find_dim_by_name (Raw, c_int, Text) -> c_int;
    isl_aff_get_dim_name isl_set_get_dim_name (Raw, c_int, c_uint) -> Text;
    isl_set_project_out isl_set_remove_dims (Raw, c_int, c_uint, c_uint) -> Raw;
    isl_aff_get_coefficient_val isl_point_get_coordinate_val (Raw, c_int, c_int) -> Raw;
    isl_aff_dim isl_set_dim isl_map_dim (Raw, c_int) -> c_int;
    isl_map_get_tuple_name (Raw, c_int) -> Text;
    isl_pw_aff_cond (Raw, Raw, Raw) -> Raw;
    isl_id_list_alloc isl_aff_get_div isl_multi_aff_get_aff isl_schedule_node_get_child (Raw, c_int) -> Raw;
    isl_set_foreach_basic_set isl_basic_set_foreach_constraint isl_union_set_foreach_set isl_union_map_foreach_map
        (Raw, Callback, Raw) -> c_int;
    isl_pw_multi_aff_foreach_piece (Raw, unsafe extern "C" fn(Raw, Raw, Raw) -> c_int, Raw) -> c_int;
    isl_val_is_nan isl_ctx_last_error isl_val_is_int isl_set_is_empty isl_constraint_is_equality isl_point_is_void
        isl_schedule_node_get_type isl_schedule_node_n_children isl_schedule_node_band_n_member
        (Raw) -> c_int;
    isl_set_is_subset (Raw, Raw) -> c_int;
    isl_set_universe isl_set_empty isl_set_from_basic_set isl_set_reset_tuple_id isl_set_flatten isl_set_coalesce isl_set_make_disjoint
        isl_set_compute_divs isl_set_remove_divs
        isl_set_unshifted_simple_hull isl_set_lexmin_pw_multi_aff isl_set_lexmax_pw_multi_aff isl_set_sample_point
        isl_aff_zero_on_domain isl_local_space_from_space isl_basic_set_get_space
        isl_set_params isl_set_indicator_function isl_constraint_get_aff isl_aff_get_denominator_val isl_aff_get_constant_val
        isl_pw_aff_floor isl_pw_aff_nonneg_set isl_pw_aff_zero_set
        isl_map_reverse isl_map_lexmax isl_map_lexmin
        isl_union_set_empty isl_union_map_empty isl_union_map_coalesce
        isl_schedule_constraints_on_domain isl_schedule_constraints_compute_schedule isl_schedule_get_root
        isl_stride_info_get_stride isl_stride_info_get_offset isl_union_access_info_from_sink
        isl_union_access_info_compute_flow isl_union_flow_get_must_dependence isl_union_flow_get_may_dependence
        isl_union_flow_get_must_no_source isl_union_flow_get_may_no_source
        isl_schedule_node_get_domain isl_schedule_node_band_get_partial_schedule_union_map
        (Raw) -> Raw;
    isl_set_intersect isl_set_union isl_set_subtract isl_set_gist isl_set_unbind_params
        isl_set_unbind_params_insert_domain isl_set_bind isl_map_bind_domain
        isl_id_list_add isl_multi_id_from_id_list isl_aff_scale_val isl_basic_set_min_lp_val
        isl_pw_aff_val_on_domain isl_pw_aff_param_on_domain_id isl_pw_aff_add isl_pw_aff_scale_val
        isl_pw_aff_scale_down_val isl_pw_aff_min isl_pw_aff_max
        isl_union_set_add_set isl_union_map_add_map isl_union_set_apply
        isl_schedule_constraints_set_validity isl_schedule_constraints_set_coincidence
        isl_schedule_constraints_set_proximity isl_union_access_info_set_must_source
        isl_union_access_info_set_may_source isl_union_access_info_set_schedule_map
        (Raw, Raw) -> Raw;
    isl_set_dim_max_val isl_set_get_stride_info (Raw, c_int) -> Raw;
}
