// A depthwise convolution over time and frequency, and its epilogue.
//
// Layout: x is [rows][bin][channel], with the filter's channels or a single one; the filter is
// [tap in time][tap in frequency][channel], in floats; y is [rows][output bin][channel].
// Work: y is seen as a matrix `channels` wide, with a thread for each cell.

struct Depthwise {
    View x, filter, y;
    Epilogue epilogue;
    const ConvRows* windows;
    // `inputs` is the channels of x. The stride and the padding are those in frequency.
    u32 inputs, bins, output_bins, time_taps, frequency_taps, stride, padding;
};

#if IN_UNIT(DEPTHWISE)
KERNEL(CELL_THREADS) depthwise(Depthwise p, Extent extent) {
    const Cell cell = extent.own_cell();
    await_previous_kernel();
    if (cell.row >= extent.rows) return;
    const u32 row = cell.row / p.output_bins, bin = cell.row % p.output_bins;
    const ConvRows window = p.windows[row];
    Octet sums = {};
    ROLLED for (u32 down = 0; down < p.time_taps; ++down) {
        const u32 source = window.first + down;
        if (source >= window.len) continue;
        ROLLED for (u32 across = 0; across < p.frequency_taps; ++across) {
            // In the padding before the first bin, this wraps around.
            const u32 from = bin * p.stride + across - p.padding;
            if (from >= p.bins) continue;
            const Octet weights =
                read_octet(p.filter.at<float>(down * p.frequency_taps + across, cell.column));
            Octet x;
            if (p.inputs == 1) {
                const float shared = p.x.get(window.start + source, from);
                UNROLL for (u32 i = 0; i < OCTET; ++i) x.at[i] = shared;
            } else {
                x = p.x.get({window.start + source, from * p.inputs + cell.column, cell.count});
            }
            UNROLL for (u32 i = 0; i < OCTET; ++i) sums.at[i] += x.at[i] * weights.at[i];
        }
    }
    const Cell place = {row, bin * extent.width + cell.column, cell.count};
    p.y.set(place, p.epilogue.apply(sums, place));
}
#endif
