/* Loads that both x86-64 backends build on. */

/* Reads the lanes' indices two at a time, since a load from a fresh store takes a whole cycle.
 * The empty asm keeps the compiler from splitting the loads again. */
INLINE void split(size_t *at, const uint32_t *indices)
{
#pragma GCC unroll 8
    for (int k = 0; k < WIDTH; k += 2) {
        uint64_t two;
        memcpy(&two, indices + k, sizeof two);
        __asm__("" : "+r"(two));
        at[k] = (uint32_t)two;
        at[k + 1] = two >> 32;
    }
}

INLINE __m128 two_outcomes(const struct ql_outcome *all, const size_t *at)
{
    return _mm_loadh_pi((__m128)_mm_loadl_epi64((const __m128i *)(all + at[0])),
                        (const __m64 *)(all + at[1]));
}
