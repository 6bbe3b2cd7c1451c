// Weights in 8 bits.
//
// Layout: a byte is a quantised value from -127 to 127, plus 128. The four of a word are in the
// order 0, 2, 1, 3, so that a mask leaves two neighbours in its halves. Rows start at multiples of
// 16 bytes, and each has a scale.
// Work: `dequantise` has a thread for each cell of y.

// Putting a byte in the low bits of 2^23 is quicker than converting it.
DEVICE float quant_in(u32 word, u32 index) {
    const u32 byte = word >> (index % 2 * 16 + index / 2 * 8) & 0xFF;
    return from_bits(0x4B000000 | byte) - (0x1p23f + 128.0f);
}

// The `index`-th word of Reals that `quants` make.
DEVICE u32 reals_in(const u32* quants, u32 index) {
#if LATIMER_REAL == LATIMER_FLOAT16
    // Likewise with 2^10, two at a time.
    const u32 bytes = quants[index / 2] >> index % 2 * 8 & 0x00FF00FF;
    return difference_of_pairs(0x64006400 | bytes, 0x64806480);
#elif LATIMER_REAL == LATIMER_BFLOAT16
    // It has room for seven bits above 2^7. Without the eighth, 2^8 is taken off instead of 2^7.
    const u32 bytes = quants[index / 2] >> index % 2 * 8;
    const u32 seven = bytes & 0x007F007F, eighth = bytes & 0x00800080;
    return difference_of_pairs(0x43004300 | seven, 0x43804380 ^ eighth);
#else
    return to_bits(quant_in(quants[0], index));
#endif
}

// Rows of quantised values as the lines of an operand. Whatever lies past either end repeats what
// is there, so that loads need no branch.
struct GlobalQuants {
    // A chunk of bytes makes this many chunks of Reals, each from WORDS of it.
    static constexpr u32 SPREAD = sizeof(Real), WORDS = CHUNK_REALS / 4;

    const unsigned char* first;
    u32 stride, offset, count, end_chunk;

    // Both `chunk` and `end_chunk` count chunks of bytes. Widening here would wait for the load.
    DEVICE Chunk at(u32 line, u32 chunk) const {
        const unsigned char* row = first + u64(smaller(offset + line, count - 1)) * stride;
        return reinterpret_cast<const Chunk*>(row)[smaller(chunk, end_chunk - 1)];
    }

    // One `part` of an operand that was read from here, in Reals, which hold any 8-bit value
    // exactly.
    DEVICE static Fetched<Axis::Columns> usable(Fetched<Axis::Columns> operand, u32 part) {
        static_assert(alignof(decltype(operand)) >= alignof(Chunk));
        Chunk* chunks = reinterpret_cast<Chunk*>(&operand);
        UNROLL for (u32 i = 0; i < sizeof(operand) / sizeof(Chunk); ++i) {
            const u32 quants[] = {chunks[i][part * WORDS], chunks[i][part * WORDS + WORDS - 1]};
            chunks[i] = Chunk{reals_in(quants, 0), reals_in(quants, 1), reals_in(quants, 2),
                              reals_in(quants, 3)};
        }
        return operand;
    }

    DEVICE GlobalQuants from(u32 line) const {
        return {first, stride, offset + line, count, end_chunk};
    }
};

// Writes the rows that `entries` name, or if that is null all of them, as numbers times `scale`.
KERNEL(CELL_THREADS)
dequantise(View quants, const float* scales, View y, const u32* entries, float scale,
           Extent extent) {
    const Cell cell = extent.own_cell();
    await_previous_kernel();
    if (cell.row >= extent.rows) return;
    const u32 row = entries ? entries[cell.row] : cell.row;
    const unsigned char* own = quants.at<unsigned char>(row, cell.column);
    const auto words = read_pack<OCTET / 4>(reinterpret_cast<const u32*>(own));
    Octet octet;
    UNROLL for (u32 i = 0; i < OCTET; ++i) {
        octet.at[i] = quant_in(words.at[i / 4], i % 4) * scales[row] * scale;
    }
    y.set(cell, octet);
}
