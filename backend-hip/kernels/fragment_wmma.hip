// The fragment on RDNA 3 and 4, for halves.
//
// The instruction gives a lane several rows of one column. Its operands are swapped here, so that
// a lane has several columns of one row.

#if LATIMER_REAL == LATIMER_BFLOAT16
#define WMMA(ending) __builtin_amdgcn_wmma_f32_16x16x16_bf16_##ending
#else
#define WMMA(ending) __builtin_amdgcn_wmma_f32_16x16x16_f16_##ending
#endif

constexpr u32 STEP_CHUNKS = 2;
constexpr u32 OWN_ROWS = 1, OWN_COLUMNS = 8, ROW_PARTNERS = 16;

struct Sums {
    float __attribute__((vector_size(32))) at;
};

DEVICE u32 own_row(u32) { return lane_index() % FRAGMENT; }

DEVICE Chunk to_chunk(const Sums& sums) {
    return Chunk{to_pair(sums.at[0], sums.at[1]), to_pair(sums.at[2], sums.at[3]),
                 to_pair(sums.at[4], sums.at[5]), to_pair(sums.at[6], sums.at[7])};
}

#if LATIMER_WMMA == 3

#define UNROLL_STEPS ROLLED

DEVICE u32 own_column(u32 c) { return 2 * c + lane_index() / FRAGMENT; }

// Both halves of the wave hold the whole step.
template <Axis>
struct Operand {
    Half __attribute__((vector_size(32))) halves;

    template <class Source>
    DEVICE void read(const Source& lines, u32 chunk) {
        const u32 line = lane_index() % FRAGMENT;
        const Chunk both[2] = {lines.at(line, chunk), lines.at(line, chunk + 1)};
        halves = __builtin_bit_cast(decltype(halves), both);
    }
};

DEVICE void multiply_add(Sums& sums, const Operand<Axis::Rows>& left,
                         const Operand<Axis::Columns>& right) {
    sums.at = WMMA(w32)(right.halves, left.halves, sums.at);
}

// The even columns come first, and then the odd ones.
DEVICE Operand<Axis::Rows> as_operand(const Sums* row, u32 chunk) {
    const Chunk own = to_chunk(row[chunk / STEP_CHUNKS]);
    const bool odd = lane_index() >= FRAGMENT;
    Chunk both[2];
    UNROLL for (u32 word = 0; word < 4; ++word) {
        const u32 other = shuffle_xor(own[word], FRAGMENT);
        both[0][word] = odd ? other : own[word];
        both[1][word] = odd ? own[word] : other;
    }
    return __builtin_bit_cast(Operand<Axis::Rows>, both);
}

DEVICE u32 depth_of(u32 column) { return (column & ~15u) | column % 2 * 8 | column % 16 / 2; }

#else

#define UNROLL_STEPS UNROLL_TWICE

DEVICE u32 own_column(u32 c) { return lane_index() / FRAGMENT * OWN_COLUMNS + c; }

// Each half of the wave holds one chunk.
template <Axis>
struct Operand {
    Half __attribute__((vector_size(16))) halves;

    template <class Source>
    DEVICE void read(const Source& lines, u32 chunk) {
        const Chunk own = lines.at(lane_index() % FRAGMENT, chunk + lane_index() / FRAGMENT);
        halves = __builtin_bit_cast(decltype(halves), own);
    }
};

DEVICE void multiply_add(Sums& sums, const Operand<Axis::Rows>& left,
                         const Operand<Axis::Columns>& right) {
    sums.at = WMMA(w32_gfx12)(right.halves, left.halves, sums.at);
}

DEVICE Operand<Axis::Rows> as_operand(const Sums* row, u32 chunk) {
    return __builtin_bit_cast(Operand<Axis::Rows>, to_chunk(row[chunk / STEP_CHUNKS]));
}

DEVICE u32 depth_of(u32 column) { return column; }

#endif

constexpr u32 FETCH_CHUNKS = STEP_CHUNKS;
template <Axis AXIS>
using Fetched = Operand<AXIS>;
