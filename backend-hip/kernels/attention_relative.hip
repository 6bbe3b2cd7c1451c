// Attention with Transformer-XL's relative positions, on the fragment.
//
// A fragment of queries and a round of keys lie at fewer than FRAGMENT + ROUND_KEYS distances from
// each other. The queries are multiplied with the keys of those distances, and each row of the
// products is shifted by its own index on its way through shared memory.
//
// Layout: as for `attend_tiles_128`, with one buffer for the tile and a sheet of products. A tile
// that waits in registers leaves its buffer to the products.
// Work: a task is up to RELATIVE_QUERIES queries, a fragment to a wave.

constexpr u32 RELATIVE_DIM = 128;
constexpr u32 RELATIVE_QUERIES = 2 * KeyLoader<RELATIVE_DIM>::KEYS;

// One head of the keys of 16 adjacent distances. Those past an end of the table, which only masked
// scores use, repeat that end. Columns past the head's end repeat its last chunk.
struct DistanceLines {
    const Real* head;
    u32 stride, entries, last_chunk;
    int first;

    DEVICE u32 entry(u32 line) const {
        return u32(smaller(larger(first + int(line), 0), int(entries) - 1));
    }

    DEVICE Chunk at(u32 line, u32 chunk) const {
        const Chunk* chunks = reinterpret_cast<const Chunk*>(head + u64(entry(line)) * stride);
        return chunks[smaller(chunk, last_chunk)];
    }
};

#if IN_UNIT(RELATIVE)
KERNEL(TILE_THREADS) attend_relative(Attention a, PositionTerm term) {
    using Own = Share<RELATIVE_DIM, RELATIVE_QUERIES>;
    static_assert(Own::DOWN == 1 && Own::WAVES_ACROSS == 1);
    constexpr u32 DISTANCES = FRAGMENT + Own::ROUND_KEYS;
    SHARED struct {
        Chunk tile[2 * KEY_CHUNKS], queries[RELATIVE_QUERIES * RELATIVE_DIM / CHUNK_REALS];
    } memory;
    using Products = float[RELATIVE_QUERIES][DISTANCES + 2];
    static_assert(sizeof(Products) <= sizeof(memory.tile));
#if defined(LATIMER_MMA)
    SHARED Products products;
#else
    Products& products = reinterpret_cast<Products&>(memory.tile);
#endif
    const Task task = a.tasks[block_x()];
    const KeyRows rows = a.key_rows(task);
    const Span span = a.visible_to_any(task);

    await_previous_kernel();
    const HeadPanel<RELATIVE_DIM, RELATIVE_QUERIES> queries(memory.queries);
    queries.fill_with_queries(a, task);

    Own share;
    const u32 top = Own::first_query();
    const bool busy = top < task.rows;
    const float* biases = term.biases.at<float>(block_y(), 0);
    const float unscale = 1.0f / a.scale;

    // The first distance is that of the round's first key from the fragment's last query.
    const auto multiply_distances = [&](u32 first_key) {
        const int first = int(first_key + term.zero - (task.index + top + FRAGMENT - 1));
        ROLLED for (u32 left = 0; left < DISTANCES; left += FRAGMENT) {
            const DistanceLines lines = {term.keys.at<Real>(0, a.head_column()), term.keys.stride,
                                         term.entries, a.dim / CHUNK_REALS - 1, first + int(left)};
            Sums sums = {};
            UNROLL_STEPS for (u32 chunk = 0; chunk < RELATIVE_DIM / CHUNK_REALS;
                              chunk += FETCH_CHUNKS) {
                Fetched<Axis::Rows> own;
                Fetched<Axis::Columns> keys;
                keys.read(lines, chunk);
                own.read(queries.holding(top, chunk), chunk % LINE_CHUNKS);
                multiply_add(sums, own, keys);
            }
            UNROLL for (u32 s = 0; s < OWN_ROWS * OWN_COLUMNS; ++s) {
                const u32 row = own_row(s / OWN_COLUMNS), column = own_column(s % OWN_COLUMNS);
                products[top + row][left + column] =
                    fused_sum(biases[lines.entry(column)], unscale, sums.at[s]);
            }
        }
    };

    ROLLED for (u32 first = span.start; first < span.end; first += Own::ROUND_KEYS) {
        barrier();
        typename Own::Loader loader;
        if (ASYNC_COPIES) loader.send(rows, {first, span.end}, a.dim, memory.tile);
        if (busy) multiply_distances(first);
        if (!ASYNC_COPIES) loader.send(rows, {first, span.end}, a.dim, memory.tile);
        if (ASYNC_COPIES) loader.deliver(memory.tile);
        barrier();
        typename Own::Scores scores;
        UNROLL for (u32 j = 0; busy && j < Own::ACROSS; ++j) {
            UNROLL for (u32 s = 0; s < OWN_ROWS * OWN_COLUMNS; ++s) {
                const u32 row = own_row(s / OWN_COLUMNS);
                const u32 column = j * FRAGMENT + own_column(s % OWN_COLUMNS);
                scores[0][j].at[s] = products[top + row][column + FRAGMENT - 1 - row];
            }
        }
        if (!ASYNC_COPIES) {
            barrier();
            loader.deliver(memory.tile);
            barrier();
        }
        if (!busy) continue;
        Own::score(scores, queries, memory.tile, 0);
        Own::mask(scores, a, task, first);
        share.soften(scores, a.scale * LOG2_E);
        share.weigh(scores, memory.tile + KEY_CHUNKS, 0);
    }

    static_assert(RELATIVE_QUERIES * RELATIVE_DIM * sizeof(float) <= sizeof(memory));
    barrier();
    const Sheet<RELATIVE_DIM> sheet(&memory);
    if (busy) share.set_down_means(sheet);
    barrier();
    constexpr u32 IN_ROW = RELATIVE_DIM / OCTET;
    ROLLED for (u32 i = thread_index(); i < task.rows * IN_ROW; i += TILE_THREADS) {
        const u32 query = i / IN_ROW, column = i % IN_ROW * OCTET;
        const Partial mean = {sheet.get(query, column), 1.0f, 0.0f};
        if (column < a.dim) mean.write(a, task.row + query, column);
    }
}
#endif
