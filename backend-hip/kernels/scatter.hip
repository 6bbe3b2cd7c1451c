// Writes rows to state that outlives the run: keys and values to a cache, or an encoder's result.
//
// Layout: the sources are [rows][width]. In a cache, each key is followed by its value.
// Work: a thread for each cell, or for each number if keys are rotated.

// Where one row goes.
struct Destination {
    Real* first_layer;
    u64 layer_stride;

    DEVICE Real* in_layer(u32 layer) const {
        return in_device_memory(first_layer) + layer * layer_stride;
    }
};

#if IN_UNIT(CACHES)
// Keys and values are `width` wide. The rest of the extent is queries, which are only rotated.
KERNEL(CELL_THREADS)
write_cache(View k, View v, View q, View rotated, const Destination* destinations, u32 layer,
            u32 width, Rope rope, Extent extent) {
    const Cell cell = rope.frequencies ? extent.own_number() : extent.own_cell();
    const bool busy = cell.row < extent.rows, is_query = cell.column >= width;
    const u32 column = is_query ? cell.column - width : cell.column;
    const Turn turn = busy && rope.frequencies ? rope.turn(cell.row, column) : Turn{};
    const View entry = {busy ? destinations[cell.row].in_layer(layer) : nullptr, width, false};
    await_previous_kernel();
    if (!busy) return;
    if (is_query) return rotated.set(cell.row, column, turn.of(q, cell.row, column));
    const Octet value = v.get(cell);
    const Octet key = rope.frequencies ? Octet{{turn.of(k, cell.row, column)}} : k.get(cell);
    entry.set({0, column, cell.count}, key);
    entry.set({1, column, cell.count}, value);
}

KERNEL(CELL_THREADS) store(View x, const Destination* destinations, Extent extent) {
    const Cell cell = extent.own_cell();
    await_previous_kernel();
    if (cell.row >= extent.rows) return;
    write_up_to_octet(destinations[cell.row].in_layer(0) + cell.column, cell.count, x.get(cell));
}
#endif
