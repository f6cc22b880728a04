/* The primitives that GCC's and Clang's vector types give for any WIDTH. */

typedef uint32_t vu __attribute__((vector_size(4 * WIDTH)));
typedef int32_t vi __attribute__((vector_size(4 * WIDTH)));
typedef float vf __attribute__((vector_size(4 * WIDTH)));
typedef double vd __attribute__((vector_size(4 * WIDTH)));
typedef uint64_t vl __attribute__((vector_size(4 * WIDTH)));

#define HALVES 2
#define HOLDS(comparison) ((vl)(comparison))

INLINE vu splat(uint32_t x) { return (vu){0} + x; }
INLINE vf splat_f(float x) { return x - (vf){0}; }
INLINE vu above(vu a, vu b) { return (vu)((vi)a > (vi)b); }
INLINE vu equal(vu a, vu b) { return (vu)(a == b); }
INLINE vu negative(vu x) { return (vu)((vi)x >> 31); }
INLINE vu above_f(vf a, vf b) { return (vu)(a > b); }
INLINE vu at_least_f(vf a, vf b) { return (vu)(a >= b); }
INLINE vu to_whole(vf x) { return (vu)__builtin_convertvector(x, vi); }
INLINE vf to_float(vu x) { return __builtin_convertvector((vi)x, vf); }
