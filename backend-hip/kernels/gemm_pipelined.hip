// A large matmul and its epilogue, with the next inputs on their way while the block multiplies.
//
// Layout: as in `gemm_tiles.hip`, but x is in whole, aligned chunks. Shared memory is a ring of
// stages. A stage lists the tile's rows and then its outputs, with half a line of each. The second
// half of the list lies beside the first.
// Work: a block for each tile, whose waves add as they do there. Eight adjacent threads copy
// a line.

// NVIDIA's tensor cores outrun shared memory unless each wave has many sums, so it has few waves.
constexpr bool READS_AHEAD = ASYNC_COPIES && LATIMER_HALVES;
// For each 128 outputs.
constexpr u32 PIPELINED_THREADS = READS_AHEAD ? 128 : 256;
constexpr u32 STAGE_CHUNKS = LINE_CHUNKS / 2;
constexpr u32 STAGE_INPUTS = STAGE_CHUNKS * CHUNK_REALS;
// The lines in 48 kB, which any card gives a block.
constexpr u32 RING_LINES = 384;

template <u32 ROWS, u32 OUTPUTS, u32 THREADS>
struct Ring {
    static constexpr u32 LINES = (ROWS + OUTPUTS) / 2;
    static constexpr u32 STAGES = ASYNC_COPIES ? RING_LINES / LINES : 2;
    static constexpr u32 LINES_AT_ONCE = THREADS / LINE_CHUNKS, LOADS = LINES / LINES_AT_ONCE;
    static_assert(LINES % LINES_AT_ONCE == 0 && ROWS <= LINES);

    Lines stages;
    // Rows past the end repeat the last one, and inputs past the end are zero.
    const Real* sources[LOADS];
    u32 inputs;
    AsyncCopy copies[LOADS];

    DEVICE Ring(const TiledGemm& p, u32 row, u32 output, Chunk* memory)
        : stages(memory), inputs(p.inputs) {
        UNROLL for (u32 i = 0; i < LOADS; ++i) {
            const u32 entry = own_chunk() / STAGE_CHUNKS * LINES + i * LINES_AT_ONCE + own_line();
            const u32 own_output = smaller(output + entry - ROWS, p.outputs - 1);
            sources[i] = entry < ROWS
                             ? p.x.at<Real>(smaller(row + entry, p.rows - 1), block_y() * p.inputs)
                             : p.weight.at<Real>(block_y() * p.outputs + own_output, 0);
        }
    }

    DEVICE static u32 own_line() { return thread_index() / LINE_CHUNKS; }
    DEVICE static u32 own_chunk() { return thread_index() % LINE_CHUNKS; }
    DEVICE static u32 after(u32 stage) { return stage == STAGES - 1 ? 0 : stage + 1; }

    DEVICE Lines lines(u32 stage, u32 first) const { return stages.from(stage * LINES + first); }

    // Reads the fragment of the tile's outputs that starts at `column`.
    DEVICE void read(Operand<Axis::Columns>& operand, u32 stage, u32 column, u32 chunk) const {
        const bool is_beside = ROWS + column >= LINES;
        operand.read(lines(stage, ROWS + column - (is_beside ? LINES : 0)),
                     (is_beside ? STAGE_CHUNKS : 0) + chunk);
    }

    DEVICE Chunk& own_place(u32 stage, u32 load) const {
        return lines(stage, load * LINES_AT_ONCE).at(own_line(), own_chunk());
    }

    DEVICE void start(u32 input, u32 stage) {
        const u32 own = input + own_chunk() % STAGE_CHUNKS * CHUNK_REALS;
        const bool present = own < inputs;
        UNROLL for (u32 i = 0; i < LOADS; ++i) {
            copies[i].start(sources[i] + (present ? own : 0), own_place(stage, i), present);
        }
        commit_copies();
    }

    // Waits for a `stage` after which PENDING more have been started.
    template <u32 PENDING>
    DEVICE void finish(u32 stage) const {
        UNROLL for (u32 i = 0; i < LOADS; ++i) copies[i].finish(own_place(stage, i));
        await_groups<PENDING>();
    }
};

// Reads each step's operands just before it.
template <class Tile, class Ring>
DEVICE void add_stages(Tile& tile, Ring& ring) {
    constexpr u32 STAGES = Ring::STAGES;
    UNROLL for (u32 i = 0; i < STAGES - 1; ++i) ring.start(i * STAGE_INPUTS, i);
    u32 current = 0, previous = STAGES - 1;
    ROLLED for (u32 input = 0; input < ring.inputs; input += STAGE_INPUTS) {
        ring.template finish<STAGES - 2>(current);
        // After this, no wave is reading the previous stage.
        barrier();
        ring.start(input + (STAGES - 1) * STAGE_INPUTS, previous);
        const Lines rows = ring.lines(current, tile.own_first_row());
        tile.template add<STAGE_CHUNKS>(rows, [&](auto& operand, u32 column, u32 chunk) {
            ring.read(operand, current, tile.own_first_column() + column, chunk);
        });
        previous = current;
        current = ring.after(current);
    }
}

// Reads them a step ahead, so that the matrix instructions go on across the barrier.
template <class Tile, class Ring>
DEVICE void add_stages_ahead(Tile& tile, Ring& ring) {
    constexpr u32 STAGES = Ring::STAGES, STEPS = STAGE_CHUNKS / STEP_CHUNKS;
    Operand<Axis::Rows> left[2][Tile::DOWN];
    Operand<Axis::Columns> right[2][Tile::ACROSS];
    const auto read = [&](u32 stage, u32 step) {
        const u32 chunk = step * STEP_CHUNKS;
        UNROLL for (u32 j = 0; j < Tile::ACROSS; ++j) {
            ring.read(right[step % 2][j], stage, tile.own_first_column() + j * FRAGMENT, chunk);
        }
        UNROLL for (u32 i = 0; i < Tile::DOWN; ++i) {
            left[step % 2][i].read(ring.lines(stage, tile.own_first_row() + i * Tile::TURN), chunk);
        }
    };
    UNROLL for (u32 i = 0; i < STAGES; ++i) ring.start(i * STAGE_INPUTS, i);
    ring.template finish<STAGES - 1>(0);
    barrier();
    read(0, 0);
    u32 current = 0;
    ROLLED for (u32 input = 0; input < ring.inputs; input += STAGE_INPUTS) {
        const u32 next = ring.after(current);
        UNROLL for (u32 step = 0; step < STEPS; ++step) {
            if (step == STEPS - 1) {
                ring.template finish<STAGES - 2>(next);
                // After this, every wave has all of the current stage in its registers.
                barrier();
            }
            read(step == STEPS - 1 ? next : current, (step + 1) % STEPS);
            UNROLL for (u32 f = 0; f < Tile::DOWN * Tile::ACROSS; ++f) {
                const u32 i = f / Tile::ACROSS, j = f % Tile::ACROSS;
                multiply_add(tile.sums[i][j], left[step % 2][i], right[step % 2][j]);
                if (step == STEPS - 1 && f == Tile::ACROSS) {
                    ring.start(input + STAGES * STAGE_INPUTS, current);
                }
            }
        }
        current = next;
    }
}

template <u32 ROWS, u32 OUTPUTS>
DEVICE void gemm_pipelined(const TiledGemm& p) {
    constexpr u32 THREADS = PIPELINED_THREADS * OUTPUTS / 128;
    using Stages = Ring<ROWS, OUTPUTS, THREADS>;
    SHARED Chunk memory[Stages::STAGES * Stages::LINES * LINE_CHUNKS];
    Tile<ROWS, OUTPUTS, THREADS> tile(p);
    Stages ring(p, tile.row, tile.output, memory);
    await_previous_kernel();
    if constexpr (READS_AHEAD) {
        add_stages_ahead(tile, ring);
    } else {
        add_stages(tile, ring);
    }
    await_copies();
    barrier();
    tile.template finish<sizeof(memory)>(p, memory);
}

// Each is named for the rows and the outputs of its tile.
#if IN_UNIT(TILES_64X128)
KERNEL(PIPELINED_THREADS) gemm_tiles_64x128(TiledGemm p) { gemm_pipelined<64, 128>(p); }
#endif
#if IN_UNIT(TILES_128X128)
KERNEL(PIPELINED_THREADS) gemm_tiles_128x128(TiledGemm p) { gemm_pipelined<128, 128>(p); }
#endif
#if IN_UNIT(TILES_128X256)
// Where its sums would spill, the host never launches it.
KERNEL(2 * PIPELINED_THREADS) gemm_tiles_128x256(TiledGemm p) {
    if (!FEW_REGISTERS_IN_LARGE_BLOCKS) gemm_pipelined<128, 256>(p);
}
#endif
