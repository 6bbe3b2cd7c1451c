// Sums and maxima across the lanes of a wave and the threads of a block.

DEVICE u32 lane_index() { return thread_index() % WAVE; }
DEVICE u32 wave_index() { return thread_index() / WAVE; }

DEVICE float shuffle_xor(float x, u32 mask) { return from_bits(shuffle_xor(to_bits(x), mask)); }

DEVICE u64 shuffle_xor(u64 x, u32 mask) {
    return u64(shuffle_xor(u32(x >> 32), mask)) << 32 | shuffle_xor(u32(x), mask);
}

struct Sum {
    DEVICE static float of(float a, float b) { return a + b; }
};

struct Max {
    template <class T>
    DEVICE static T of(T a, T b) {
        return larger(a, b);
    }
};

// A maximum of floats in one instruction, which passes over a NaN.
struct LargerNumber {
    DEVICE static float of(float a, float b) { return larger_number(a, b); }
};

// Combines each aligned run of LANES lanes, and gives the result to all of them.
template <class Op, u32 LANES = WAVE, class T>
DEVICE T across_lanes(T x) {
    UNROLL for (u32 mask = LANES / 2; mask > 0; mask /= 2) x = Op::of(x, shuffle_xor(x, mask));
    return x;
}

// Combines a whole block, and gives the result to every thread. It is a barrier too.
template <class Op, u32 THREADS, class T>
DEVICE T across_block(T x) {
    constexpr u32 WAVES = THREADS / WAVE;
    SHARED T of_wave[WAVES];
    x = across_lanes<Op>(x);
    if (lane_index() == 0) of_wave[wave_index()] = x;
    barrier();
    x = of_wave[lane_index() % WAVES];
    barrier();
    return across_lanes<Op, WAVES>(x);
}

// Sums each of COUNT values over a wave, and returns sum `lane / (WAVE / COUNT)` to each lane.
// Partners keep opposite halves at every step, so it takes about one shuffle for each value.
template <u32 COUNT, u32 LANES = WAVE>
DEVICE float sum_each_across_wave(const float (&values)[COUNT]) {
    if constexpr (COUNT == 1) {
        return across_lanes<Sum, LANES>(values[0]);
    } else {
        const bool upper = lane_index() & (LANES / 2);
        float kept[COUNT / 2];
        UNROLL for (u32 i = 0; i < COUNT / 2; ++i) {
            const float low = values[i], high = values[COUNT / 2 + i];
            kept[i] = (upper ? high : low) + shuffle_xor(upper ? low : high, LANES / 2);
        }
        return sum_each_across_wave<COUNT / 2, LANES / 2>(kept);
    }
}
