// A linear layer for the rows of a decoding step, which are too few to fill a card with tiles.
//
// Layout: x is [rows][inputs] and weight is [outputs][inputs], both in whole, aligned octets of
// Reals, or of 8-bit values. Parts are [part][rows][outputs] in floats, in whole octets.
// Work: a block for each patch of the result (x: rows, y: outputs) and each part of the inputs (z).
// Its waves share out those inputs, so no two want the same operand, and operands go straight from
// device memory to registers. The waves' sums meet in shared memory.

constexpr u32 SPLIT_THREADS = 256;
constexpr u32 SPLIT_WAVES = SPLIT_THREADS / WAVE;
// What a lane's sums and the operands on their way to it may fill.
constexpr u32 SPLIT_REGISTER_BYTES = 100 * sizeof(u32);
// A wave fetches all its steps at once if they are no more than these.
constexpr u32 MOST_STEPS = 5;
// Otherwise it fetches this many loads at a time, which are a cache line of each output.
constexpr u32 LINE_LOADS = LINE_CHUNKS / FETCH_CHUNKS;
// A larger weight is not prefetched, since it would leave the L2 cache again before its use.
constexpr u64 MOST_PREFETCHED_BYTES = 20 << 20;

struct SplitGemm {
    View x, weight;
    Sink sink;
    // Null unless the weight is in 8 bits.
    const float* scales;
    // If not null, the sums go here instead, and `norm_octets` completes them.
    float* parts;
    u32 rows, inputs, outputs;
    // The inputs of a part.
    u32 part_inputs;
};

// Every SPREAD-th chunk of some lines, from chunk `part` on.
template <u32 SPREAD>
struct StridedLines {
    GlobalLines lines;
    u32 part;

    DEVICE Chunk at(u32 line, u32 chunk) const { return lines.at(line, chunk * SPREAD + part); }
};

// A wave's sums for a patch of DOWN by ACROSS fragments.
template <u32 DOWN, u32 ACROSS, bool INT8>
struct Patch {
    static constexpr u32 ROWS = DOWN * FRAGMENT, OUTPUTS = ACROSS * FRAGMENT;
    using Left = Fetched<Axis::Rows>;
    using Right = Fetched<Axis::Columns>;
    // The steps that one load of the weight serves. 8-bit values wait in registers as they are.
    static constexpr u32 SPREAD = INT8 ? GlobalQuants::SPREAD : 1;
    // The chunks of x that go with one load.
    static constexpr u32 LOAD_CHUNKS = SPREAD * FETCH_CHUNKS;
    static constexpr u32 LOADS_THAT_FIT = (SPLIT_REGISTER_BYTES - DOWN * ACROSS * sizeof(Sums)) /
                                          (SPREAD * DOWN * sizeof(Left) + ACROSS * sizeof(Right));
    static constexpr u32 MOST_LOADS =
        larger(1u, smaller((MOST_STEPS + SPREAD - 1) / SPREAD, LOADS_THAT_FIT));
    static constexpr u32 STREAMED_LOADS = smaller(LINE_LOADS, MOST_LOADS);

    Sums sums[DOWN][ACROSS] = {};

    // The first weights are on their way before the previous kernel has ended. `chunk` is the
    // weight's.
    template <u32 LOADS, class Source>
    DEVICE void multiply_in_batches(GlobalLines x, Source weight, u32 chunk) {
        Right right[LOADS][ACROSS];
        const auto fetch_weight = [&] {
            UNROLL for (u32 j = 0; j < ACROSS; ++j) {
                UNROLL for (u32 b = 0; b < LOADS; ++b) {
                    right[b][j].read(weight.from(j * FRAGMENT), chunk + b * FETCH_CHUNKS);
                }
            }
        };
        fetch_weight();
        await_previous_kernel();
        ROLLED while (chunk < weight.end_chunk) {
            Left left[LOADS * SPREAD][DOWN];
            UNROLL for (u32 i = 0; i < DOWN; ++i) {
                UNROLL for (u32 s = 0; s < LOADS * SPREAD; ++s) {
                    const StridedLines<SPREAD> lines = {x.from(i * FRAGMENT), s % SPREAD};
                    left[s][i].read(lines, chunk + s / SPREAD * FETCH_CHUNKS);
                }
            }
            UNROLL for (u32 s = 0; s < LOADS * SPREAD; ++s) {
                UNROLL for (u32 j = 0; j < ACROSS; ++j) {
                    const Right& held = right[s / SPREAD][j];
                    const Right own = INT8 ? GlobalQuants::usable(held, s % SPREAD) : held;
                    UNROLL for (u32 i = 0; i < DOWN; ++i) multiply_add(sums[i][j], left[s][i], own);
                }
            }
            chunk += LOADS * FETCH_CHUNKS;
            if (chunk < weight.end_chunk) fetch_weight();
        }
    }

    // The wave has a `share` of the chunks of x, from `first` on.
    template <class Source>
    DEVICE void multiply(GlobalLines x, Source weight, u32 first, u32 share) {
        if (MOST_LOADS > STREAMED_LOADS && share <= MOST_LOADS * LOAD_CHUNKS) {
            multiply_in_batches<MOST_LOADS>(x, weight, first / SPREAD);
        } else {
            multiply_in_batches<STREAMED_LOADS>(x, weight, first / SPREAD);
        }
    }

    // Each wave has a sheet of its own.
    DEVICE void set_down(Sheet<OUTPUTS> sheets) const {
        UNROLL for (u32 f = 0; f < DOWN * ACROSS; ++f) {
            const u32 i = f / ACROSS, j = f % ACROSS;
            sheets.set(wave_index() * ROWS + i * FRAGMENT, j * FRAGMENT, sums[i][j]);
        }
    }
};

template <u32 DOWN, u32 ACROSS, bool INT8>
DEVICE void gemm_split(const SplitGemm& p) {
    using Own = Patch<DOWN, ACROSS, INT8>;
    constexpr u32 ROWS = Own::ROWS, OUTPUTS = Own::OUTPUTS;
    SHARED Pack<float, SPLIT_WAVES * ROWS * OUTPUTS> floats;
    const u32 row = block_x() * ROWS, output = block_y() * OUTPUTS;
    const u32 rows = smaller(ROWS, p.rows - row), outputs = smaller(OUTPUTS, p.outputs - output);
    const u32 start = block_z() * p.part_inputs / CHUNK_REALS;
    const u32 chunks = smaller(p.part_inputs / CHUNK_REALS, p.inputs / CHUNK_REALS - start);
    const u32 share = ((chunks - 1) / (SPLIT_WAVES * Own::LOAD_CHUNKS) + 1) * Own::LOAD_CHUNKS;
    const u32 first = start + wave_index() * share, end = smaller(first + share, start + chunks);

    const u32 size = INT8 ? 1 : sizeof(Real);
    const bool prefetches = share > Own::MOST_LOADS * Own::LOAD_CHUNKS &&
                            u64(p.outputs) * p.inputs * size <= MOST_PREFETCHED_BYTES;
    if (prefetches && block_x() == 0 && thread_index() < outputs) {
        const u64 own = u64(output + thread_index()) * p.weight.stride + start * CHUNK_REALS;
        const u32 bytes = (chunks * CHUNK_REALS * size + 15) & ~15u;
        prefetch(static_cast<const char*>(p.weight.data) + own * size, bytes);
    }
    const float* bias = static_cast<const float*>(p.sink.epilogue.bias.data);
    if (thread_index() == SPLIT_THREADS - 1 && outputs == OUTPUTS) {
        if (bias) prefetch(bias + output, OUTPUTS * sizeof(float));
        if (INT8) prefetch(p.scales + output, OUTPUTS * sizeof(float));
    }

    Own patch;
    const GlobalLines x = {p.x.at<Real>(row, 0), p.x.stride, int(rows), end};
    if constexpr (INT8) {
        const unsigned char* own = p.weight.at<unsigned char>(output, 0);
        const u32 end_chunk = (end + Own::SPREAD - 1) / Own::SPREAD;
        patch.multiply(x, GlobalQuants{own, p.weight.stride, 0, outputs, end_chunk}, first, share);
    } else {
        const Real* own = p.weight.at<Real>(output, 0);
        patch.multiply(x, GlobalLines{own, p.weight.stride, int(outputs), end}, first, share);
    }

    // A thread finishes one cell. Its scales and its bias come while the sums are being gathered.
    constexpr u32 IN_ROW = OUTPUTS / OCTET;
    static_assert(ROWS * IN_ROW <= SPLIT_THREADS);
    const u32 r = thread_index() / IN_ROW, c = thread_index() % IN_ROW * OCTET;
    const bool busy = r < rows && c < outputs;
    Sink sink = p.sink;
    Octet scales = {{1, 1, 1, 1, 1, 1, 1, 1}}, sums = {};
    if (busy && INT8) scales = read_octet(p.scales + output + c);
    if (busy && bias && !p.parts) sums = read_octet(bias + output + c);
    sink.epilogue.bias.data = nullptr;

    const Sheet<OUTPUTS> sheets(floats.at);
    patch.set_down(sheets);
    barrier();
    if (!busy) return;
    Octet gathered = sheets.get(r, c);
    UNROLL for (u32 wave = 1; wave < SPLIT_WAVES; ++wave) {
        gathered += sheets.get(wave * ROWS + r, c);
    }
    UNROLL for (u32 i = 0; i < OCTET; ++i) sums.at[i] += gathered.at[i] * scales.at[i];
    if (p.parts) {
        write_pack(p.parts + u64(block_z() * p.rows + row + r) * p.outputs + output + c, sums);
    } else {
        sink.put({row + r, output + c, outputs - c}, sums);
    }
}

// Each is named for the rows and the outputs of its patch.
#define SPLIT_KERNEL(name, rows, outputs, int8, blocks)                            \
    CROWDED_KERNEL(SPLIT_THREADS, blocks) name##_##rows##x##outputs(SplitGemm p) { \
        gemm_split<rows / FRAGMENT, outputs / FRAGMENT, int8>(p);                  \
    }

SPLIT_KERNEL(gemm_split, 16, 16, false, 3)
SPLIT_KERNEL(gemm_split, 32, 32, false, 2)
SPLIT_KERNEL(gemm_split, 48, 32, false, 2)
SPLIT_KERNEL(gemm_int8, 16, 16, true, 3)
SPLIT_KERNEL(gemm_int8, 32, 16, true, 2)
SPLIT_KERNEL(gemm_int8, 32, 32, true, 2)
SPLIT_KERNEL(gemm_int8, 48, 16, true, 2)
SPLIT_KERNEL(gemm_int8, 48, 32, true, 2)
