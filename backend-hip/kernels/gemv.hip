// A linear layer and its epilogue for up to eight rows, without matrix instructions. The time goes
// into reading the weight once.
//
// Layout: x is [rows][inputs] and weight is [outputs][inputs], both in whole, aligned octets of
// Reals; y is [rows][outputs].
// Work: a block for each GEMV_OUTPUTS outputs. Its threads share out the octets of the inputs,
// and the host launches as many as keep them all busy.

constexpr u32 GEMV_OUTPUTS = 4;
constexpr u32 GEMV_MAX_THREADS = 512;

struct Gemv {
    View x, weight;
    Sink sink;
    u32 rows, inputs, outputs, threads;
};

// Rows and outputs past the end repeat the last one, which keeps branches out of the loop.
template <u32 ROWS>
DEVICE void gemv(const Gemv& p) {
    constexpr u32 SUMS = GEMV_OUTPUTS * (ROWS <= 2 ? ROWS : ROWS <= 4 ? 4 : 8);
    SHARED float of_wave[GEMV_MAX_THREADS / WAVE][SUMS];
    const u32 first = block_x() * GEMV_OUTPUTS;

    await_previous_kernel();
    float sums[SUMS] = {};
    for (u32 input = thread_index() * OCTET; input < p.inputs; input += p.threads * OCTET) {
        Octet weights[GEMV_OUTPUTS];
        UNROLL for (u32 o = 0; o < GEMV_OUTPUTS; ++o) {
            weights[o] = read_octet(p.weight.at<Real>(smaller(first + o, p.outputs - 1), input));
        }
        UNROLL for (u32 r = 0; r < ROWS; ++r) {
            const Octet x = read_octet(p.x.at<Real>(smaller(r, p.rows - 1), input));
            UNROLL for (u32 o = 0; o < GEMV_OUTPUTS; ++o) {
                UNROLL for (u32 i = 0; i < OCTET; ++i) {
                    sums[r * GEMV_OUTPUTS + o] += x.at[i] * weights[o].at[i];
                }
            }
            scheduling_barrier();
        }
    }

    const float own = sum_each_across_wave(sums);
    constexpr u32 HOLDERS = WAVE / SUMS;
    if (lane_index() % HOLDERS == 0) of_wave[wave_index()][lane_index() / HOLDERS] = own;
    barrier();

    const u32 row = thread_index() / GEMV_OUTPUTS;
    const u32 output = first + thread_index() % GEMV_OUTPUTS;
    if (row >= p.rows || output >= p.outputs) return;
    float sum = 0.0f;
    for (u32 wave = 0; wave < p.threads / WAVE; ++wave) sum += of_wave[wave][thread_index()];
    p.sink.put({row, output, 1}, {{sum}});
}

#if IN_UNIT(GEMV)
KERNEL(GEMV_MAX_THREADS) gemv_1(Gemv p) { gemv<1>(p); }
KERNEL(GEMV_MAX_THREADS) gemv_2(Gemv p) { gemv<2>(p); }
KERNEL(GEMV_MAX_THREADS) gemv_4(Gemv p) { gemv<4>(p); }
KERNEL(GEMV_MAX_THREADS) gemv_5(Gemv p) { gemv<5>(p); }
KERNEL(GEMV_MAX_THREADS) gemv_8(Gemv p) { gemv<8>(p); }
#endif
