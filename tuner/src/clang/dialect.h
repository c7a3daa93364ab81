/* What the user's compiler has built in, in words that every clang from version 14 on takes. */
#define __bf16 __loopsmith___bf16
typedef _Float16 __bf16;

#ifdef __LOOPSMITH_GCC
#define _Float32 __loopsmith__Float32
#define _Float64 __loopsmith__Float64
#define _Float32x __loopsmith__Float32x
typedef float _Float32;
typedef double _Float64, _Float32x;
#define _Float64x long double
#define _Float128 long double
#define __float80 long double
#endif

#ifdef __LOOPSMITH_C23
#define alignas _Alignas
#define alignof _Alignof
#define bool _Bool
#define constexpr const
#define false ((_Bool)0)
#define nullptr ((void *)0)
#define static_assert _Static_assert
#define thread_local _Thread_local
#define true ((_Bool)1)
#define typeof __typeof__
#define typeof_unqual __typeof__
#endif
#define __typeof_unqual__ __typeof__

#ifdef __cplusplus
/* What follows an explicit instantiation calls one of these, to name the instance. */
template <class Function> int __loopsmith_choose(Function *);
template <class Function, class Class> int __loopsmith_choose(Function Class::*);
#endif
