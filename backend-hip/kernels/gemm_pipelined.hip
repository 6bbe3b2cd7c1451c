// A large matmul and its epilogue, with the next inputs on their way while the block multiplies.
//
// Layout: as in `gemm_tiles.hip`, but x is in whole, aligned chunks. Shared memory is a ring of
// stages. Line i of a stage holds four chunks of the tile's row i, and then four of its output i.
// Work: a block for each tile, whose waves add as they do there. Eight adjacent threads copy
// a line.

constexpr u32 PIPELINED_SIDE = 128;
constexpr u32 STAGES = ASYNC_COPIES ? 3 : 2;
// Of each operand.
constexpr u32 STAGE_CHUNKS = LINE_CHUNKS / 2;
constexpr u32 STAGE_INPUTS = STAGE_CHUNKS * CHUNK_REALS;

// A thread's part in filling a stage. Rows past the end repeat the last one, and inputs are zero.
struct StageLoader {
    static constexpr u32 LINES_AT_ONCE = PANEL_THREADS / LINE_CHUNKS;
    static constexpr u32 LOADS = PIPELINED_SIDE / LINES_AT_ONCE;

    const Real* rows[LOADS];
    u32 inputs;
    AsyncCopy copies[LOADS];

    DEVICE StageLoader(const TiledGemm& p, u32 row, u32 output) : inputs(p.inputs) {
        const bool is_x = own_chunk() < STAGE_CHUNKS;
        const Real* first = is_x ? p.x.at<Real>(row, block_y() * p.inputs)
                                 : p.weight.at<Real>(block_y() * p.outputs + output, 0);
        const u32 stride = is_x ? p.x.stride : p.weight.stride;
        const u32 last = (is_x ? p.rows - row : p.outputs - output) - 1;
        UNROLL for (u32 i = 0; i < LOADS; ++i) {
            rows[i] = first + u64(smaller(i * LINES_AT_ONCE + own_line(), last)) * stride;
        }
    }

    DEVICE static u32 own_line() { return thread_index() / LINE_CHUNKS; }
    DEVICE static u32 own_chunk() { return thread_index() % LINE_CHUNKS; }

    DEVICE static Chunk& own_place(Lines stage, u32 load) {
        return stage.from(load * LINES_AT_ONCE).at(own_line(), own_chunk());
    }

    DEVICE void start(u32 input, Lines stage) {
        const u32 own = input + own_chunk() % STAGE_CHUNKS * CHUNK_REALS;
        const bool present = own < inputs;
        UNROLL for (u32 i = 0; i < LOADS; ++i) {
            copies[i].start(rows[i] + (present ? own : 0), own_place(stage, i), present);
        }
        commit_copies();
    }

    // Waits for the earliest stage that has been started.
    DEVICE void finish(Lines stage) const {
        UNROLL for (u32 i = 0; i < LOADS; ++i) copies[i].finish(own_place(stage, i));
        await_groups<STAGES - 2>();
    }
};

CROWDED_KERNEL(PANEL_THREADS, ASYNC_COPIES ? 2 : 1) gemm_tiles_128(TiledGemm p) {
    SHARED Chunk ring[STAGES * PIPELINED_SIDE * LINE_CHUNKS];
    static_assert(sizeof(float) * Tile<PIPELINED_SIDE>::HALF * PIPELINED_SIDE <= sizeof(ring));
    const Lines stages(ring);
    const auto stage = [&](u32 index) { return stages.from(index * PIPELINED_SIDE); };
    Tile<PIPELINED_SIDE> tile(p);
    StageLoader loader(p, tile.row, tile.output);

    await_previous_kernel();
    UNROLL for (u32 i = 0; i < STAGES - 1; ++i) loader.start(i * STAGE_INPUTS, stage(i));
    u32 current = 0, previous = STAGES - 1;
    ROLLED for (u32 input = 0; input < p.inputs; input += STAGE_INPUTS) {
        loader.finish(stage(current));
        // After this, no wave is reading the previous stage.
        barrier();
        // Asynchronous copies have a stage to spare, so the first step need not wait behind them.
        constexpr u32 EARLY = ASYNC_COPIES ? STEP_CHUNKS : 0;
        tile.add<0, EARLY, STAGE_CHUNKS>(stage(current), stage(current));
        loader.start(input + (STAGES - 1) * STAGE_INPUTS, stage(previous));
        tile.add<EARLY, STAGE_CHUNKS, STAGE_CHUNKS>(stage(current), stage(current));
        previous = current;
        current = current == STAGES - 1 ? 0 : current + 1;
    }
    await_copies();
    barrier();
    tile.finish(p, Sheet<PIPELINED_SIDE>(ring));
}
