// Hopper's warpgroup matrix instructions, for halves. Four adjacent waves issue one together, and
// each gets a row of fragments, laid out as in `fragment_mma.hip`.
//
// Lines that start at a multiple of 1,024 bytes are the instructions' 128-byte swizzle, so they
// read those in place. They run in the background from `begin_warpgroup` until `await_warpgroup`.

#if defined(LATIMER_WGMMA)

DEVICE u64 descriptor_of(Lines lines, u32 chunk) {
    constexpr u64 SWIZZLED = 1ull << 62, EIGHT_LINES_APART = u64(8 * LINE_CHUNKS) << 32;
    const u32 first = u32(__cvta_generic_to_shared(lines.chunks)) % (1 << 18) / sizeof(Chunk);
    return SWIZZLED | EIGHT_LINES_APART | 1 << 16 | (first + chunk);
}

// Each thread calls this between its writes to shared memory and the barrier before they are read.
DEVICE void show_to_warpgroups() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

DEVICE void begin_warpgroup() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void commit_warpgroup() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits for all but the last PENDING commits.
template <u32 PENDING>
DEVICE void await_warpgroup() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from moving the use of some sums across a wait or a beginning.
DEVICE void pin(Sums (&row)[4]) {
    UNROLL for (u32 i = 0; i < 4 * 8; ++i) asm volatile("" : "+f"(row[i / 8].at[i % 8])::"memory");
}

#define IN_OUT(s)                                                                             \
    "+f"(s.at[0]), "+f"(s.at[1]), "+f"(s.at[4]), "+f"(s.at[5]), "+f"(s.at[2]), "+f"(s.at[3]), \
        "+f"(s.at[6]), "+f"(s.at[7])

// One step of each wave's `left` by 64 `columns`, which is written to four fragments or ADDED to
// them. If they are TRANSPOSED, the step is 16 lines.
template <bool ADDED, bool TRANSPOSED>
DEVICE void multiply_64(Sums* sums, const Operand<Axis::Rows>& left, Lines columns, u32 chunk) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32." PTX_HALF "." PTX_HALF
                 "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16,"
                 "%17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31},"
                 "{%32, %33, %34, %35}, %36, %37, 1, 1, %38;"
                 : IN_OUT(sums[0]), IN_OUT(sums[1]), IN_OUT(sums[2]), IN_OUT(sums[3])
                 : "r"(left.pairs[0]), "r"(left.pairs[1]), "r"(left.pairs[2]), "r"(left.pairs[3]),
                   "l"(descriptor_of(columns, chunk)), "n"(int(ADDED)), "n"(int(TRANSPOSED)));
}

#endif
