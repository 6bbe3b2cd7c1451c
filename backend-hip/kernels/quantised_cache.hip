// A cross-attention cache in 8 bits, for halves and heads of QUANTISED_DIM.
//
// Layout: a head of a key or a value is its bytes, as in `quantised.hip`; then its scale, in both
// halves of a word; and then a word of padding.
// Work: `quantise_cache` has a thread for each cell of the keys and values side by side.

constexpr u32 QUANTISED_DIM = 64;
constexpr u32 SCALE_WORD = QUANTISED_DIM / 4;
constexpr u32 QUANTISED_REALS = (SCALE_WORD + 2) * sizeof(u32) / sizeof(Half);

// A chunk of a key or a value, as it waits in registers.
template <bool INT8>
struct HeldEntry {
    Chunk reals;

    DEVICE void load(const Real* head, u32 column) {
        reals = *reinterpret_cast<const Chunk*>(head + column);
    }

    DEVICE Chunk widened() const { return reals; }
};

template <>
struct HeldEntry<true> {
    Pack<u32, 2> bytes;
    u32 scale;

    DEVICE void load(const Real* head, u32 column) {
        const u32* words = reinterpret_cast<const u32*>(head);
        bytes = read_pack<2>(words + column / 4);
        scale = words[SCALE_WORD];
    }

    DEVICE Chunk widened() const {
        const Chunk whole = widen_bytes(bytes.at[0], bytes.at[1]);
        const auto pair = [&](u32 index) { return product_of_pairs(whole[index], scale); };
        return Chunk{pair(0), pair(1), pair(2), pair(3)};
    }
};

// The same on its way to shared memory, as an AsyncCopy.
template <bool INT8>
struct EntryCopy : AsyncCopy {
    DEVICE void start(const Real* head, u32 column, Chunk& to) {
        AsyncCopy::start(head + column, to);
    }
};

template <>
struct EntryCopy<true> : HeldEntry<true> {
    DEVICE void start(const Real* head, u32 column, Chunk&) { load(head, column); }
    DEVICE void finish(Chunk& to) const { to = widened(); }
};

// Where a word has its `index`-th value.
DEVICE u32 shift_of_byte(u32 index) { return index % 2 * 16 + index / 2 % 2 * 8; }

DEVICE float quantised_number(const Real* head, u32 column) {
    const u32* words = reinterpret_cast<const u32*>(head);
    const u32 byte = words[column / 4] >> shift_of_byte(column) & 0xFF;
    return (float(byte) - 128.0f) * low_half(words[SCALE_WORD]);
}

#if IN_UNIT(CROSS_INT8)
KERNEL(CELL_THREADS)
quantise_cache(View k, View v, const Destination* destinations, u32 layer, Extent extent) {
    const Cell cell = extent.own_cell();
    const u32 width = extent.width / 2, row = smaller(cell.row, extent.rows - 1);
    await_previous_kernel();
    const Octet x = cell.column < width ? k.get({row, cell.column, OCTET})
                                        : v.get({row, cell.column - width, OCTET});
    float most = 0.0f, poison = 0.0f;
    UNROLL for (u32 i = 0; i < OCTET; ++i) {
        most = larger_number(most, magnitude(x.at[i]));
        poison += 0.0f * x.at[i];
    }
    // A number that is not finite makes the scale a NaN.
    constexpr u32 TEAM = QUANTISED_DIM / OCTET;
    const float step = across_lanes<Max, TEAM>(most) / 127.0f + across_lanes<Sum, TEAM>(poison);
    const u32 scale = to_pair(step, step);
    const float factor = low_half(scale) > 0.0f ? 1.0f / low_half(scale) : 0.0f;
    Pack<u32, 2> bytes = {};
    UNROLL for (u32 i = 0; i < OCTET; ++i) {
        const float raised = smaller(larger_number(x.at[i] * factor + 128.5f, 1.0f), 255.0f);
        bytes.at[i / 4] |= u32(raised) << shift_of_byte(i);
    }
    if (cell.row >= extent.rows) return;
    Real* head = destinations[row].in_layer(layer) + cell.column / QUANTISED_DIM * QUANTISED_REALS;
    u32* words = reinterpret_cast<u32*>(head);
    write_pack(words + cell.column % QUANTISED_DIM / 4, bytes);
    if (cell.column % QUANTISED_DIM == 0) write_pack(words + SCALE_WORD, Pack<u32, 2>{{scale, 0}});
}
#endif
