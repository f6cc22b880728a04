/* What the core needs from the compiler. It needs nothing from a C library or an operating system,
 * and it compiles as C11 and as C++17. */
#ifndef QL_BASE_H
#define QL_BASE_H
#include <float.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if FLT_EVAL_METHOD != 0 || defined(__FAST_MATH__)
#error "results are defined to the bit: build without fast-math or excess precision"
#endif

/* A driver for another kind of processor defines the next five itself. */
#ifndef INLINE

/* Inlining is what turns a loop's configuration into constants. A build for debugging or for the
 * sanitizers may define QL_UNSPECIALISED, which is much quicker and gives the same results. */
#ifdef QL_UNSPECIALISED
#define INLINE static inline __attribute__((unused))
#else
#define INLINE static inline __attribute__((always_inline, unused))
#endif

/* For functions that few loops use, since inlining them into all would slow the build. They are
 * given a copy of the context, so that the compiler still knows the caller's to be constant. */
#define NOINLINE static __attribute__((noinline, unused))

/* For functions that are compiled once, and shared by all backends. */
#define EXPORTED

#define PRAGMA(text) _Pragma(#text)
#define UNROLL(count) PRAGMA(GCC unroll count)
#define UNROLL_ALL /* for loops whose counts are constants only in a kernel made for one job */
#endif

#define UNLIKELY(condition) (__builtin_expect(!!(condition), 0) != 0)
#define INFINITE __builtin_inff()
#define copy_bytes __builtin_memcpy

#ifdef __cplusplus
#define ZEROS {}
#else
#define ZEROS {0}
#endif

INLINE uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

#endif
