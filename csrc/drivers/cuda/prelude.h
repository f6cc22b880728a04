/* What the kernel needs from NVRTC, which has neither C's headers nor GCC's builtins. */
#ifdef __CUDACC_RTC__
typedef unsigned char uint8_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;

#define INT32_MAX 0x7FFFFFFF
#define UINT32_MAX 0xFFFFFFFFu
#define UINT64_MAX 0xFFFFFFFFFFFFFFFFull

#define __builtin_ctz(x) (__ffs(x) - 1)
#define __builtin_ctzll(x) (__ffsll(x) - 1)
#define __builtin_fabs fabs
#define __builtin_fabsf fabsf
#define __builtin_inff() __int_as_float(0x7F800000)
#define __builtin_isfinite isfinite
#define __builtin_isnan isnan
#define __builtin_memcpy copy_memory
#define __builtin_prefetch(address)
#define __builtin_sqrt sqrt
#define __builtin_sqrtf sqrtf

/* Everything is inlined and unrolled, so that a thread's job and pack can lie in registers. */
#define INLINE static __forceinline__
#define NOINLINE INLINE
#define EXPORTED INLINE
#define UNROLL(count) _Pragma("unroll 32")
#define UNROLL_ALL _Pragma("unroll")

/* NVRTC 13.0 compiles memcpy to loads of single bytes, and between two arrays in registers it loses
 * all but the first element. So memcpy is left only to reinterpret one value's bits. */
template <class To, class From> INLINE void copy_memory(To *to, const From *from, uint64_t bytes)
{
    static_assert(sizeof(To) <= 8, "this copies one value");
    memcpy(to, from, bytes);
}

template <class Same> INLINE void copy_memory(Same *to, const Same *from, uint64_t bytes)
{
    UNROLL_ALL
    for (uint64_t k = 0; k < bytes / sizeof(Same); k++)
        to[k] = from[k];
}

#define KERNEL extern "C" __global__
#define ARGUMENT const __grid_constant__

extern __shared__ __align__(16) uint8_t shared_memory[];

INLINE uint8_t *own_shared_memory(uint32_t bytes) { return shared_memory + threadIdx.x * bytes; }
INLINE void prefetch(const void *address) { asm volatile("prefetch.L1 [%0];" ::"l"(address)); }
INLINE uint32_t take_next(uint32_t *next) { return atomicAdd(next, 1); }

/* A block is one warp, or a part of one. */
INLINE bool any_in_block(bool own) { return __any_sync(UINT32_MAX >> (32 - blockDim.x), own); }

INLINE uint64_t nanoseconds(void)
{
    uint64_t time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}
#endif
