// Statistics of each column over the rows of a sequence: mean pooling, and normalisation in time.
//
// Layout: x is [rows][width], and sequence s has rows starts[s] to starts[s + 1].
// Work: a block for each sequence (x) and STRIP_COLUMNS columns (y). The threads of a column share
// out its rows.

constexpr u32 STRIP_COLUMNS = 16;
constexpr u32 STRIP_THREADS = 256;
constexpr u32 STRIP_ROWS = STRIP_THREADS / STRIP_COLUMNS;

// One thread's share of a column.
struct Strip {
    u32 column, first, end, len;

    // A thread beyond the last column gets no rows, but still takes part in the barriers.
    DEVICE static Strip own(const u32* starts, u32 width) {
        const u32 column = block_y() * STRIP_COLUMNS + thread_index() % STRIP_COLUMNS;
        const u32 start = starts[block_x()], end = starts[block_x() + 1];
        const u32 first = column < width ? start + thread_index() / STRIP_COLUMNS : end;
        return {column, first, end, end - start};
    }

    template <class Term>
    DEVICE float mean_of(View x, Term term) const {
        SHARED float shares[STRIP_THREADS];
        float sum = 0.0f;
        for (u32 row = first; row < end; row += STRIP_ROWS) sum += term(x.get(row, column));
        shares[thread_index()] = sum;
        barrier();
        sum = 0.0f;
        for (u32 i = 0; i < STRIP_ROWS; ++i) {
            sum += shares[i * STRIP_COLUMNS + column % STRIP_COLUMNS];
        }
        barrier();
        return sum / float(len);
    }
};

#if IN_UNIT(NORMS)
KERNEL(STRIP_THREADS) mean_columns(View x, View y, const u32* starts, u32 width) {
    const Strip strip = Strip::own(starts, width);
    await_previous_kernel();
    const float mean = strip.mean_of(x, [](float value) { return value; });
    if (thread_index() >= STRIP_COLUMNS || strip.column >= width) return;
    y.set(block_x(), strip.column, mean);
}

KERNEL(STRIP_THREADS)
norm_columns(View x, View y, View scale, View shift, float epsilon, const u32* starts, u32 width) {
    const Strip strip = Strip::own(starts, width);
    await_previous_kernel();
    const float mean = strip.mean_of(x, [](float value) { return value; });
    const float variance =
        strip.mean_of(x, [&](float value) { return (value - mean) * (value - mean); });
    if (strip.column >= width) return;
    const float factor = scale.get(0, strip.column) / square_root(variance + epsilon);
    const float summand = shift.data ? shift.get(0, strip.column) : 0.0f;
    for (u32 row = strip.first; row < strip.end; row += STRIP_ROWS) {
        y.set(row, strip.column, (x.get(row, strip.column) - mean) * factor + summand);
    }
}
#endif
