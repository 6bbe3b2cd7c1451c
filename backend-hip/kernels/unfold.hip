// Copies the rows under a convolution's window side by side, so that it becomes a matmul (im2col).
//
// Layout: x is [rows][bin][channel]; patches is [output row][output bin][tap in time][tap in
// frequency][channel]. A convolution along time alone has a bin for each of its groups.
// Work: patches is seen as a matrix `channels` wide, with a thread for each cell.

// Where one output row's window lies.
struct ConvRows {
    // The rows of x that belong to the sequence.
    u32 start, len;
    // The first tap's row within the sequence. In the padding before it, this wraps around.
    u32 first;
};

struct Unfold {
    View x, patches;
    const ConvRows* windows;
    // The stride and the padding are those in frequency.
    u32 bins, output_bins, taps, frequency_taps, stride, padding;
};

#if IN_UNIT(ROWS)
KERNEL(CELL_THREADS) unfold(Unfold p, Extent extent) {
    const Cell cell = extent.own_cell();
    await_previous_kernel();
    if (cell.row >= extent.rows) return;
    const u32 patch = cell.row / p.taps, tap = cell.row % p.taps;
    const ConvRows window = p.windows[patch / p.output_bins];
    const u32 source = window.first + tap / p.frequency_taps;
    // In the padding before the first bin, this wraps around.
    const u32 bin = patch % p.output_bins * p.stride + tap % p.frequency_taps - p.padding;
    const Cell from = {window.start + source, bin * extent.width + cell.column, cell.count};
    p.patches.set(cell, source < window.len && bin < p.bins ? p.x.get(from) : Octet{});
}
#endif
