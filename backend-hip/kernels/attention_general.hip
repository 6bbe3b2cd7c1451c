// Attention with any head size up to GENERAL_DIM, any alignment, position terms, capped scores,
// exposure, and a second cache under the same softmax.
//
// Layout: see Attention. Exposed weights are [row][exposed head][key].
// Work: a task is one query, and a block (z) takes up to GENERAL_THREADS columns of its result. Keys
// come that many at a time, with a thread for each score; then teams with a thread for each column
// share out the values.

constexpr u32 GENERAL_THREADS = 256;
constexpr u32 GENERAL_DIM = 512;

// An online softmax, whose scores arrive a block at a time.
struct RunningSoftmax {
    float peak = LOWEST;
    float total = 0.0f;

    // Makes room for scores up to `highest`. Returns the factor for what has been summed so far.
    DEVICE float admit(float highest) {
        const float raised = larger(peak, highest);
        const float factor = exponential(peak - raised);
        peak = raised;
        total *= factor;
        return factor;
    }

    // Still to be divided by the final total.
    DEVICE float weight(float score) const { return exponential(score - peak); }
};

// At most one of slopes, biases, keys and a cap is present, but Transformer-XL has keys and biases.
struct PositionTerm {
    const float* slopes;
    // [head][entry].
    View biases;
    // [entry][dim], or with biases [entry][head][dim].
    View keys, values;
    u32 zero, entries;
    // Zero for none.
    float cap;

    DEVICE u32 entry(u32 query, u32 key) const {
        return smaller(larger(key + zero, query) - query, entries - 1);
    }
};

// `exposure` is null, or holds where this op's weights start in `results`, how many heads are
// exposed, and each head's rank among those or NONE. `merged` is null, or holds each query's task in
// the second cache, all of whose keys are visible.
DEVICE void attend_query(Attention a, PositionTerm term, const u32* exposure, float* results,
                         const Task* merged, u32 merged_layer) {
    SHARED float query[GENERAL_DIM];
    SHARED float weights[GENERAL_THREADS];
    const Task task = a.tasks[block_x()];
    KeyRows rows = a.key_rows(task);
    Span visible = a.visible(task, 0);
    const u32 head = block_y(), thread = thread_index();
    const u32 left = block_z() * GENERAL_THREADS, columns = smaller(a.dim - left, GENERAL_THREADS);
    const u32 teams = GENERAL_THREADS / columns, team = thread / columns;
    const u32 column = left + thread % columns;
    const float slope = term.slopes ? term.slopes[head] : 0.0f;
    const u32 first_relative = term.biases.data ? a.head_column() : 0;

    await_previous_kernel();
    ROLLED for (u32 i = thread; i < a.dim; i += GENERAL_THREADS) {
        query[i] = a.q.get(task.row, a.head_column() + i);
    }
    barrier();

    const auto score_of = [&](u32 key) {
        if (!visible.holds(key)) return -infinity();
        const Real* stored = rows.key(key);
        const u32 entry = term.entry(task.index, key);
        float dot = 0.0f;
        for (u32 i = 0; i < a.dim; ++i) {
            const float relative = term.keys.data ? term.keys.get(entry, first_relative + i) : 0.0f;
            dot += query[i] * (a.number_of(stored, i) + relative);
        }
        const u32 distance = larger(key, task.index) - smaller(key, task.index);
        const float bias = term.biases.data ? term.biases.get(head, entry) : 0.0f;
        const float score = a.scale * dot + bias - slope * float(distance);
        return term.cap > 0.0f ? capped(score, term.cap) : score;
    };

    RunningSoftmax softmax;
    float sum = 0.0f;
    for (u32 first = visible.start;; first += GENERAL_THREADS) {
        if (first >= visible.end) {
            if (!merged) break;
            const Task other = merged[block_x()];
            a.layer = merged_layer;
            rows = a.key_rows(other);
            visible = {0, other.keys};
            first = 0;
            merged = nullptr;
        }
        const float score = score_of(first + thread);
        sum *= softmax.admit(across_block<Max, GENERAL_THREADS>(score));
        weights[thread] = softmax.weight(score);
        softmax.total += across_block<Sum, GENERAL_THREADS>(weights[thread]);

        const u32 count = team < teams ? smaller(visible.end - first, GENERAL_THREADS) : 0;
        for (u32 i = team; i < count; i += teams) {
            const u32 entry = term.entry(task.index, first + i);
            const float relative = term.values.data ? term.values.get(entry, column) : 0.0f;
            sum += weights[i] * (a.number_of(rows.value(first + i), column) + relative);
        }
        barrier();
    }

    weights[thread] = sum;
    barrier();
    if (team == 0) {
        for (u32 other = 1; other < teams; ++other) sum += weights[other * columns + thread];
        a.y.set(task.row, a.head_column() + column, sum / softmax.total);
    }

    const u32 rank = exposure && left == 0 ? exposure[2 + head] : NONE;
    if (rank == NONE) return;
    float* exposed = results + exposure[0] + task.keys_before * exposure[1] + rank * task.keys;
    for (u32 key = thread; key < task.keys; key += GENERAL_THREADS) {
        exposed[key] = softmax.weight(score_of(key)) / softmax.total;
    }
}

#if IN_UNIT(GENERAL)
KERNEL(GENERAL_THREADS)
attend_general(Attention a, PositionTerm term, const u32* exposure, float* results) {
    attend_query(a, term, exposure, results, nullptr, 0);
}

// A kernel of its own, since one with every argument runs out of scalar registers on gfx9.
KERNEL(GENERAL_THREADS) attend_merged(Attention a, const Task* merged, u32 layer, float cap) {
    attend_query(a, {nullptr, {}, {}, {}, 0, 1, cap}, nullptr, nullptr, merged, layer);
}
#endif
