// The fragment without matrix instructions: each lane reads the lines of its own sums.

constexpr u32 STEP_CHUNKS = 1;
#define UNROLL_STEPS ROLLED
constexpr u32 LANES_ACROSS = 4, LANES_DOWN = WAVE / LANES_ACROSS;
constexpr u32 OWN_ROWS = FRAGMENT / LANES_DOWN, OWN_COLUMNS = FRAGMENT / LANES_ACROSS;
constexpr u32 ROW_PARTNERS = LANES_ACROSS - 1;

struct Sums {
    float at[OWN_ROWS * OWN_COLUMNS];
};

DEVICE u32 own_row(u32 r) { return r * LANES_DOWN + lane_index() / LANES_ACROSS; }
DEVICE u32 own_column(u32 c) { return c * LANES_ACROSS + lane_index() % LANES_ACROSS; }

template <Axis AXIS>
struct Operand {
    static constexpr u32 LINES = AXIS == Axis::Rows ? OWN_ROWS : OWN_COLUMNS;
    Chunk of_line[LINES];

    template <class Source>
    DEVICE void read(const Source& lines, u32 chunk) {
        UNROLL for (u32 i = 0; i < LINES; ++i) {
            of_line[i] = lines.at(AXIS == Axis::Rows ? own_row(i) : own_column(i), chunk);
        }
    }
};

DEVICE void multiply_add(Sums& sums, const Operand<Axis::Rows>& left,
                         const Operand<Axis::Columns>& right) {
    UNROLL for (u32 word = 0; word < sizeof(Chunk) / sizeof(u32); ++word) {
        UNROLL for (u32 i = 0; i < OWN_ROWS * OWN_COLUMNS; ++i) {
            const u32 a = left.of_line[i / OWN_COLUMNS][word];
            const u32 b = right.of_line[i % OWN_COLUMNS][word];
            sums.at[i] = LATIMER_HALVES ? add_dot_of_pairs(sums.at[i], a, b)
                                         : sums.at[i] + from_bits(a) * from_bits(b);
        }
    }
}

constexpr u32 FETCH_CHUNKS = STEP_CHUNKS;
template <Axis AXIS>
using Fetched = Operand<AXIS>;

// Each of the lanes that own a row brings one word of its chunk.
DEVICE Operand<Axis::Rows> as_operand(const Sums* row, u32 chunk) {
    const Sums& sums = row[chunk * CHUNK_REALS / FRAGMENT];
    Operand<Axis::Rows> operand;
    UNROLL for (u32 r = 0; r < OWN_ROWS; ++r) {
        const float* own =
            sums.at + r * OWN_COLUMNS + chunk * CHUNK_REALS % FRAGMENT / LANES_ACROSS;
        const u32 word = LATIMER_HALVES ? to_pair(own[0], own[1]) : to_bits(own[0]);
        operand.of_line[r] =
            Chunk{from_quad<0>(word), from_quad<1>(word), from_quad<2>(word), from_quad<3>(word)};
    }
    return operand;
}

DEVICE u32 depth_of(u32 column) {
    return LATIMER_HALVES ? (column & ~7u) | column % 4 * 2 | column % 8 / 4 : column;
}
