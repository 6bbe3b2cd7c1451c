// Attention on the fragment, one tile of scores at a time, with a running softmax.
//
// Layout: see Attention. Heads are whole, aligned octets, and at most DIM wide. The scale is
// positive. Shared memory holds a tile of keys and values, and the queries. The next tile is on
// its way to a second buffer, or without ASYNC_COPIES to registers.
// Work: a task is up to QUERIES queries. If those are many, as in an encoder, the waves share them
// out. A group of few, such as the beams that attend to one encoder output, is a single fragment
// high, and the waves share out each tile's keys. Several blocks (z) may then share out the tiles,
// and leave parts for `merge_parts`.

template <u32 DIM, u32 QUERIES, bool INT8 = false>
DEVICE void attend_in_tiles(const Attention& a, Partial* parts, u32 count) {
    using Own = Share<DIM, QUERIES>;
    constexpr u32 KEYS = Own::KEYS;
    constexpr u32 BUFFERS = ASYNC_COPIES && !INT8 ? 2 : 1;
    SHARED struct alignas(8 * LINE_CHUNKS * sizeof(Chunk)) {
        Chunk tiles[BUFFERS][2 * KEY_CHUNKS], queries[QUERIES * DIM / CHUNK_REALS];
    } memory;
    auto& tiles = memory.tiles;
    const Task task = a.tasks[block_x()];
    const KeyRows rows = a.key_rows(task);
    const Span seen_by_all = {a.visible(task, task.rows - 1).start, a.visible(task, 0).end};
    const Span span = a.visible_to_any(task).own_part(count, KEYS);
    // A short part would spend its time waiting for one tile after another. Long ones would
    // overflow the L2 cache.
    const bool is_short = count > 1 && span.end - span.start <= 3 * KEYS;
    if (is_short) rows.prefetch_entries(span, a.dim, thread_index(), TILE_THREADS);

    await_previous_kernel();
    KeyLoader<DIM, INT8> loader;
    if (span.start < span.end) loader.send(rows, span, a.dim, tiles[0]);
    const HeadPanel<DIM, QUERIES> queries(memory.queries);
    queries.fill_with_queries(a, task);

    Own share;
    const bool busy = Own::first_query() < task.rows;
    ROLLED for (u32 first = span.start, turn = 0; first < span.end; first += KEYS) {
        if (BUFFERS == 1) barrier();
        loader.deliver(tiles[turn]);
#if defined(LATIMER_WGMMA)
        constexpr bool TOGETHER = DIM == 64 && QUERIES > GROUP_ROWS;
        if (TOGETHER) show_to_warpgroups();
#endif
        barrier();
        Chunk* const tile = tiles[turn];
        turn = (turn + 1) % BUFFERS;
        if (first + KEYS < span.end) {
            loader.send(rows, {first + KEYS, span.end}, a.dim, tiles[turn]);
        }
        const bool at_edge = first < seen_by_all.start || first + KEYS > seen_by_all.end;
#if defined(LATIMER_WGMMA)
        if constexpr (TOGETHER) {
            share.attend_together(queries, tile, a.scale * LOG2_E, [&](auto& scores, u32 i) {
                if (at_edge) Own::mask(scores, a, task, first, i, i + 1);
            });
            continue;
        }
#endif
        if (!busy) continue;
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
            Partial* stored = part_of(parts, count, a, block_x(), block_y(), block_z());
            stored[(query * a.dim + column) / OCTET] = partial;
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

#if defined(LATIMER_WGMMA)
// One block's softmax runs beside the others' matrix instructions.
constexpr u32 LONG_64_BLOCKS = 3;
#else
constexpr u32 LONG_64_BLOCKS = 1;
#endif

#if IN_UNIT(LONG_64)
CROWDED_KERNEL(TILE_THREADS, LONG_64_BLOCKS) attend_tiles_64(Attention a) { attend_many<64>(a); }
#endif
#if IN_UNIT(LONG_128)
KERNEL(TILE_THREADS) attend_tiles_128(Attention a) { attend_many<128>(a); }
#endif

#if IN_UNIT(STEP_64)
KERNEL(TILE_THREADS) attend_groups_64(Attention a, Partial* parts, u32 count) {
    attend_in_tiles<64, GROUP_ROWS>(a, parts, count);
}
#endif

#if IN_UNIT(CROSS_INT8)
CROWDED_KERNEL(TILE_THREADS, 5) attend_groups_int8(Attention a, Partial* parts, u32 count) {
    attend_in_tiles<QUANTISED_DIM, GROUP_ROWS, LATIMER_HALVES>(a, parts, count);
}
#endif

#if IN_UNIT(STEP_128)
KERNEL(TILE_THREADS) attend_groups_128(Attention a, Partial* parts, u32 count) {
    attend_in_tiles<128, GROUP_ROWS>(a, parts, count);
}
#endif

#if IN_UNIT(CACHES)
// Work: a block for each task (x), head (y) and query (z). Adjacent threads take the parts of one
// octet.
KERNEL(MAX_PARTS * 256 / OCTET) merge_parts(Attention a, Partial* parts, u32 count) {
    const Task task = a.tasks[block_x()];
    const u32 part = thread_index() % MAX_PARTS, column = thread_index() / MAX_PARTS * OCTET;
    await_previous_kernel();
    if (block_z() >= task.rows) return;
    Partial partial = Partial::of_no_keys();
    if (part < count && column < a.dim) {
        const Partial* stored = part_of(parts, count, a, block_x(), block_y(), part);
        partial = stored[(block_z() * a.dim + column) / OCTET];
    }
    UNROLL for (u32 mask = 1; mask < MAX_PARTS; mask *= 2) partial.add(partial.of_partner(mask));
    if (part == 0 && column < a.dim) partial.write(a, task.row + block_z(), column);
}
#endif
