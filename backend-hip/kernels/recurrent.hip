// Linear attention by the gated delta rule, and the convolution before it. Each reads its part of a
// sequence's recurrent state, from `offset` on, and writes that of another. States are floats.

struct Recurrence {
    // Null at position zero, where the state is all zeros.
    const float* before;
    float* after;
    u32 row, rows;

    DEVICE Octet read(u64 index, u32 count) const {
        return before ? read_up_to_octet(in_device_memory(before) + index, count) : Octet{};
    }

    DEVICE void write(u64 index, u32 count, const Octet& octet) const {
        write_up_to_octet(in_device_memory(after) + index, count, octet);
    }
};

constexpr u32 DELTA_THREADS = 256;
// The lanes that share a column of a matrix, and the octets of it that each holds.
constexpr u32 DELTA_LANES = 8, DELTA_OCTETS = 2;
constexpr u32 DELTA_COLUMNS = DELTA_THREADS / DELTA_LANES;
constexpr u32 DELTA_KEYS = 128;
static_assert(DELTA_KEYS == DELTA_LANES * DELTA_OCTETS * OCTET);

struct DeltaRule {
    // x is [rows][queries, keys, values], and gates is [rows][b, a][value head].
    View x, gates, y;
    const float *rates, *biases;
    const Recurrence* states;
    u32 offset, key_heads, key_dim, value_heads, value_dim;
    float epsilon;
};

// A lane's share of a query, a key, or a column of the matrix.
struct KeyShare {
    Octet octets[DELTA_OCTETS];

    DEVICE float dot(const KeyShare& other) const {
        float sum = 0.0f;
        UNROLL for (u32 o = 0; o < DELTA_OCTETS; ++o) {
            UNROLL for (u32 i = 0; i < OCTET; ++i) sum += octets[o].at[i] * other.octets[o].at[i];
        }
        return across_lanes<Sum, DELTA_LANES>(sum);
    }
};

// Far below zero, the sum with one would lose the exponential's digits.
DEVICE float softplus(float x) {
    const float small = exponential(-magnitude(x));
    const float series = small * (1.0f - small * (0.5f - small / 3.0f));
    return larger(x, 0.0f) + (small < 0.01f ? series : logarithm(1.0f + small));
}

#if IN_UNIT(RECURRENT)
// Layout: the filter is [tap][channel], in floats, and the state is the last taps - 1 rows of x.
// Work: a thread for each cell. Those in a sequence's last row also write its state.
KERNEL(CELL_THREADS)
causal_conv(View x, View filter, View y, const Recurrence* states, const u32* sequences, u32 offset,
            u32 taps, Extent extent) {
    const Cell cell = extent.own_cell();
    await_previous_kernel();
    if (cell.row >= extent.rows) return;
    const Recurrence state = states[sequences[cell.row]];
    const u32 own = cell.row - state.row, kept = taps - 1;
    const u64 first = u64(offset) + cell.column;
    Octet sums = {};
    ROLLED for (u32 tap = 0; tap < taps; ++tap) {
        const Octet input = own + tap < kept
                                ? state.read(first + u64(own + tap) * extent.width, cell.count)
                                : x.get({cell.row + tap - kept, cell.column, cell.count});
        const Octet weights = read_octet(filter.at<float>(tap, cell.column));
        UNROLL for (u32 i = 0; i < OCTET; ++i) sums.at[i] += input.at[i] * weights.at[i];
        if (own + 1 == state.rows && tap > 0) {
            state.write(first + u64(tap - 1) * extent.width, cell.count, input);
        }
    }
    y.set(cell, sums);
}

// Layout: the state is [value head][value column][key column].
// Work: a block for each sequence (x), value head (y) and DELTA_COLUMNS of its columns (z). The
// matrix stays in registers through all the sequence's rows.
KERNEL(DELTA_THREADS) delta_rule(DeltaRule p) {
    const Recurrence state = p.states[block_x()];
    const u32 head = block_y(), lane = thread_index() % DELTA_LANES;
    // Spare threads repeat the last column, since every lane takes part in the sums.
    const u32 wanted = block_z() * DELTA_COLUMNS + thread_index() / DELTA_LANES;
    const u32 column = head * p.value_dim + smaller(wanted, p.value_dim - 1);
    const u32 keys = p.key_heads * p.key_dim;
    const u32 first_key = head / (p.value_heads / p.key_heads) * p.key_dim;
    const u64 first = p.offset + u64(column) * p.key_dim;
    const auto start = [&](u32 o) { return smaller((o * DELTA_LANES + lane) * OCTET, p.key_dim); };
    const float rate = p.rates[head], bias = p.biases[head];

    await_previous_kernel();
    KeyShare memory;
    UNROLL for (u32 o = 0; o < DELTA_OCTETS; ++o) {
        memory.octets[o] = state.read(first + start(o), p.key_dim - start(o));
    }
    ROLLED for (u32 row = state.row; row < state.row + state.rows; ++row) {
        KeyShare query, key;
        UNROLL for (u32 o = 0; o < DELTA_OCTETS; ++o) {
            query.octets[o] = p.x.get({row, first_key + start(o), p.key_dim - start(o)});
            key.octets[o] = p.x.get({row, keys + first_key + start(o), p.key_dim - start(o)});
        }
        const float value = p.x.get(row, 2 * keys + column);
        const float strength = 1.0f / (1.0f + exponential(-p.gates.get(row, head)));
        const float step = softplus(p.gates.get(row, p.value_heads + head) + bias);
        const float decay = exponential(-rate * step);
        const float to_unit = 1.0f / square_root(key.dot(key) + p.epsilon);
        const float change = (value - decay * to_unit * key.dot(memory)) * strength * to_unit;
        UNROLL for (u32 o = 0; o < DELTA_OCTETS; ++o) {
            UNROLL for (u32 i = 0; i < OCTET; ++i) {
                memory.octets[o].at[i] = decay * memory.octets[o].at[i] + change * key.octets[o].at[i];
            }
        }
        const float length = square_root((query.dot(query) + p.epsilon) * float(p.key_dim));
        const float result = query.dot(memory) / length;
        if (lane == 0 && wanted < p.value_dim) p.y.set(row, column, result);
    }
    if (wanted >= p.value_dim) return;
    UNROLL for (u32 o = 0; o < DELTA_OCTETS; ++o) {
        state.write(first + start(o), p.key_dim - start(o), memory.octets[o]);
    }
}
#endif
