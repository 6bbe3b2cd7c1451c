// A matmul of any size and its epilogue, for when there is no BLAS.
//
// Layout: x is [rows][group][inputs] and weight is [group][outputs][inputs], both in Reals; y is
// [rows][group][outputs]. The weight's rows are aligned, and padded with zeros to whole octets.
// Work: a block for each tile of y (x) and each group (y). Its waves form a grid, and each keeps
// the sums of some fragments. Every size of tile adds in the same order, so a row's result does not
// depend on how many rows there are.

struct TiledGemm {
    View x, weight;
    Sink sink;
    u32 rows, inputs, outputs;
};

// Tiles are numbered down the columns of bands this high, so that the blocks which run together
// share both operands in the cache.
constexpr u32 BAND_TILES = 8;

// The rows of waves take the rows of fragments in turn.
template <u32 ROWS, u32 OUTPUTS, u32 THREADS>
struct Tile {
    static constexpr u32 WAVES_DOWN = 2;
    // The smallest tile has fewer fragments than some cards have waves. The others only load.
    static constexpr u32 WAVES_ACROSS = smaller(THREADS / WAVE / WAVES_DOWN, OUTPUTS / FRAGMENT);
    // A wave's fragments.
    static constexpr u32 DOWN = ROWS / WAVES_DOWN / FRAGMENT;
    static constexpr u32 ACROSS = OUTPUTS / WAVES_ACROSS / FRAGMENT;
    // The columns of those whose operands are in registers at once.
    static constexpr u32 HELD = SHORT_OF_REGISTERS ? 1 : ACROSS;
    // The rows that hold one fragment of every wave.
    static constexpr u32 TURN = WAVES_DOWN * FRAGMENT;

    u32 row, output;
    Sums sums[DOWN][ACROSS] = {};

    DEVICE explicit Tile(const TiledGemm& p) {
        const u32 down = divided_up(p.rows, ROWS), across = divided_up(p.outputs, OUTPUTS);
        const u32 top = block_x() / (BAND_TILES * across) * BAND_TILES;
        const u32 in_band = block_x() - top * across, height = smaller(BAND_TILES, down - top);
        row = (top + in_band % height) * ROWS;
        output = in_band / height * OUTPUTS;
    }

    DEVICE static bool is_busy() {
        return WAVES_DOWN * WAVES_ACROSS * WAVE == THREADS || own_first_row() < TURN;
    }
    DEVICE static u32 own_first_row() { return wave_index() / WAVES_ACROSS * FRAGMENT; }
    DEVICE static u32 own_first_column() { return wave_index() % WAVES_ACROSS * ACROSS * FRAGMENT; }

    // Adds the products of the first CHUNKS of the wave's `rows` and outputs. `read` fills an
    // operand from one of the wave's columns and a chunk.
    template <u32 CHUNKS, class Read>
    DEVICE void add(Lines rows, Read read) {
        if (!is_busy()) return;
        UNROLL_STEPS for (u32 chunk = 0; chunk < CHUNKS; chunk += STEP_CHUNKS) {
            UNROLL for (u32 first = 0; first < ACROSS; first += HELD) {
                add_columns(rows, read, chunk, first);
                scheduling_barrier();
            }
        }
    }

    // One step of the HELD columns of fragments from `first` on.
    template <class Read>
    DEVICE void add_columns(Lines rows, Read read, u32 chunk, u32 first) {
        Operand<Axis::Columns> right[HELD];
        UNROLL for (u32 j = 0; j < HELD; ++j) read(right[j], (first + j) * FRAGMENT, chunk);
        UNROLL for (u32 i = 0; i < DOWN; ++i) {
            Operand<Axis::Rows> left;
            left.read(rows.from(i * TURN), chunk);
            UNROLL for (u32 j = 0; j < HELD; ++j) multiply_add(sums[i][first + j], left, right[j]);
        }
    }

    // The sums pass through a sheet of up to BYTES, some rows at a time. A thread keeps to one
    // column of cells, with one bias, and fetches its residuals while the sheet is being filled.
    template <u32 BYTES>
    DEVICE void finish(const TiledGemm& p, void* memory) const {
        constexpr u32 TURNS = smaller(2 - DOWN % 2, u32(BYTES / sizeof(float)) / OUTPUTS / TURN);
        constexpr u32 HEIGHT = TURNS * TURN, IN_ROW = OUTPUTS / OCTET, APART = THREADS / IN_ROW;
        constexpr u32 CELLS = divided_up(HEIGHT, APART);
        const Sheet<OUTPUTS> sheet(memory);
        const u32 c = thread_index() % IN_ROW * OCTET, own_row = thread_index() / IN_ROW;
        const bool busy = output + c < p.outputs && own_row < HEIGHT;
        Cell cell = {0, block_y() * p.outputs + output + c, p.outputs - output - c};
        Sink sink = p.sink;
        Octet bias = {};
        if (busy && sink.epilogue.bias.data) bias = sink.epilogue.bias.get(cell);
        sink.epilogue.bias.data = nullptr;
        const View residual = sink.epilogue.residual;
        const bool fetches = busy && residual.data && !residual.wide &&
                             is_whole_octet(residual.at<Real>(0, cell.column), cell.count);
        if (fetches) sink.epilogue.residual.data = nullptr;

        ROLLED for (u32 top = 0; top < ROWS && row + top < p.rows; top += HEIGHT) {
            Pack<Real, OCTET> summands[CELLS] = {};
            UNROLL for (u32 k = 0; k < CELLS; ++k) {
                const u32 own = smaller(row + top + own_row + k * APART, p.rows - 1);
                if (fetches) summands[k] = read_pack<OCTET>(residual.at<Real>(own, cell.column));
            }
            UNROLL for (u32 f = 0; f < DOWN * ACROSS; ++f) {
                const u32 i = f / ACROSS, j = f % ACROSS;
                if (!is_busy() || i / TURNS * HEIGHT != top) continue;
                sheet.set(i % TURNS * TURN + own_first_row(), own_first_column() + j * FRAGMENT,
                          sums[i][j]);
            }
            barrier();
            ROLLED for (u32 r = own_row; r < HEIGHT; r += APART) {
                cell.row = row + top + r;
                if (!busy || cell.row >= p.rows) break;
                Octet biased = sheet.get(r, c);
                biased += bias;
                sink.put(cell, biased, widen(summands[0]));
                UNROLL for (u32 k = 1; k < CELLS; ++k) summands[k - 1] = summands[k];
            }
            barrier();
        }
    }
};

template <u32 SIDE>
DEVICE void gemm_tiled(const TiledGemm& p) {
    SHARED Chunk panels[2 * PANEL_CHUNKS];
    const Lines rows(panels), outputs = rows.from(PANEL_LINES);

    Tile<SIDE, SIDE, PANEL_THREADS> tile(p);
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
            const Lines left = rows.from(line * SIDE + tile.own_first_row());
            const Lines right = outputs.from(line * SIDE + tile.own_first_column());
            tile.template add<LINE_CHUNKS>(left, [&](auto& operand, u32 column, u32 chunk) {
                operand.read(right.from(column), chunk);
            });
        }
        barrier();
    }
    tile.template finish<sizeof(panels)>(p, panels);
}

#if IN_UNIT(SQUARE_TILES)
KERNEL(PANEL_THREADS) gemm_tiles_32(TiledGemm p) { gemm_tiled<32>(p); }
KERNEL(PANEL_THREADS) gemm_tiles_64(TiledGemm p) { gemm_tiled<64>(p); }
#endif
