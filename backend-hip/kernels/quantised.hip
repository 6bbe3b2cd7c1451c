// A linear layer's weight in any of its formats, and how it becomes an operand in registers.
//
// Layout: rows start at multiples of 16 bytes. A word has its even quantised values in its lower
// half and its odd ones in its upper, so a shift and a mask leave two adjacent ones.
// - In 8 bits, a byte is a value from -127 to 127, plus 128. Each row has a float for its scale.
// - In 4 bits, a chunk is a group of 32. Its scale is a Real, which a zero point in 16 bits may
//   follow. Those lie as [FRAGMENT rows][group][row].
// Work: `dequantise` has a thread for each cell of y.

// The bits of a number. Quantised weights go only with halves.
enum class Format : u32 { Int4 = 4, Int8 = 8, Reals = 8 * sizeof(Real) };

// A kernel that is launched only with halves is empty with floats.
#if LATIMER_HALVES
#define WITH_HALVES(...) __VA_ARGS__
#else
#define WITH_HALVES(...) (void)p
#endif

// A chunk of a weight makes this many chunks of Reals.
DEVICE constexpr u32 spread_of(Format format) { return u32(Format::Reals) / u32(format); }

// The `index`-th pair of 8-bit values in a word, as halves, which hold them exactly.
DEVICE u32 pair_of_bytes(u32 word, u32 index) {
    const u32 bytes = word >> index * 8;
#if LATIMER_REAL == LATIMER_BFLOAT16
    // It has room for seven bits above 2^7. Without the eighth, 2^8 is taken off instead of 2^7.
    return difference_of_pairs(with_bits_of(0x43004300, bytes, 0x007F007F),
                               with_bits_of(0x43804380, bytes, 0x00800080));
#else
    // Putting a byte in the low bits of 2^10 is quicker than converting it.
    return difference_of_pairs(with_bits_of(0x64006400, bytes, 0x00FF00FF), 0x64806480);
#endif
}

DEVICE Chunk widen_bytes(u32 low, u32 high) {
    return Chunk{pair_of_bytes(low, 0), pair_of_bytes(low, 1), pair_of_bytes(high, 0),
                 pair_of_bytes(high, 1)};
}

// The scale and the zero point of a group, each in both halves of a word.
struct GroupScale {
    // The power of two whose lowest bit is worth one.
    static constexpr u32 BASE = LATIMER_REAL == LATIMER_BFLOAT16 ? 0x43004300 : 0x64006400;

    u32 scale, zero;

    DEVICE Chunk widen(u32 word) const {
        const auto pair = [&](u32 index) {
            const u32 raised = with_bits_of(BASE, word >> index * 4, 0x000F000F);
            return product_of_pairs(difference_of_pairs(raised, BASE | zero), scale);
        };
        return Chunk{pair(0), pair(1), pair(2), pair(3)};
    }
};

struct Weight {
    const Chunk* chunks;
    // Null for Reals.
    const u32* scales;
    // From one row to the next, in chunks.
    u32 stride;
    Format format;
    u32 has_zero_points;

    DEVICE const Chunk* row(u32 output) const { return chunks + u64(output) * stride; }
    DEVICE float row_scale(u32 output) const { return from_bits(scales[output]); }

    // Without zero points, two rows share such a word.
    DEVICE const u32* group_word(u32 output, u32 group) const {
        const u32 index = (output / FRAGMENT * stride + group) * FRAGMENT + output % FRAGMENT;
        return scales + (index >> (1 - has_zero_points));
    }

    DEVICE GroupScale group_scale(u32 word, u32 output) const {
        const u32 scale = has_zero_points || output % 2 == 0 ? word & 0xFFFF : word >> 16;
        return {scale * 0x00010001, has_zero_points ? (word >> 16) * 0x00010001 : 0x00080008};
    }

    // Asks for the chunks from `start` to `end` of the FRAGMENT rows from `first` on, or of as many
    // as there are. Each of the block's first threads takes a row.
    DEVICE void prefetch_rows(u32 first, u32 outputs, u32 start, u32 end) const {
        const u32 own = first + thread_index();
        if (thread_index() >= FRAGMENT || own >= outputs) return;
        prefetch(row(own) + start, (end - start) * sizeof(Chunk));
        if (format == Format::Int4 && own == first) {
            prefetch(group_word(first, start), (end - start) * FRAGMENT * (2 << has_zero_points));
        }
    }
};

// The lines of an operand, whose chunks a function gives.
template <class At>
struct LinesBy {
    At at;
};

// One load of a fragment's outputs. It waits in registers as it is stored, since widening it would
// wait for the load.
template <Format FORMAT>
struct HeldWeights {
    using Right = Fetched<Axis::Columns>;
    static constexpr u32 CHUNKS = sizeof(Right) / sizeof(Chunk);

    Chunk chunks[CHUNKS];
    u32 group_words[CHUNKS];

    // `make` gives each of the lane's chunks, from its index among those, its line and its place.
    template <class Make>
    DEVICE static Right operand(u32 chunk, Make make) {
        u32 index = 0;
        const auto at = [&](u32 line, u32 place) { return make(index++, line, place); };
        Right right = {};
        right.read(LinesBy<decltype(at)>{at}, chunk);
        return right;
    }

    // Whatever lies past `outputs` or `end` repeats what is there, so that loads need no branch.
    DEVICE void fetch(const Weight& weight, u32 first, u32 outputs, u32 chunk, u32 end) {
        operand(chunk, [&](u32 i, u32 line, u32 place) {
            const u32 output = smaller(first + line, outputs - 1), own = smaller(place, end - 1);
            chunks[i] = weight.row(output)[own];
            if (FORMAT == Format::Int4) group_words[i] = *weight.group_word(output, own);
            return Chunk{};
        });
    }

    // One of the chunks of Reals that each of its chunks makes. An 8-bit row is still to be scaled.
    DEVICE Right widened(const Weight& weight, u32 part) const {
        return operand(0, [&](u32 i, u32 line, u32) -> Chunk {
            const Chunk own = chunks[i];
            if (FORMAT == Format::Int8) {
                return widen_bytes(own[2 * part % 4], own[2 * part % 4 + 1]);
            }
            if (FORMAT == Format::Reals) return own;
            return weight.group_scale(group_words[i], line).widen(own[part]);
        });
    }
};

#if IN_UNIT(ROWS)
// Writes the rows that `entries` name, or if that is null all of them, as numbers times `scale`.
KERNEL(CELL_THREADS)
dequantise(Weight weight, View y, const u32* entries, float scale, Extent extent) {
    const Cell cell = extent.own_cell();
    const bool busy = cell.row < extent.rows;
    const u32 row = busy && entries ? entries[cell.row] : cell.row, index = cell.column / OCTET;
    const u32* words = reinterpret_cast<const u32*>(weight.row(row));
    Chunk pairs = {};
    if (busy && weight.format == Format::Int4) {
        pairs = weight.group_scale(*weight.group_word(row, index / 4), row).widen(words[index]);
    } else if (busy) {
        const auto own = read_pack<2>(words + 2 * index);
        pairs = widen_bytes(own.at[0], own.at[1]);
        scale *= weight.row_scale(row);
    }
    Octet octet = widen_pairs(pairs);
    UNROLL for (u32 i = 0; i < OCTET; ++i) octet.at[i] *= scale;
    await_previous_kernel();
    if (busy) y.set(cell, octet);
}
#endif
