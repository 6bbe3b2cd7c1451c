// The fragment on CDNA, for halves and for floats.
//
// The instructions give a lane several rows of one column. Their operands are swapped here, so
// that a lane has several columns of one row.

constexpr u32 STEP_CHUNKS = 4;
#define UNROLL_STEPS UNROLL
constexpr u32 OWN_ROWS = 1, OWN_COLUMNS = 4, ROW_PARTNERS = 48;

struct Sums {
    float __attribute__((vector_size(16))) at;
};

DEVICE u32 own_row(u32) { return lane_index() % FRAGMENT; }
DEVICE u32 own_column(u32 c) { return lane_index() / FRAGMENT * OWN_COLUMNS + c; }

// What one instruction takes from each lane.
#if !LATIMER_HALVES
using Piece = float;
#define MFMA __builtin_amdgcn_mfma_f32_16x16x4f32
#elif LATIMER_REAL == LATIMER_BFLOAT16 && defined(__gfx908__)
typedef Half Piece __attribute__((vector_size(4)));
#define MFMA __builtin_amdgcn_mfma_f32_16x16x8bf16
#elif LATIMER_REAL == LATIMER_BFLOAT16
typedef Half Piece __attribute__((vector_size(8)));
#define MFMA __builtin_amdgcn_mfma_f32_16x16x16bf16_1k
#elif defined(__gfx950__)
typedef Half Piece __attribute__((vector_size(16)));
#define MFMA __builtin_amdgcn_mfma_f32_16x16x32_f16
#else
typedef Half Piece __attribute__((vector_size(8)));
#define MFMA __builtin_amdgcn_mfma_f32_16x16x16f16
#endif

constexpr u32 PIECES = sizeof(Chunk) / sizeof(Piece);

// Each quarter of the wave holds one chunk. An instruction's numbers are thus not adjacent in the
// line, which is harmless since both operands agree.
template <Axis>
struct alignas(Chunk) Operand {
    Piece pieces[PIECES];

    template <class Source>
    DEVICE void read(const Source& lines, u32 chunk) {
        const Chunk own = lines.at(lane_index() % FRAGMENT, chunk + lane_index() / FRAGMENT);
        *this = __builtin_bit_cast(Operand, own);
    }
};

DEVICE void multiply_add(Sums& sums, const Operand<Axis::Rows>& left,
                         const Operand<Axis::Columns>& right) {
    UNROLL for (u32 i = 0; i < PIECES; ++i) {
        sums.at = MFMA(right.pieces[i], left.pieces[i], sums.at, 0, 0, 0);
    }
}

constexpr u32 FETCH_CHUNKS = STEP_CHUNKS;
template <Axis AXIS>
using Fetched = Operand<AXIS>;

// A lane's own sums make its chunk: those of one fragment in floats, or of two in halves.
DEVICE Operand<Axis::Rows> as_operand(const Sums* row, u32 chunk) {
    const Sums* own = row + chunk * CHUNK_REALS / FRAGMENT;
#if LATIMER_HALVES
    const Chunk pairs = {to_pair(own[0].at[0], own[0].at[1]), to_pair(own[0].at[2], own[0].at[3]),
                         to_pair(own[1].at[0], own[1].at[1]), to_pair(own[1].at[2], own[1].at[3])};
    return __builtin_bit_cast(Operand<Axis::Rows>, pairs);
#else
    return __builtin_bit_cast(Operand<Axis::Rows>, own->at);
#endif
}

DEVICE u32 depth_of(u32 column) {
    return LATIMER_HALVES ? (column & ~28u) | (column & 12) * 2 | (column & 16) / 4 : column;
}
