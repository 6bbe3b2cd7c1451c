// A matmul of any size and its epilogue, for when there is no BLAS.
//
// Layout: x is [rows][group][inputs] and weight is [group][outputs][inputs], both in Reals; y is
// [rows][group][outputs]. The weight's rows are aligned, and padded with zeros to whole octets.
// Work: a block for each square tile of y (x) and each group (y). Its waves form two halves, one
// above the other, and each wave keeps the sums of some fragments. Every size of tile adds in the
// same order, so a row's result does not depend on how many rows there are.

struct TiledGemm {
    View x, weight;
    Sink sink;
    u32 rows, inputs, outputs;
};

// Tiles are numbered down the columns of bands this high, so that the blocks which run together
// share both operands in the cache.
constexpr u32 BAND_TILES = 8;

template <u32 SIDE>
struct Tile {
    static constexpr u32 HALF = SIDE / 2;
    // The smallest tile has fewer fragments than some cards have waves. The others only load.
    static constexpr u32 WAVES_ACROSS =
        PANEL_THREADS / WAVE / 2 < SIDE / FRAGMENT ? PANEL_THREADS / WAVE / 2 : SIDE / FRAGMENT;
    // A wave's fragments.
    static constexpr u32 DOWN = HALF / FRAGMENT, ACROSS = SIDE / WAVES_ACROSS / FRAGMENT;
    // The columns of those whose operands are in registers at once.
    static constexpr u32 HELD = SHORT_OF_REGISTERS ? 1 : ACROSS;

    u32 row, output;
    Sums sums[DOWN][ACROSS] = {};

    DEVICE explicit Tile(const TiledGemm& p) {
        const u32 down = (p.rows + SIDE - 1) / SIDE, across = (p.outputs + SIDE - 1) / SIDE;
        const u32 top = block_x() / (BAND_TILES * across) * BAND_TILES;
        const u32 in_band = block_x() - top * across, height = smaller(BAND_TILES, down - top);
        row = (top + in_band % height) * SIDE;
        output = in_band / height * SIDE;
    }

    DEVICE static u32 own_half() { return wave_index() / WAVES_ACROSS; }
    DEVICE static u32 own_first_column() { return wave_index() % WAVES_ACROSS * ACROSS * FRAGMENT; }

    // Adds the products of the rows' chunks from START to END, and the outputs' that lie OFFSET
    // further along their lines.
    template <u32 START, u32 END, u32 OFFSET>
    DEVICE void add(Lines rows, Lines outputs) {
        if (2 * WAVES_ACROSS * WAVE < PANEL_THREADS && own_half() >= 2) return;
        UNROLL_STEPS for (u32 chunk = START; chunk < END; chunk += STEP_CHUNKS) {
            UNROLL for (u32 first = 0; first < ACROSS; first += HELD) {
                add_columns(rows, outputs, chunk, chunk + OFFSET, first);
                scheduling_barrier();
            }
        }
    }

    // One step of the HELD columns of fragments from `first` on.
    DEVICE void add_columns(Lines rows, Lines outputs, u32 row_chunk, u32 output_chunk, u32 first) {
        Operand<Axis::Columns> right[HELD];
        UNROLL for (u32 j = 0; j < HELD; ++j) {
            right[j].read(outputs.from(own_first_column() + (first + j) * FRAGMENT), output_chunk);
        }
        UNROLL for (u32 i = 0; i < DOWN; ++i) {
            Operand<Axis::Rows> left;
            left.read(rows.from(own_half() * HALF + i * FRAGMENT), row_chunk);
            UNROLL for (u32 j = 0; j < HELD; ++j) multiply_add(sums[i][first + j], left, right[j]);
        }
    }

    DEVICE void set_down(Sheet<SIDE> sheet) const {
        UNROLL for (u32 f = 0; f < DOWN * ACROSS; ++f) {
            const u32 i = f / ACROSS, j = f % ACROSS;
            sheet.set(i * FRAGMENT, own_first_column() + j * FRAGMENT, sums[i][j]);
        }
    }

    // The sheet holds one half at a time. A thread keeps to one column of cells, with one bias.
    DEVICE void finish(const TiledGemm& p, Sheet<SIDE> sheet) const {
        constexpr u32 IN_ROW = SIDE / OCTET;
        const u32 c = thread_index() % IN_ROW * OCTET;
        const bool busy = output + c < p.outputs;
        Cell cell = {0, block_y() * p.outputs + output + c, p.outputs - output - c};
        Sink sink = p.sink;
        Octet bias = {};
        if (busy && sink.epilogue.bias.data) bias = sink.epilogue.bias.get(cell);
        sink.epilogue.bias.data = nullptr;
        ROLLED for (u32 half = 0; half < 2; ++half) {
            if (own_half() == half) set_down(sheet);
            barrier();
            ROLLED for (u32 r = thread_index() / IN_ROW; r < HALF; r += PANEL_THREADS / IN_ROW) {
                cell.row = row + half * HALF + r;
                if (!busy || cell.row >= p.rows) break;
                Octet biased = sheet.get(r, c);
                biased += bias;
                sink.put(cell, biased);
            }
            barrier();
        }
    }
};

template <u32 SIDE>
DEVICE void gemm_tiled(const TiledGemm& p) {
    SHARED Chunk panels[2 * PANEL_CHUNKS];
    static_assert(sizeof(float) * Tile<SIDE>::HALF * SIDE <= sizeof(panels));
    const Lines rows(panels), outputs = rows.from(PANEL_LINES);

    Tile<SIDE> tile(p);
    Loader<SIDE> x = {p.x.at<Real>(tile.row, block_y() * p.inputs), p.x.stride,
                       p.rows - tile.row, p.inputs, {}};
    Loader<SIDE> weight = {p.weight.at<Real>(block_y() * p.outputs + tile.output, 0),
                            p.weight.stride, p.outputs - tile.output, p.inputs, {}};
    const bool quick = x.is_in_chunks();
    const auto fetch = [&](u32 start) {
        if (quick) x.fetch(start);
        weight.fetch(start);
    };

    constexpr u32 STRETCH = Loader<SIDE>::STRETCH;
    await_previous_kernel();
    fetch(0);
    for (u32 start = 0; start < p.inputs; start += STRETCH) {
        quick ? x.deliver(rows) : x.carry_slowly(start, rows);
        weight.deliver(outputs);
        barrier();
        fetch(start + STRETCH);
        ROLLED for (u32 line = 0; line < STRETCH / LINE_REALS; ++line) {
            if (start + line * LINE_REALS >= p.inputs) break;
            tile.template add<0, LINE_CHUNKS, 0>(rows.from(line * SIDE), outputs.from(line * SIDE));
        }
        barrier();
    }
    tile.finish(p, Sheet<SIDE>(panels));
}

KERNEL(PANEL_THREADS) gemm_tiles_32(TiledGemm p) { gemm_tiled<32>(p); }
KERNEL(PANEL_THREADS) gemm_tiles_64(TiledGemm p) { gemm_tiled<64>(p); }
