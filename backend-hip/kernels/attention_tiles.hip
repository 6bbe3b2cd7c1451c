// Attention on the fragment, one tile of scores at a time, with a running softmax.
//
// Layout: see Attention. Heads are whole, aligned octets, and at most DIM wide. The scale is
// positive. Shared memory holds a tile of keys and values, and the queries. The next tile is on
// its way to a second buffer, or without ASYNC_COPIES to registers.
// Parts are [task][head][part][query][octet].
// Work: a task is up to QUERIES queries. If those are many, as in an encoder, the waves share them
// out. A group of few, such as the beams that attend to one encoder output, is a single fragment
// high, and the waves share out each tile's keys. Several blocks (z) may then share out the tiles,
// and leave parts for `merge_parts`.

constexpr u32 GROUP_ROWS = FRAGMENT;
constexpr u32 MAX_PARTS = 8;

// The first Partial of a part of this block's task and head.
DEVICE Partial* part_of(Partial* parts, u32 count, const Attention& a, u32 part) {
    const u64 index = (u64(block_x()) * a.heads + block_y()) * count + part;
    return parts + index * GROUP_ROWS * (a.dim / OCTET);
}

template <u32 DIM, u32 QUERIES>
DEVICE void attend_in_tiles(const Attention& a, Partial* parts, u32 count) {
    using Own = Share<DIM, QUERIES>;
    constexpr u32 KEYS = Own::KEYS;
    constexpr u32 BUFFERS = ASYNC_COPIES ? 2 : 1;
    SHARED struct {
        Chunk tiles[BUFFERS][2 * KEY_CHUNKS], queries[QUERIES * DIM / CHUNK_REALS];
    } memory;
    auto& tiles = memory.tiles;
    const Task task = a.tasks[block_x()];
    const KeyRows rows = a.key_rows(task);
    const Span seen_by_all = {a.visible(task, task.rows - 1).start, a.visible(task, 0).end};
    Span span = a.visible_to_any(task);
    if (count > 1) {
        const u32 length = ((span.end - span.start - 1) / (count * KEYS) + 1) * KEYS;
        span.start += block_z() * length;
        span.end = smaller(span.end, span.start + length);
    }

    await_previous_kernel();
    typename Own::Loader loader;
    if (span.start < span.end) loader.send(rows, span, a.dim, tiles[0]);
    const HeadPanel<DIM, QUERIES> queries(memory.queries);
    queries.fill_with_queries(a, task);

    Own share;
    const bool busy = Own::first_query() < task.rows;
    ROLLED for (u32 first = span.start, turn = 0; first < span.end; first += KEYS) {
        if (BUFFERS == 1) barrier();
        loader.deliver(tiles[turn]);
        barrier();
        Chunk* const tile = tiles[turn];
        turn = (turn + 1) % BUFFERS;
        if (first + KEYS < span.end) {
            loader.send(rows, {first + KEYS, span.end}, a.dim, tiles[turn]);
        }
        if (!busy) continue;
        const bool at_edge = first < seen_by_all.start || first + KEYS > seen_by_all.end;
        ROLLED for (u32 done = 0; done < Own::OWN_KEYS; done += Own::ROUND_KEYS) {
            const u32 key = Own::first_key() + done;
            typename Own::Scores scores = {};
            Own::score(scores, queries, tile, key);
            if (at_edge) Own::mask(scores, a, task, first + key);
            share.soften(scores, a.scale * LOG2_E);
            share.weigh(scores, tile + KEY_CHUNKS, key);
        }
    }

    // A full task's sums fill shared memory, so they are divided by their totals first.
    constexpr bool IS_FINAL = QUERIES == 2 * KEYS && Own::WAVES_ACROSS == 1;
    static_assert(Own::WAVES_ACROSS * QUERIES * DIM * sizeof(float) <=
                  (IS_FINAL ? sizeof(memory) : sizeof(tiles)));
    barrier();
    const Sheet<DIM> sheet(&memory);
    Pack<float, 2>* totals_and_peaks = reinterpret_cast<Pack<float, 2>*>(memory.queries);
    if (busy) IS_FINAL ? share.set_down_means(sheet) : share.set_down(sheet, totals_and_peaks);
    barrier();
    ROLLED for (u32 i = thread_index(); i < task.rows * (DIM / OCTET); i += TILE_THREADS) {
        const u32 query = i / (DIM / OCTET), column = i % (DIM / OCTET) * OCTET;
        if (column >= a.dim) continue;
        const auto partial_in = [&](u32 row) {
            const Pack<float, 2> own = IS_FINAL ? Pack<float, 2>{{1, 0}} : totals_and_peaks[row];
            return Partial{sheet.get(row, column), own.at[0], own.at[1]};
        };
        Partial partial = partial_in(query);
        UNROLL for (u32 w = 1; w < Own::WAVES_ACROSS; ++w) {
            partial.add(partial_in(w * QUERIES + query));
        }
        if (count > 1) {
            part_of(parts, count, a, block_z())[(query * a.dim + column) / OCTET] = partial;
        } else {
            partial.write(a, task.row + query, column);
        }
    }
}

// The queries of a full task fill two panels' worth of lines.
template <u32 DIM>
DEVICE void attend_many(const Attention& a) {
    attend_in_tiles<DIM, 2 * KeyLoader<DIM>::KEYS>(a, nullptr, 1);
}

KERNEL(TILE_THREADS) attend_tiles_64(Attention a) { attend_many<64>(a); }
KERNEL(TILE_THREADS) attend_tiles_128(Attention a) { attend_many<128>(a); }

KERNEL(TILE_THREADS) attend_groups_64(Attention a, Partial* parts, u32 count) {
    attend_in_tiles<64, GROUP_ROWS>(a, parts, count);
}

KERNEL(TILE_THREADS) attend_groups_128(Attention a, Partial* parts, u32 count) {
    attend_in_tiles<128, GROUP_ROWS>(a, parts, count);
}

// Work: a block for each task (x) and head (y), whose threads share out its octets.
KERNEL(TILE_THREADS) merge_parts(Attention a, Partial* parts, u32 count) {
    const Task task = a.tasks[block_x()];
    const u32 in_row = a.dim / OCTET;
    await_previous_kernel();
    ROLLED for (u32 i = thread_index(); i < task.rows * in_row; i += TILE_THREADS) {
        Partial held[MAX_PARTS];
        UNROLL for (u32 part = 0; part < MAX_PARTS; ++part) {
            held[part] = part < count ? part_of(parts, count, a, part)[i] : Partial::of_no_keys();
        }
        UNROLL for (u32 part = 1; part < MAX_PARTS; ++part) held[0].add(held[part]);
        held[0].write(a, task.row + i / in_row, i % in_row * OCTET);
    }
}
