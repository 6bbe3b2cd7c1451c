// Attention for a query that shares its keys with no other, as in a decoder's self-attention,
// and for any query whose heads are too wide for tiles.
//
// Layout: see Attention. Heads are whole, aligned octets, and at most DIM wide.
// Work: a task is one query. Each of its heads has `threads` threads, which are a whole block or an
// aligned part of a wave. They form teams with a lane for each octet of the head. Those share out
// the keys, and each has LONE_KEYS keys and values on their way at once. If heads are few and keys
// many, several blocks (z) share those out first, and leave parts for `merge_parts`.

constexpr u32 LONE_MAX_THREADS = 512;
constexpr u32 LONE_KEYS = FEW_REGISTERS_IN_LARGE_BLOCKS && !LATIMER_HALVES ? 2 : 4;

struct LoneLaunch {
    Partial* parts;
    u32 count, tasks, threads, heads_in_block;
};

template <u32 DIM>
DEVICE void attend_alone(const Attention& a, LoneLaunch launch) {
    constexpr u32 TEAM = DIM / OCTET;
    SHARED Partial of_wave[LONE_MAX_THREADS / WAVE][TEAM];
    const u32 threads = launch.threads, teams = threads / TEAM;
    // Spare threads repeat the last task, and write nothing.
    const u32 place = block_x() * launch.heads_in_block + thread_index() / threads;
    const u32 head = place % a.heads, index = place / a.heads;
    const Task task = a.tasks[smaller(index, launch.tasks - 1)];
    const KeyRows rows = a.key_rows(task, head);
    const Span all = a.visible(task, 0), span = all.own_part(launch.count, LONE_KEYS);
    // The lanes of a wave must go round together.
    const u32 end = span.start + across_lanes<Max>(span.end - span.start);
    const u32 team = thread_index() % threads / TEAM, column = thread_index() % TEAM * OCTET;
    // Octets past a head's end repeat its last one, and meet zeros in the query.
    const u32 source = smaller(column, a.dim - OCTET);
    const float scale = column < a.dim ? a.scale * LOG2_E : 0.0f;

    // Keys past the end repeat the last one at no weight.
    u32 slots[LONE_KEYS];
    const auto look_up = [&](u32 first) {
        UNROLL for (u32 j = 0; j < LONE_KEYS; ++j) {
            slots[j] = smaller(first + j * teams + team, all.end - 1);
        }
        rows.to_slots(slots);
    };
    look_up(span.start);
    const Span early = {span.start, smaller(span.end, span.start + LONE_KEYS * threads)};
    rows.prefetch_entries(early, a.dim, thread_index() % threads, threads);
    await_previous_kernel();
    const auto query = read_pack<OCTET>(a.q.at<Real>(task.row, head * a.dim + source));

    Partial partial = Partial::of_no_keys();
    ROLLED for (u32 first = span.start; first < end; first += LONE_KEYS * teams) {
        Pack<Real, OCTET> keys[LONE_KEYS], values[LONE_KEYS];
        UNROLL for (u32 j = 0; j < LONE_KEYS; ++j) {
            keys[j] = read_pack<OCTET>(rows.keys + u64(slots[j]) * rows.key_stride + source);
            values[j] = read_pack<OCTET>(rows.values + u64(slots[j]) * rows.value_stride + source);
        }
        look_up(first + LONE_KEYS * teams);

        float scores[LONE_KEYS];
        Partial round = Partial::of_no_keys();
        UNROLL for (u32 j = 0; j < LONE_KEYS; ++j) {
            float dot = 0.0f;
            UNROLL for (u32 i = 0; i < OCTET; ++i) dot += widen(query.at[i]) * widen(keys[j].at[i]);
            scores[j] = across_lanes<Sum, TEAM>(dot * scale);
            if (first + j * teams + team >= span.end) scores[j] = -infinity();
            round.peak = larger_number(round.peak, scores[j]);
        }
        UNROLL for (u32 j = 0; j < LONE_KEYS; ++j) {
            const float weight = power_of_two(scores[j] - round.peak);
            round.total += weight;
            UNROLL for (u32 i = 0; i < OCTET; ++i) {
                round.sums.at[i] += weight * widen(values[j].at[i]);
            }
        }
        partial.add(round);
    }

    UNROLL for (u32 mask = TEAM; mask < WAVE; mask *= 2) {
        if (mask < threads) partial.add(partial.of_partner(mask));
    }
    if (threads > WAVE) {
        if (lane_index() < TEAM) of_wave[wave_index()][lane_index()] = partial;
        barrier();
    }
    if (team > 0 || column >= a.dim || index >= launch.tasks) return;
    for (u32 wave = 1; wave < threads / WAVE; ++wave) partial.add(of_wave[wave][lane_index()]);
    if (launch.count == 1) return partial.write(a, task.row, column, head);
    part_of(launch.parts, launch.count, a, index, head, block_z())[column / OCTET] = partial;
}

#if IN_UNIT(STEP_64)
KERNEL(LONE_MAX_THREADS) attend_alone_64(Attention a, LoneLaunch s) { attend_alone<64>(a, s); }
#endif
#if IN_UNIT(STEP_128)
KERNEL(LONE_MAX_THREADS) attend_alone_128(Attention a, LoneLaunch s) { attend_alone<128>(a, s); }
#endif
#if IN_UNIT(WIDE_HEADS)
KERNEL(LONE_MAX_THREADS) attend_alone_256(Attention a, LoneLaunch s) { attend_alone<256>(a, s); }
#endif
