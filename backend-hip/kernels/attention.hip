// What the attention kernels share: their tasks, and how they find a key.
//
// Lengths, slots and the addresses of caches all come from device memory, so one captured launch
// serves a sequence however it grows.

// Adjacent query rows that attend to the same keys.
struct Task {
    // The key in slot zero of the first layer. Null if the keys are rows of k and v.
    const Real* cache;
    u64 layer_stride;
    u32 slot_stride;
    // Where the slot of each key is in `lists`, or NONE if key i is in slot i.
    u32 slots;
    u32 keys;
    u32 row, rows;
    // The first query's index among the keys.
    u32 index;
    // The keys of all earlier query rows together, which places this one's exposed weights.
    u32 keys_before;
};

struct Span {
    u32 start, end;

    DEVICE bool holds(u32 index) const { return index >= start && index < end; }

    // The block's (z) among `count` parts, whose lengths are multiples of `grain`. It may be empty.
    DEVICE Span own_part(u32 count, u32 grain) const {
        if (count == 1) return *this;
        const u32 length = divided_up(end - start, count * grain) * grain;
        const u32 first = smaller(start + block_z() * length, end);
        return {first, smaller(first + length, end)};
    }
};

// The keys and values of one task and head.
struct KeyRows {
    const Real *keys, *values;
    u32 key_stride, value_stride;
    const u32* slots;

    DEVICE u64 slot(u32 index) const { return slots ? slots[index] : index; }

    // The same for several, whose look-ups do not wait for each other.
    template <u32 COUNT>
    DEVICE void to_slots(u32 (&indices)[COUNT]) const {
        if (!slots) return;
        UNROLL for (u32 i = 0; i < COUNT; ++i) indices[i] = slots[indices[i]];
    }

    DEVICE const Real* key(u32 index) const { return keys + slot(index) * key_stride; }
    DEVICE const Real* value(u32 index) const { return values + slot(index) * value_stride; }

    // This is the `own`-th of some `threads` that share out the `span`.
    DEVICE void prefetch_entries(Span span, u32 dim, u32 own, u32 threads) const {
        ROLLED for (u32 index = span.start + own; index < span.end; index += threads) {
            ROLLED for (u32 column = 0; column < dim; column += LINE_REALS) {
                prefetch_line(key(index) + column);
                prefetch_line(value(index) + column);
            }
        }
    }
};

// Unless a kernel says otherwise, it has a block for each task (x) and head (y).
struct Attention {
    // q and y are [rows][head][dim]; k and v are [rows][key head][dim]. All hold Reals.
    View q, k, v, y;
    const Task* tasks;
    const u32* lists;
    u32 layer, heads, key_heads, dim;
    // How many keys a query sees on each side. Like indices, these are below 2^31.
    u32 before, after;
    float scale;
    // The Reals that a head of a key takes in the cache: `dim`, or QUANTISED_REALS.
    u32 entry_dim;

    DEVICE u32 head_column() const { return block_y() * dim; }

    DEVICE KeyRows key_rows(const Task& task, u32 head = block_y()) const {
        const u32 column = head / (heads / key_heads) * entry_dim;
        if (!task.cache) {
            const u32 row = task.row - task.index;
            return {k.at<Real>(row, column), v.at<Real>(row, column), k.stride, v.stride, nullptr};
        }
        const Real* keys = in_device_memory(task.cache) + layer * task.layer_stride + column;
        const u32* slots = task.slots == NONE ? nullptr : lists + task.slots;
        return {keys, keys + key_heads * entry_dim, task.slot_stride, task.slot_stride, slots};
    }

    // One number of a key or a value.
    DEVICE float number_of(const Real* head, u32 column) const {
        return entry_dim == dim ? widen(head[column]) : quantised_number(head, column);
    }

    // The keys that the task's query number `query` sees.
    DEVICE Span visible(const Task& task, u32 query) const {
        const u32 index = task.index + query;
        return {index - smaller(index, before), smaller(index + 1 + after, task.keys)};
    }

    DEVICE Span visible_to_any(const Task& task) const {
        return {visible(task, 0).start, visible(task, task.rows - 1).end};
    }
};

// An octet of one query's result over some of its keys, with the state of its online softmax.
// Scores are exponents of two.
struct Partial {
    // Both are still to be multiplied by two to the `peak`.
    Octet sums;
    float total, peak;

    DEVICE static Partial of_no_keys() { return {{}, 0.0f, LOWEST}; }

    DEVICE void add(const Partial& other) {
        const float raised = larger_number(peak, other.peak);
        const float own = power_of_two(peak - raised), theirs = power_of_two(other.peak - raised);
        UNROLL for (u32 i = 0; i < OCTET; ++i) {
            sums.at[i] = own * sums.at[i] + theirs * other.sums.at[i];
        }
        total = own * total + theirs * other.total;
        peak = raised;
    }

    DEVICE Partial of_partner(u32 mask) const {
        Partial other = {{}, shuffle_xor(total, mask), shuffle_xor(peak, mask)};
        UNROLL for (u32 i = 0; i < OCTET; ++i) other.sums.at[i] = shuffle_xor(sums.at[i], mask);
        return other;
    }

    DEVICE void write(const Attention& a, u32 row, u32 column, u32 head = block_y()) const {
        const float factor = reciprocal(total);
        Octet means;
        UNROLL for (u32 i = 0; i < OCTET; ++i) means.at[i] = sums.at[i] * factor;
        write_pack(a.y.at<Real>(row, head * a.dim + column), narrow<Real>(means));
    }
};

// The most queries in a task that leaves parts, and the most parts.
constexpr u32 GROUP_ROWS = FRAGMENT;
constexpr u32 MAX_PARTS = 8;

// Its first Partial. Parts are [task][head][part][query][octet].
DEVICE Partial* part_of(Partial* parts, u32 count, const Attention& a, u32 task, u32 head,
                        u32 part) {
    const u64 index = (u64(task) * a.heads + head) * count + part;
    return parts + index * GROUP_ROWS * (a.dim / OCTET);
}
