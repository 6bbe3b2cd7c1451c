// A wave's matmul of 16 rows by 16 columns, on whatever matrix instructions the card has.
//
// Both operands are lines, one for each row or column of the result, so the result is
// left * transpose(right). Each of the files included below defines:
//
//   STEP_CHUNKS             how many chunks of a line one multiply_add consumes
//   UNROLL_STEPS            how far to unroll a line's steps, given the registers that each takes
//   Operand<Axis>           a lane's share of one step of 16 lines, which `read` takes from Lines
//   FETCH_CHUNKS, Fetched   the same for an operand that comes straight from device memory
//   Sums                    a lane's share of the result: at[r * OWN_COLUMNS + c], as floats
//   own_row, own_column     where those OWN_ROWS by OWN_COLUMNS sums lie among the 16 by 16
//   ROW_PARTNERS            the bits of a lane's number in which the owners of one row differ
//   multiply_add            sums += left * transpose(right)
//   as_operand              one step of a row of results, as the left operand of another matmul
//   depth_of                where in its lines that operand has each column of the results
//
// With READS_TRANSPOSED, `read_transposed` takes an operand from Lines that run the other way.
// With HAS_LOW_FRAGMENT, LowRows and LowSums are a cheaper Fetched and Sums for eight rows.
//
// Every lane of a wave must reach each of these functions. A sum depends on its own two lines
// alone, and takes their numbers in an order that is the same wherever it lies.

constexpr u32 FRAGMENT = 16;

constexpr u32 CHUNK_REALS = sizeof(Chunk) / sizeof(Real);

// A line is as wide as the banks of shared memory, and as a cache line.
constexpr u32 LINE_CHUNKS = 8;
constexpr u32 LINE_REALS = LINE_CHUNKS * CHUNK_REALS;

// Each of eight adjacent lines stores its chunks in another order. Eight lanes then meet in no
// bank, whether they walk along a line or across the lines, and no padding is needed.
struct Lines {
    Chunk* chunks;

    // An aggregate could become a constant, which may not hold an address in shared memory.
    DEVICE explicit Lines(Chunk* first) : chunks(first) {}

    DEVICE Chunk& at(u32 line, u32 chunk) const {
        return chunks[line * LINE_CHUNKS + (chunk ^ line % LINE_CHUNKS)];
    }

    // `line` is a multiple of eight.
    DEVICE Lines from(u32 line) const { return Lines(chunks + line * LINE_CHUNKS); }
};

// Rows in device memory, as the lines of an operand. Whatever lies past either end is zero.
struct GlobalLines {
    const Real* first;
    u32 stride;
    int count;
    u32 end_chunk;

    DEVICE Chunk at(u32 line, u32 chunk) const {
        Chunk own = {};
        if (int(line) < count && chunk < end_chunk) {
            own = reinterpret_cast<const Chunk*>(first + u64(line) * stride)[chunk];
        }
        return own;
    }

    DEVICE GlobalLines from(u32 line) const {
        return {first + u64(line) * stride, stride, count - int(line), end_chunk};
    }
};

// Whether an operand's lines are the rows of the result or its columns.
enum class Axis { Rows, Columns };

#if defined(LATIMER_MFMA)
#include "fragment_mfma.hip"
#elif defined(LATIMER_WMMA) && LATIMER_HALVES
#include "fragment_wmma.hip"
#elif defined(LATIMER_MMA) && LATIMER_HALVES
#include "fragment_mma.hip"
#else
#include "fragment_plain.hip"
#endif

#if !defined(HAS_LOW_FRAGMENT)
using LowRows = Fetched<Axis::Rows>;
using LowSums = Sums;
#endif

// Visits the row, the column and the value of each of a lane's sums.
template <class Visit>
DEVICE void each_sum(const Sums& sums, Visit visit) {
    UNROLL for (u32 s = 0; s < OWN_ROWS * OWN_COLUMNS; ++s) {
        visit(own_row(s / OWN_COLUMNS), own_column(s % OWN_COLUMNS), sums.at[s]);
    }
}

constexpr u32 STEP_REALS = STEP_CHUNKS * CHUNK_REALS;

// Combines a value of each lane that owns part of the same row, and gives the result to them all.
template <class Op>
DEVICE float across_row(float x) {
    UNROLL for (u32 mask = 1; mask < WAVE; mask *= 2) {
        if (mask & ROW_PARTNERS) x = Op::of(x, shuffle_xor(x, mask));
    }
    return x;
}

// Rows of WIDTH floats in shared memory. Whatever the fragment's layout, passing through a sheet
// gives each thread whole cells. As in Lines, rows differ in the order of their chunks.
template <u32 WIDTH>
struct Sheet {
    float* floats;

    DEVICE explicit Sheet(void* first) : floats(static_cast<float*>(first)) {}

    DEVICE float& at(u32 row, u32 column) const {
        return floats[row * WIDTH + (column ^ row % (WIDTH % 32 ? 4 : 8) * 4)];
    }

    // Sets down a fragment with its corner at `row` and `column`.
    template <class AnySums>
    DEVICE void set(u32 row, u32 column, const AnySums& sums) const {
        each_sum(sums, [&](u32 r, u32 c, float sum) { at(row + r, column + c) = sum; });
    }

    DEVICE Octet get(u32 row, u32 column) const {
        Octet octet;
        UNROLL for (u32 i = 0; i < OCTET; i += 4) {
            write_pack(octet.at + i, read_pack<4>(&at(row, column + i)));
        }
        return octet;
    }
};
