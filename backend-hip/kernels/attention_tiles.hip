// Attention on the fragment, one tile of scores at a time, with a running softmax.
//
// Layout: see Attention. Heads are whole, aligned octets, and at most DIM wide. The scale is
// positive. Shared memory holds the queries, and two tiles of keys and values: one in use and one on
// its way. Parts are [task][head][part][query][octet].
// Work: a task is up to QUERIES queries. If those are many, as in an encoder, the waves share them
// out. A group of few, such as the beams that attend to one memory, is a single fragment high, and
// the waves share out each tile's keys. Several blocks (z) may then share out the tiles, and leave
// parts for `merge_parts`.

constexpr u32 GROUP_ROWS = FRAGMENT;
constexpr u32 MAX_PARTS = 8;

// What a wave has found out about its queries from its keys.
template <u32 DIM, u32 QUERIES>
struct Share {
    using Carrier = KeyCarrier<DIM>;
    static constexpr u32 KEYS = Carrier::KEYS, WAVES = TILE_THREADS / WAVE;
    // Wide heads leave too few fragments for every wave. The others only carry.
    static constexpr u32 WAVES_DOWN = smaller(WAVES, QUERIES / FRAGMENT);
    static constexpr u32 WAVES_ACROSS =
        smaller(WAVES / WAVES_DOWN, KEYS / larger(FRAGMENT, STEP_REALS));
    // A wave takes its keys in rounds, which are shorter if the next tile waits in its registers.
    static constexpr u32 OWN_KEYS = KEYS / WAVES_ACROSS;
    static constexpr u32 ROUND_KEYS =
        sizeof(Parcel) < sizeof(Chunk) ? OWN_KEYS : smaller(OWN_KEYS, 32u);
    // A wave's fragments: of queries, of a round's keys, and of a head's columns.
    static constexpr u32 DOWN = QUERIES / FRAGMENT / WAVES_DOWN;
    static constexpr u32 ACROSS = ROUND_KEYS / FRAGMENT, COLUMNS = DIM / FRAGMENT;
    using Scores = Sums[DOWN][ACROSS];

    // As in a Blend, for each of a lane's rows. A total covers that lane's keys alone.
    Sums sums[DOWN][COLUMNS] = {};
    float totals[DOWN][OWN_ROWS] = {}, peaks[DOWN][OWN_ROWS];

    DEVICE Share() {
        UNROLL for (u32 q = 0; q < DOWN * OWN_ROWS; ++q) peaks[q / OWN_ROWS][q % OWN_ROWS] = LOWEST;
    }

    DEVICE static u32 first_query() { return wave_index() / WAVES_ACROSS * DOWN * FRAGMENT; }
    DEVICE static u32 first_key() { return wave_index() % WAVES_ACROSS * OWN_KEYS; }

    // `key` is the round's first in the panel.
    DEVICE static void score(Scores& scores, HeadPanel<DIM, QUERIES> queries, Chunk* panel, u32 key) {
        const typename Carrier::Panel keys(panel);
        UNROLL_STEPS for (u32 chunk = 0; chunk < DIM / CHUNK_REALS; chunk += STEP_CHUNKS) {
            Operand<Axis::Rows> left[DOWN];
            UNROLL for (u32 i = 0; i < DOWN; ++i) {
                left[i].read(queries.holding(first_query() + i * FRAGMENT, chunk), chunk % LINE_CHUNKS);
            }
            UNROLL for (u32 j = 0; j < ACROSS; ++j) {
                Operand<Axis::Columns> right;
                right.read(keys.holding(key + j * FRAGMENT, chunk), chunk % LINE_CHUNKS);
                UNROLL for (u32 i = 0; i < DOWN; ++i) multiply_add(scores[i][j], left[i], right);
            }
        }
    }

    // Hides the keys that a query does not see, in the round that starts at `first`.
    DEVICE static void mask(Scores& scores, const Attention& a, const Task& task, u32 first) {
        UNROLL for (u32 q = 0; q < DOWN * OWN_ROWS; ++q) {
            const u32 i = q / OWN_ROWS, r = q % OWN_ROWS;
            const Span visible = a.visible(task, first_query() + i * FRAGMENT + own_row(r));
            UNROLL for (u32 k = 0; k < ACROSS * OWN_COLUMNS; ++k) {
                const u32 j = k / OWN_COLUMNS, c = k % OWN_COLUMNS;
                const u32 key = first + j * FRAGMENT + own_column(c);
                if (!visible.holds(key)) scores[i][j].at[r * OWN_COLUMNS + c] = -infinity();
            }
        }
    }

    // Turns scores into weights, and scales down what was summed under a lower peak.
    DEVICE void soften(Scores& scores, float scale) {
        UNROLL for (u32 q = 0; q < DOWN * OWN_ROWS; ++q) {
            const u32 i = q / OWN_ROWS, r = q % OWN_ROWS, row = r * OWN_COLUMNS;
            float highest = scores[i][0].at[row];
            UNROLL for (u32 k = 1; k < ACROSS * OWN_COLUMNS; ++k) {
                highest = larger_number(highest, scores[i][k / OWN_COLUMNS].at[row + k % OWN_COLUMNS]);
            }
            const float peak = larger_number(peaks[i][r], scale * across_row<LargerNumber>(highest));
            const float factor = power_of_two(peaks[i][r] - peak);
            peaks[i][r] = peak;
            totals[i][r] *= factor;
            UNROLL for (u32 k = 0; k < COLUMNS * OWN_COLUMNS; ++k) {
                sums[i][k / OWN_COLUMNS].at[row + k % OWN_COLUMNS] *= factor;
            }
            UNROLL for (u32 k = 0; k < ACROSS * OWN_COLUMNS; ++k) {
                Sums& own = scores[i][k / OWN_COLUMNS];
                const float weight = power_of_two(fused_sum(own.at[row + k % OWN_COLUMNS], scale, -peak));
                own.at[row + k % OWN_COLUMNS] = weight;
                totals[i][r] += weight;
            }
        }
    }

    DEVICE void weigh(const Scores& weights, Chunk* panel, u32 key) {
        UNROLL for (u32 step = 0; step < ROUND_KEYS; step += STEP_REALS) {
            Operand<Axis::Rows> left[DOWN];
            UNROLL for (u32 i = 0; i < DOWN; ++i) left[i] = as_operand(weights[i], step / CHUNK_REALS);
            UNROLL for (u32 j = 0; j < COLUMNS; ++j) {
                Operand<Axis::Columns> right;
                Carrier::read(right, panel, key + step, j * FRAGMENT);
                UNROLL for (u32 i = 0; i < DOWN; ++i) multiply_add(sums[i][j], left[i], right);
            }
        }
    }

    // The waves that share a query each have their own row for it, QUERIES apart.
    DEVICE void set_down(Sheet<DIM> sheet, Pack<float, 2>* totals_and_peaks) const {
        UNROLL for (u32 i = 0; i < DOWN; ++i) {
            const u32 row = wave_index() % WAVES_ACROSS * QUERIES + first_query() + i * FRAGMENT;
            UNROLL for (u32 j = 0; j < COLUMNS; ++j) sheet.set(row, j * FRAGMENT, sums[i][j]);
            UNROLL for (u32 r = 0; r < OWN_ROWS; ++r) {
                const float total = across_row<Sum>(totals[i][r]);
                if (own_column(0) == 0) totals_and_peaks[row + own_row(r)] = {{total, peaks[i][r]}};
            }
        }
    }
};

// The first blend of a part of this block's task and head.
DEVICE Blend* part_of(Blend* parts, u32 count, const Attention& a, u32 part) {
    const u64 index = (u64(block_x()) * a.heads + block_y()) * count + part;
    return parts + index * GROUP_ROWS * (a.dim / OCTET);
}

template <u32 DIM, u32 QUERIES>
DEVICE void attend_in_tiles(const Attention& a, Blend* parts, u32 count) {
    using Own = Share<DIM, QUERIES>;
    constexpr u32 KEYS = Own::KEYS;
    SHARED Chunk query_chunks[QUERIES * DIM / CHUNK_REALS], tiles[2][2 * KEY_CHUNKS];
    static_assert(Own::WAVES_ACROSS * QUERIES * DIM * sizeof(float) <= sizeof(tiles));
    const Task task = a.tasks[block_x()];
    const KeyRows rows = a.key_rows(task);
    const Span seen_by_all = {a.visible(task, task.rows - 1).start, a.visible(task, 0).end};
    Span span = a.visible_to_any(task);
    if (count > 1) {
        const u32 length = ((span.end - span.start - 1) / (count * KEYS) + 1) * KEYS;
        span.start += block_z() * length;
        span.end = smaller(span.end, span.start + length);
    }

    await_turn();
    typename Own::Carrier carrier;
    if (span.start < span.end) carrier.send(rows, span, a.dim, tiles[0]);
    const HeadPanel<DIM, QUERIES> queries(query_chunks);
    queries.fill_with_queries(a, task);

    Own share;
    const bool busy = Own::first_query() < task.rows;
    ROLLED for (u32 first = span.start, turn = 0; first < span.end; first += KEYS, turn ^= 1) {
        carrier.deliver(tiles[turn]);
        barrier();
        if (first + KEYS < span.end) carrier.send(rows, {first + KEYS, span.end}, a.dim, tiles[turn ^ 1]);
        if (!busy) continue;
        const bool at_edge = first < seen_by_all.start || first + KEYS > seen_by_all.end;
        ROLLED for (u32 done = 0; done < Own::OWN_KEYS; done += Own::ROUND_KEYS) {
            const u32 key = Own::first_key() + done;
            typename Own::Scores scores = {};
            Own::score(scores, queries, tiles[turn], key);
            if (at_edge) Own::mask(scores, a, task, first + key);
            share.soften(scores, a.scale * LOG2_E);
            share.weigh(scores, tiles[turn] + KEY_CHUNKS, key);
        }
    }

    barrier();
    const Sheet<DIM> sheet(tiles);
    Pack<float, 2>* totals_and_peaks = reinterpret_cast<Pack<float, 2>*>(query_chunks);
    if (busy) share.set_down(sheet, totals_and_peaks);
    barrier();
    ROLLED for (u32 i = thread_index(); i < task.rows * (DIM / OCTET); i += TILE_THREADS) {
        const u32 query = i / (DIM / OCTET), column = i % (DIM / OCTET) * OCTET;
        if (column >= a.dim) continue;
        const auto blend_in = [&](u32 row) {
            return Blend{sheet.get(row, column), totals_and_peaks[row].at[0], totals_and_peaks[row].at[1]};
        };
        Blend blend = blend_in(query);
        UNROLL for (u32 w = 1; w < Own::WAVES_ACROSS; ++w) blend.add(blend_in(w * QUERIES + query));
        if (count > 1) {
            part_of(parts, count, a, block_z())[(query * a.dim + column) / OCTET] = blend;
        } else {
            blend.write(a, task.row + query, column);
        }
    }
}

// The queries of a full task fill two panels' worth of lines.
template <u32 DIM>
DEVICE void attend_many(const Attention& a) {
    attend_in_tiles<DIM, 2 * KeyCarrier<DIM>::KEYS>(a, nullptr, 1);
}

KERNEL(TILE_THREADS) attend_tiles_64(Attention a) { attend_many<64>(a); }
KERNEL(TILE_THREADS) attend_tiles_128(Attention a) { attend_many<128>(a); }

KERNEL(TILE_THREADS) attend_groups_64(Attention a, Blend* parts, u32 count) {
    attend_in_tiles<64, GROUP_ROWS>(a, parts, count);
}

KERNEL(TILE_THREADS) attend_groups_128(Attention a, Blend* parts, u32 count) {
    attend_in_tiles<128, GROUP_ROWS>(a, parts, count);
}

// Work: a block for each task (x) and head (y), whose threads share out its octets.
KERNEL(TILE_THREADS) merge_parts(Attention a, Blend* parts, u32 count) {
    const Task task = a.tasks[block_x()];
    const u32 in_row = a.dim / OCTET;
    await_turn();
    ROLLED for (u32 i = thread_index(); i < task.rows * in_row; i += TILE_THREADS) {
        Blend held[MAX_PARTS];
        UNROLL for (u32 part = 0; part < MAX_PARTS; ++part) {
            held[part] = part < count ? part_of(parts, count, a, part)[i] : Blend::of_no_keys();
        }
        UNROLL for (u32 part = 1; part < MAX_PARTS; ++part) held[0].add(held[part]);
        held[0].write(a, task.row + i / in_row, i % in_row * OCTET);
    }
}
