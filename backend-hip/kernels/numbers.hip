// Real, the type that matrices, activations and caches are stored in, and arithmetic on scalars.
// Kernels compute in float whatever Real is.

// An absent index or offset.
constexpr u32 NONE = ~0u;

// Starts a running maximum. Unlike minus infinity, it can be subtracted from itself.
constexpr float LOWEST = -3.402823466e38f;

constexpr float LOG2_E = 1.44269504f;

DEVICE float infinity() { return from_bits(0x7F800000); }
DEVICE float not_a_number() { return from_bits(0x7FC00000); }

template <class T>
DEVICE constexpr T smaller(T a, T b) {
    return b < a ? b : a;
}

template <class T>
DEVICE constexpr T larger(T a, T b) {
    return b > a ? b : a;
}

DEVICE constexpr u32 divided_up(u32 a, u32 b) { return (a + b - 1) / b; }

#if LATIMER_REAL == LATIMER_BFLOAT16

// The upper bits of a float. AMD's matrix instructions take them as this type.
using Half = short;

DEVICE float from_half(Half x) { return from_bits(u32(x) << 16); }

DEVICE float low_half(u32 pair) { return from_bits(pair << 16); }

// Ties go to the even number.
DEVICE Half to_half(float x) {
    const u32 bits = to_bits(x == x ? x : not_a_number());
    return Half((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

#if !defined(LATIMER_MMA)
DEVICE u32 to_pair(float low, float high) {
    return (u32(to_half(low)) & 0xFFFF) | u32(to_half(high)) << 16;
}

// Only for differences that are exact, since it does not round.
DEVICE u32 difference_of_pairs(u32 a, u32 b) {
    const float low = from_bits(a << 16) - from_bits(b << 16);
    const float high = from_bits(a & 0xFFFF0000) - from_bits(b & 0xFFFF0000);
    return to_bits(low) >> 16 | to_bits(high);
}

// Only for finite numbers. Ties go away from zero.
DEVICE u32 product_of_pairs(u32 a, u32 b) {
    const float low = from_bits(a << 16) * from_bits(b << 16);
    const float high = from_bits(a & 0xFFFF0000) * from_bits(b & 0xFFFF0000);
    return (to_bits(low) + 0x8000) >> 16 | ((to_bits(high) + 0x8000) & 0xFFFF0000);
}
#endif

DEVICE float add_dot_of_pairs(float sum, u32 a, u32 b) {
    const auto high = [](u32 pair) { return from_bits(pair & 0xFFFF0000); };
    return sum + from_bits(a << 16) * from_bits(b << 16) + high(a) * high(b);
}

#endif

// The nearest number in Real's finite range. A NaN stays one.
DEVICE float saturated(float x) {
    return LATIMER_REAL == LATIMER_FLOAT16 ? smaller(larger(x, -65504.0f), 65504.0f) : x;
}

#if LATIMER_HALVES

using Real = Half;
using RealBits = unsigned short;

DEVICE float widen(Half x) { return from_half(x); }

// Saturation keeps an infinity that is there.
DEVICE void assign(Half& to, float x) {
    to = to_half(magnitude(x) < infinity() ? saturated(x) : x);
}

#else

using Real = float;
using RealBits = u32;

#endif

DEVICE float widen(float x) { return x; }
DEVICE void assign(float& to, float x) { to = x; }

// Adjacent numbers, aligned so that they move up to 16 bytes at a time.
template <class T, u32 COUNT>
struct alignas(sizeof(T) * COUNT < 16 ? sizeof(T) * COUNT : 16) Pack {
    T at[COUNT];
};

// The unit in which kernels walk along a row.
constexpr u32 OCTET = 8;
using Octet = Pack<float, OCTET>;

template <u32 COUNT, class T>
DEVICE Pack<T, COUNT> read_pack(const T* aligned) {
    return *reinterpret_cast<const Pack<T, COUNT>*>(aligned);
}

template <u32 COUNT, class T>
DEVICE void write_pack(T* aligned, Pack<T, COUNT> pack) {
    *reinterpret_cast<Pack<T, COUNT>*>(aligned) = pack;
}

template <class T>
DEVICE Octet widen(const Pack<T, OCTET>& stored) {
    Octet octet;
    UNROLL for (u32 i = 0; i < OCTET; ++i) octet.at[i] = widen(stored.at[i]);
    return octet;
}

template <class T>
DEVICE Octet read_octet(const T* aligned) {
    return widen(read_pack<OCTET>(aligned));
}

template <class T>
DEVICE Pack<T, OCTET> narrow(const Octet& octet) {
    Pack<T, OCTET> stored;
    // One test of them all spares most octets the saturation of each number.
    if constexpr (sizeof(T) == 2 && LATIMER_REAL == LATIMER_FLOAT16) {
        float most = 0.0f;
        UNROLL for (u32 i = 0; i < OCTET; ++i) most = larger_number(most, magnitude(octet.at[i]));
        UNROLL for (u32 i = 0; i < OCTET; ++i) stored.at[i] = to_half(octet.at[i]);
        if (saturated(most) == most) return stored;
    }
    UNROLL for (u32 i = 0; i < OCTET; ++i) assign(stored.at[i], octet.at[i]);
    return stored;
}

// The halves of a chunk.
DEVICE Octet widen_pairs(Chunk pairs) {
    Octet octet;
    UNROLL for (u32 i = 0; i < OCTET; ++i) octet.at[i] = low_half(pairs[i / 2] >> i % 2 * 16);
    return octet;
}

DEVICE void operator+=(Octet& sums, const Octet& summands) {
    UNROLL for (u32 i = 0; i < OCTET; ++i) sums.at[i] += summands.at[i];
}
