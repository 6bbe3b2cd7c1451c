// The fragment on NVIDIA's tensor cores, for halves. An instruction covers eight of its columns.

constexpr u32 STEP_CHUNKS = 2;
#define UNROLL_STEPS UNROLL
#define READS_TRANSPOSED
constexpr u32 OWN_ROWS = 2, OWN_COLUMNS = 4, ROW_PARTNERS = 3;

struct Sums {
    float at[OWN_ROWS * OWN_COLUMNS];
};

DEVICE u32 own_row(u32 r) { return r * 8 + lane_index() / 4; }
DEVICE u32 own_column(u32 c) { return c / 2 * 8 + lane_index() % 4 * 2 + c % 2; }

// Two halves from each of four squares of 8 lines by one chunk. The instruction wants the squares
// of rows in the order down and then along, and those of columns along and then down.
template <Axis AXIS>
struct Operand {
    u32 pairs[4];

    // Eight lanes name the lines of each square.
    DEVICE static u32 own_square(Lines lines, u32 chunk, bool down_first) {
        const u32 lane = lane_index(), first = lane / 8 % 2, second = lane / 16;
        const u32 down = down_first ? first : second, along = down_first ? second : first;
        return u32(__cvta_generic_to_shared(&lines.at(down * 8 + lane % 8, chunk + along)));
    }

    DEVICE void read(Lines lines, u32 chunk) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                     : "r"(own_square(lines, chunk, AXIS == Axis::Rows))
                     : "memory");
    }

    // The step is 16 of `lines`, and the operand's own lines are the two chunks from `chunk`.
    DEVICE void read_transposed(Lines lines, u32 chunk) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                     : "r"(own_square(lines, chunk, AXIS == Axis::Columns))
                     : "memory");
    }
};

DEVICE void multiply_add(Sums& sums, const Operand<Axis::Rows>& left,
                         const Operand<Axis::Columns>& right) {
    UNROLL for (u32 side = 0; side < 2; ++side) {
        float *upper = sums.at + 2 * side, *lower = upper + OWN_COLUMNS;
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." PTX_HALF "." PTX_HALF ".f32 "
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
                     : "r"(left.pairs[0]), "r"(left.pairs[1]), "r"(left.pairs[2]),
                       "r"(left.pairs[3]), "r"(right.pairs[2 * side]),
                       "r"(right.pairs[2 * side + 1]));
    }
}

// A lane loads a whole chunk from each of its two lines, and spends them on two steps. A step's
// numbers are thus not adjacent in the line, which is harmless since both operands agree.
constexpr u32 FETCH_CHUNKS = 4;

template <Axis AXIS>
struct Fetched {
    Chunk upper, lower;

    template <class Source>
    DEVICE void read(const Source& lines, u32 chunk) {
        upper = lines.at(own_row(0), chunk + lane_index() % 4);
        lower = lines.at(own_row(1), chunk + lane_index() % 4);
    }

    DEVICE Operand<AXIS> step(u32 s) const {
        const u32 i = 2 * s;
        if (AXIS == Axis::Rows) return {{upper[i], lower[i], upper[i + 1], lower[i + 1]}};
        return {{upper[i], upper[i + 1], lower[i], lower[i + 1]}};
    }
};

DEVICE void multiply_add(Sums& sums, const Fetched<Axis::Rows>& left,
                         const Fetched<Axis::Columns>& right) {
    UNROLL for (u32 s = 0; s < 2; ++s) multiply_add(sums, left.step(s), right.step(s));
}

// With the operands swapped, one instruction covers all the columns of eight rows.
#define HAS_LOW_FRAGMENT

struct LowRows {
    Chunk own;

    template <class Source>
    DEVICE void read(const Source& lines, u32 chunk) {
        own = lines.at(own_row(0), chunk + lane_index() % 4);
    }
};

struct LowSums {
    float at[4];
};

DEVICE void multiply_add(LowSums& sums, const LowRows& left, const Fetched<Axis::Columns>& right) {
    UNROLL for (u32 i = 0; i < 4; i += 2) {
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." PTX_HALF "." PTX_HALF ".f32 "
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(sums.at[0]), "+f"(sums.at[1]), "+f"(sums.at[2]), "+f"(sums.at[3])
                     : "r"(right.upper[i]), "r"(right.lower[i]), "r"(right.upper[i + 1]),
                       "r"(right.lower[i + 1]), "r"(left.own[i]), "r"(left.own[i + 1]));
    }
}

template <class Visit>
DEVICE void each_sum(const LowSums& sums, Visit visit) {
    UNROLL for (u32 i = 0; i < 4; ++i) visit(own_column(i % 2), own_row(i / 2), sums.at[i]);
}

DEVICE Operand<Axis::Rows> as_operand(const Sums* row, u32 chunk) {
    const float* at = row[chunk / STEP_CHUNKS].at;
    return {{to_pair(at[0], at[1]), to_pair(at[4], at[5]), to_pair(at[2], at[3]),
             to_pair(at[6], at[7])}};
}
