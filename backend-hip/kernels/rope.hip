// Rotary positions.
//
// Layout: x and y are [rows][head][head_dim]. Work: a thread for each number, which fetches its
// partner by itself.

struct Rope {
    // Null for no rotation.
    const float* frequencies;
    const u32* positions;
    u32 pairs, head_dim, interleaved;
    float amplitude;

    DEVICE float rotated(View x, u32 row, u32 column) const {
        const u32 in_head = column % head_dim;
        if (in_head >= 2 * pairs) return x.get(row, column);
        const u32 pair = interleaved ? in_head / 2 : in_head % pairs;
        const u32 gap = interleaved ? 1 : pairs;
        const bool second = interleaved ? in_head % 2 : in_head >= pairs;
        const float partner = second ? x.get(row, column - gap) : -x.get(row, column + gap);

        // Some devices' sine is only accurate within a turn of zero.
        constexpr double TURN = 6.283185307179586;
        const double whole = float(positions[row]) * frequencies[pair];
        const float angle = float(whole - TURN * nearest_whole(whole * (1.0 / TURN)));
        return amplitude * (x.get(row, column) * cosine(angle) + partner * sine(angle));
    }
};

KERNEL(CELL_THREADS) rotate(View x, View y, Rope rope, Extent extent) {
    const Cell cell = extent.own_number();
    await_previous_kernel();
    if (cell.row >= extent.rows) return;
    y.set(cell.row, cell.column, rope.rotated(x, cell.row, cell.column));
}
