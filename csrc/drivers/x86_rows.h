/* From rows to columns, within each 128 bits of a vector. MM names the backend's intrinsics. */

INLINE void gather4(vf *columns, const float *table, const uint32_t *indices)
{
    size_t at[WIDTH];
    split(at, indices);
    vf rows[4];
#pragma GCC unroll 4
    for (int k = 0; k < 4; k++)
        rows[k] = load_quads(table, at, k);
    vf low01 = MM(unpacklo_ps)(rows[0], rows[1]);
    vf low23 = MM(unpacklo_ps)(rows[2], rows[3]);
    vf high01 = MM(unpackhi_ps)(rows[0], rows[1]);
    vf high23 = MM(unpackhi_ps)(rows[2], rows[3]);
    columns[0] = MM(shuffle_ps)(low01, low23, 0x44);
    columns[1] = MM(shuffle_ps)(low01, low23, 0xEE);
    columns[2] = MM(shuffle_ps)(high01, high23, 0x44);
    columns[3] = MM(shuffle_ps)(high01, high23, 0xEE);
}

/* Cheaper than gather4, as the rows need not be turned into columns all the way. */
INLINE vf gather_max(const float *table, const uint32_t *indices, uint32_t actions)
{
    size_t at[WIDTH];
    split(at, indices);
    const float *last = table + actions - 4;
    vf rows[4];
#pragma GCC unroll 4
    for (int k = 0; k < 4; k++)
        rows[k] = load_quads(last, at, k);
    for (uint32_t a = 0; a + 4 < actions; a += 4)
#pragma GCC unroll 4
        for (int k = 0; k < 4; k++)
            rows[k] = max_f(rows[k], load_quads(table + a, at, k));
    vf a = max_f(MM(unpacklo_ps)(rows[0], rows[1]), MM(unpackhi_ps)(rows[0], rows[1]));
    vf b = max_f(MM(unpacklo_ps)(rows[2], rows[3]), MM(unpackhi_ps)(rows[2], rows[3]));
    return max_f(MM(shuffle_ps)(a, b, 0x44), MM(shuffle_ps)(a, b, 0xEE));
}
