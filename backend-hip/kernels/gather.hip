// Picks rows by index: embeddings, selected rows and each sequence's first row.
//
// Layout: table is [entries][width]; y is [rows][width]. Work: a thread for each cell of y.

#if IN_UNIT(ROWS)
KERNEL(CELL_THREADS) gather(View table, View y, const u32* entries, float scale, Extent extent) {
    const Cell cell = extent.own_cell();
    await_previous_kernel();
    if (cell.row >= extent.rows) return;
    Octet octet = table.get({entries[cell.row], cell.column, cell.count});
    UNROLL for (u32 i = 0; i < OCTET; ++i) octet.at[i] *= scale;
    y.set(cell, octet);
}
#endif
