// Loads the rows of a GEMM's operand into shared memory, a stretch of columns at a time.
//
// Layout: a panel is PANEL_LINES Lines. It holds the same stretch of SIDE rows: first one line of
// each row, then the next line of each. The fewer the rows, the longer the stretch, so that the
// same number of bytes is always on its way.
// Work: eight adjacent threads load a line. They fetch the next stretch into registers while the
// block multiplies the current one.

constexpr u32 PANEL_LINES = 128;
constexpr u32 PANEL_CHUNKS = PANEL_LINES * LINE_CHUNKS;
constexpr u32 PANEL_THREADS = 256;

template <u32 SIDE>
struct Loader {
    static constexpr u32 STRETCH = PANEL_LINES / SIDE * LINE_REALS;
    static constexpr u32 LOADS = PANEL_CHUNKS / PANEL_THREADS;
    static constexpr u32 LINES_AT_ONCE = PANEL_THREADS / LINE_CHUNKS;

    // Rows from `rows` on repeat the last one, and columns from `width` on are zero.
    const Real* first;
    u32 stride, rows, width;
    Chunk held[LOADS];

    DEVICE bool is_in_chunks() const {
        return reinterpret_cast<u64>(first) % sizeof(Chunk) == 0 &&
               (stride | width) % CHUNK_REALS == 0;
    }

    // These two are for rows that are whole, aligned chunks.
    DEVICE void fetch(u32 start) {
        UNROLL for (u32 i = 0; i < LOADS; ++i) {
            const u32 column = start + own_offset(i);
            held[i] = Chunk{};
            if (column < width) held[i] = *reinterpret_cast<const Chunk*>(own_source(i) + column);
        }
    }

    DEVICE void deliver(Lines panel) const {
        UNROLL for (u32 i = 0; i < LOADS; ++i) own_place(panel, i) = held[i];
    }

    // Does the work of both for any rows, a number at a time.
    DEVICE void carry_slowly(u32 start, Lines panel) const {
        ROLLED for (u32 i = 0; i < LOADS; ++i) {
            const u32 column = start + own_offset(i);
            Pack<Real, CHUNK_REALS> reals = {};
            UNROLL for (u32 c = 0; c < CHUNK_REALS; ++c) {
                if (column + c < width) reals.at[c] = own_source(i)[column + c];
            }
            write_pack(reinterpret_cast<Real*>(&own_place(panel, i)), reals);
        }
    }

    DEVICE const Real* own_source(u32 load) const {
        const u32 row = load * LINES_AT_ONCE % SIDE + thread_index() / LINE_CHUNKS;
        return first + u64(smaller(row, rows - 1)) * stride;
    }

    DEVICE static u32 own_offset(u32 load) {
        const u32 line = load * LINES_AT_ONCE / SIDE;
        return line * LINE_REALS + thread_index() % LINE_CHUNKS * CHUNK_REALS;
    }

    DEVICE static Chunk& own_place(Lines panel, u32 load) {
        const Lines lines = panel.from(load * LINES_AT_ONCE);
        return lines.at(thread_index() / LINE_CHUNKS, thread_index() % LINE_CHUNKS);
    }
};
