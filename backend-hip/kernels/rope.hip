// Rotary positions.
//
// Layout: x and y are [rows][head][head_dim]. Work: a thread for each number, which fetches its
// partner by itself.

// What one number is made of: itself, and the number in the column of its `partner`.
struct Turn {
    float own, other;
    u32 partner;

    DEVICE float of(View x, u32 row, u32 column) const {
        if (partner == column) return x.get(row, column);
        return own * x.get(row, column) + other * x.get(row, partner);
    }
};

struct Rope {
    // Null for no rotation.
    const float* frequencies;
    const u32* positions;
    u32 pairs, head_dim, interleaved;
    float amplitude;

    DEVICE Turn turn(u32 row, u32 column) const {
        const u32 in_head = column % head_dim;
        if (in_head >= 2 * pairs) return {1.0f, 0.0f, column};
        const u32 pair = interleaved ? in_head / 2 : in_head % pairs;
        const u32 gap = interleaved ? 1 : pairs;
        const bool second = interleaved ? in_head % 2 : in_head >= pairs;

        // Some devices' sine is only accurate within a turn of zero.
        constexpr double TURN = 6.283185307179586;
        const double whole = float(positions[row]) * frequencies[pair];
        const float angle = float(whole - TURN * nearest_whole(whole * (1.0 / TURN)));
        const float other = amplitude * sine(angle);
        return {amplitude * cosine(angle), second ? other : -other,
                second ? column - gap : column + gap};
    }
};

#if IN_UNIT(CACHES)
KERNEL(CELL_THREADS) rotate(View x, View y, Rope rope, Extent extent) {
    const Cell cell = extent.own_number();
    const bool busy = cell.row < extent.rows;
    const Turn turn = busy ? rope.turn(cell.row, cell.column) : Turn{};
    await_previous_kernel();
    if (busy) y.set(cell.row, cell.column, turn.of(x, cell.row, cell.column));
}
#endif
