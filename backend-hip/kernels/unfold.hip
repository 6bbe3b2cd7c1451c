// Copies the rows under a convolution's window side by side, so that it becomes a matmul (im2col).
//
// Layout: x is [rows][group][channel]; patches is [output row][group][tap][channel].
// Work: patches is seen as a matrix `channels` wide, with a thread for each cell.

// Where one output row's window lies.
struct ConvRows {
    // The rows of x that belong to the sequence.
    u32 start, len;
    // The first tap's row within the sequence. In the padding before it, this wraps around.
    u32 first;
};

#if IN_UNIT(ROWS)
KERNEL(CELL_THREADS)
unfold(View x, View patches, const ConvRows* windows, u32 groups, u32 taps, Extent extent) {
    const Cell cell = extent.own_cell();
    await_previous_kernel();
    if (cell.row >= extent.rows) return;
    const u32 group = cell.row / taps % groups;
    const ConvRows window = windows[cell.row / taps / groups];
    const u32 source = window.first + cell.row % taps;
    const Cell from = {window.start + source, group * extent.width + cell.column, cell.count};
    patches.set(cell, source < window.len ? x.get(from) : Octet{});
}
#endif
