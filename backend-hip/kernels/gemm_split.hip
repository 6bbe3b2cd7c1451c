// A linear layer for the rows of a decoding step, which are too few to fill a card with tiles.
//
// Layout: x is [rows][inputs] and weight is [outputs][inputs], both in whole, aligned octets of
// Reals, or quantised. Parts are [part][rows][outputs] in floats, in whole octets.
// Work: a block for each patch of the result (x: rows, y: outputs) and each part of the inputs (z).
// Its waves share out those inputs, so no two want the same operand, and operands go straight from
// device memory to registers. The waves' sums meet in shared memory.

constexpr u32 SPLIT_THREADS = 256;
constexpr u32 SPLIT_WAVES = SPLIT_THREADS / WAVE;
// A wave fetches all its steps at once if they are no more than these.
constexpr u32 MOST_STEPS = 5;
// Otherwise it fetches this many loads at a time, which are a cache line of each output.
constexpr u32 LINE_LOADS = LINE_CHUNKS / FETCH_CHUNKS;
// A larger weight is not prefetched, since it would leave the L2 cache again before its use.
constexpr u64 MOST_PREFETCHED_BYTES = 20 << 20;

struct SplitGemm {
    View x;
    Weight weight;
    Sink sink;
    // If not null, the sums go here instead, and `norm_octets` completes them.
    float* parts;
    u32 rows, inputs, outputs;
    // The inputs of a part.
    u32 part_inputs;
    // Whether x is older than the previous kernel, so that only the epilogue has to wait for that.
    u32 has_old_x;
};

// Every SPREAD-th chunk of some lines, from chunk `part` on.
template <u32 SPREAD>
struct StridedLines {
    GlobalLines lines;
    u32 part;

    DEVICE Chunk at(u32 line, u32 chunk) const { return lines.at(line, chunk * SPREAD + part); }
};

// What a patch of so many rows is made of.
template <u32 ROWS>
struct Height {
    using Left = Fetched<Axis::Rows>;
    using Own = Sums;
};

template <>
struct Height<8> {
    using Left = LowRows;
    using Own = LowSums;
};

// A wave's sums for a patch. Those and the operands on their way may fill a lane's REGISTERS.
template <u32 ROWS, u32 OUTPUTS, Format FORMAT, u32 REGISTERS>
struct Patch {
    static constexpr u32 DOWN = divided_up(ROWS, FRAGMENT), ACROSS = OUTPUTS / FRAGMENT;
    using Left = typename Height<ROWS>::Left;
    using OwnSums = typename Height<ROWS>::Own;
    using Right = Fetched<Axis::Columns>;
    // The steps that one load of the weight serves.
    static constexpr u32 SPREAD = spread_of(FORMAT);
    // The chunks of x that go with one load.
    static constexpr u32 LOAD_CHUNKS = SPREAD * FETCH_CHUNKS;
    static constexpr u32 LOADS_THAT_FIT =
        (REGISTERS * sizeof(u32) - DOWN * ACROSS * sizeof(OwnSums)) /
        (SPREAD * DOWN * sizeof(Left) + ACROSS * sizeof(Right));
    static constexpr u32 STREAMED_LOADS = larger(1u, smaller(LINE_LOADS, LOADS_THAT_FIT));
    static constexpr u32 MOST_LOADS =
        larger(STREAMED_LOADS, smaller(divided_up(MOST_STEPS, SPREAD), LOADS_THAT_FIT));

    OwnSums sums[DOWN][ACROSS] = {};

    // The first weights are on their way before the previous kernel has ended. `chunk` is the
    // weight's.
    template <u32 LOADS>
    DEVICE void multiply_in_batches(const SplitGemm& p, GlobalLines x, u32 output, u32 chunk) {
        const u32 end = divided_up(x.end_chunk, SPREAD);
        HeldWeights<FORMAT> right[LOADS][ACROSS];
        const auto fetch_weight = [&] {
            UNROLL for (u32 j = 0; j < ACROSS; ++j) {
                UNROLL for (u32 b = 0; b < LOADS; ++b) {
                    const u32 first = output + j * FRAGMENT;
                    right[b][j].fetch(p.weight, first, p.outputs, chunk + b * FETCH_CHUNKS, end);
                }
            }
        };
        fetch_weight();
        if (!p.has_old_x) await_previous_kernel();
        ROLLED while (chunk < end) {
            Left left[LOADS * SPREAD][DOWN];
            UNROLL for (u32 i = 0; i < DOWN; ++i) {
                UNROLL for (u32 s = 0; s < LOADS * SPREAD; ++s) {
                    const StridedLines<SPREAD> lines = {x.from(i * FRAGMENT), s % SPREAD};
                    left[s][i].read(lines, chunk + s / SPREAD * FETCH_CHUNKS);
                }
            }
            UNROLL for (u32 s = 0; s < LOADS * SPREAD; ++s) {
                UNROLL for (u32 j = 0; j < ACROSS; ++j) {
                    const Right own = right[s / SPREAD][j].widened(p.weight, s % SPREAD);
                    UNROLL for (u32 i = 0; i < DOWN; ++i) multiply_add(sums[i][j], left[s][i], own);
                }
            }
            chunk += LOADS * FETCH_CHUNKS;
            if (chunk < end) fetch_weight();
        }
    }

    // The wave has a `share` of the chunks of x, from `first` on.
    DEVICE void multiply(const SplitGemm& p, GlobalLines x, u32 output, u32 first, u32 share) {
        if (MOST_LOADS > STREAMED_LOADS && share <= MOST_LOADS * LOAD_CHUNKS) {
            multiply_in_batches<MOST_LOADS>(p, x, output, first / SPREAD);
        } else {
            multiply_in_batches<STREAMED_LOADS>(p, x, output, first / SPREAD);
        }
    }

    // Each wave has a sheet of its own.
    DEVICE void set_down(Sheet<OUTPUTS> sheets) const {
        UNROLL for (u32 f = 0; f < DOWN * ACROSS; ++f) {
            const u32 i = f / ACROSS, j = f % ACROSS;
            sheets.set((wave_index() * DOWN + i) * FRAGMENT, j * FRAGMENT, sums[i][j]);
        }
    }
};

template <u32 ROWS, u32 OUTPUTS, Format FORMAT, u32 REGISTERS = 100>
DEVICE void gemm_split(const SplitGemm& p) {
    using Own = Patch<ROWS, OUTPUTS, FORMAT, REGISTERS>;
    constexpr bool INT8 = FORMAT == Format::Int8;
    constexpr u32 SHEET_ROWS = Own::DOWN * FRAGMENT;
    SHARED Pack<float, SPLIT_WAVES * SHEET_ROWS * OUTPUTS> floats;
    const u32 row = block_x() * ROWS, output = block_y() * OUTPUTS;
    const u32 rows = smaller(ROWS, p.rows - row), outputs = smaller(OUTPUTS, p.outputs - output);
    const u32 start = block_z() * p.part_inputs / CHUNK_REALS;
    const u32 chunks = smaller(p.part_inputs / CHUNK_REALS, p.inputs / CHUNK_REALS - start);
    const u32 share = ((chunks - 1) / (SPLIT_WAVES * Own::LOAD_CHUNKS) + 1) * Own::LOAD_CHUNKS;
    const u32 first = start + wave_index() * share, end = smaller(first + share, start + chunks);

    const bool prefetches = share > Own::MOST_LOADS * Own::LOAD_CHUNKS && block_x() == 0 &&
                            sizeof(Chunk) * p.outputs * p.weight.stride <= MOST_PREFETCHED_BYTES;
    UNROLL for (u32 j = 0; j < Own::ACROSS; ++j) {
        if (!prefetches) break;
        p.weight.prefetch_rows(output + j * FRAGMENT, p.outputs, start / Own::SPREAD,
                               divided_up(start + chunks, Own::SPREAD));
    }
    const float* row_scales = reinterpret_cast<const float*>(p.weight.scales);
    const float* bias = static_cast<const float*>(p.sink.epilogue.bias.data);
    if (thread_index() == SPLIT_THREADS - 1 && outputs == OUTPUTS) {
        if (bias) prefetch(bias + output, OUTPUTS * sizeof(float));
        if (INT8) prefetch(row_scales + output, OUTPUTS * sizeof(float));
    }

    Own patch;
    const GlobalLines x = {p.x.at<Real>(row, 0), p.x.stride, int(rows), end};
    patch.multiply(p, x, output, first, share);
    if (p.has_old_x) await_previous_kernel();

    // A thread finishes one cell. Its scales and its bias come while the sums are being gathered.
    constexpr u32 IN_ROW = OUTPUTS / OCTET;
    static_assert(ROWS * IN_ROW <= SPLIT_THREADS);
    const u32 r = thread_index() / IN_ROW, c = thread_index() % IN_ROW * OCTET;
    const bool busy = r < rows && c < outputs;
    Sink sink = p.sink;
    Octet scales = {{1, 1, 1, 1, 1, 1, 1, 1}}, sums = {};
    if (busy && INT8) scales = read_octet(row_scales + output + c);
    if (busy && bias && !p.parts) sums = read_octet(bias + output + c);
    sink.epilogue.bias.data = nullptr;

    const Sheet<OUTPUTS> sheets(floats.at);
    patch.set_down(sheets);
    barrier();
    if (!busy) return;
    Octet gathered = sheets.get(r, c);
    UNROLL for (u32 wave = 1; wave < SPLIT_WAVES; ++wave) {
        gathered += sheets.get(wave * SHEET_ROWS + r, c);
    }
    UNROLL for (u32 i = 0; i < OCTET; ++i) sums.at[i] += gathered.at[i] * scales.at[i];
    if (p.parts) {
        write_pack(p.parts + u64(block_z() * p.rows + row + r) * p.outputs + output + c, sums);
    } else {
        sink.put({row + r, output + c, outputs - c}, sums);
    }
}

// Each is named for the rows and the outputs of its patch. For eight rows, long inputs come fastest
// to many lean blocks, and short ones to a block with the registers to ask for them all at once.
constexpr u32 LEAN_REGISTERS = 44;

#define SPLIT_KERNEL(name, blocks) CROWDED_KERNEL(SPLIT_THREADS, blocks) name(SplitGemm p)

#if IN_UNIT(LOW)
SPLIT_KERNEL(gemm_split_lean, 4) {
    WITH_HALVES(gemm_split<8, 16, Format::Reals, LEAN_REGISTERS>(p));
}
SPLIT_KERNEL(gemm_split_8x16, 3) { WITH_HALVES(gemm_split<8, 16, Format::Reals>(p)); }
#endif

#if IN_UNIT(SPLIT)
SPLIT_KERNEL(gemm_split_16x16, 3) { gemm_split<16, 16, Format::Reals>(p); }
SPLIT_KERNEL(gemm_split_32x32, 2) { gemm_split<32, 32, Format::Reals>(p); }
#endif

#if IN_UNIT(HIGH)
SPLIT_KERNEL(gemm_split_48x32, 2) { gemm_split<48, 32, Format::Reals>(p); }
#endif

#if IN_UNIT(LOW_INT8)
SPLIT_KERNEL(gemm_int8_lean, 4) { WITH_HALVES(gemm_split<8, 16, Format::Int8, LEAN_REGISTERS>(p)); }
SPLIT_KERNEL(gemm_int8_8x16, 3) { WITH_HALVES(gemm_split<8, 16, Format::Int8>(p)); }
#endif

#if IN_UNIT(SPLIT_INT8)
SPLIT_KERNEL(gemm_int8_16x16, 3) { WITH_HALVES(gemm_split<16, 16, Format::Int8>(p)); }
SPLIT_KERNEL(gemm_int8_32x16, 2) { WITH_HALVES(gemm_split<32, 16, Format::Int8>(p)); }
SPLIT_KERNEL(gemm_int8_32x32, 2) { WITH_HALVES(gemm_split<32, 32, Format::Int8>(p)); }
#endif

#if IN_UNIT(HIGH_INT8)
SPLIT_KERNEL(gemm_int8_48x16, 2) { WITH_HALVES(gemm_split<48, 16, Format::Int8>(p)); }
SPLIT_KERNEL(gemm_int8_48x32, 2) { WITH_HALVES(gemm_split<48, 32, Format::Int8>(p)); }
#endif

#if IN_UNIT(SPLIT_INT4)
SPLIT_KERNEL(gemm_int4_lean, 4) { WITH_HALVES(gemm_split<8, 16, Format::Int4, LEAN_REGISTERS>(p)); }
SPLIT_KERNEL(gemm_int4_16x16, 3) { WITH_HALVES(gemm_split<16, 16, Format::Int4>(p)); }
SPLIT_KERNEL(gemm_int4_32x16, 2) { WITH_HALVES(gemm_split<32, 16, Format::Int4>(p)); }
#endif
