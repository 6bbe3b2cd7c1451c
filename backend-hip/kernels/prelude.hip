// Everything that differs between vendors, but for the matrix instructions of `fragment_*.hip`. No
// other file may name a vendor's builtin, and none a vendor's header.
//
// Blocks are one-dimensional, and a whole number of waves at either width. Every lane of a wave
// must reach a shuffle, and every thread of a block a barrier.
//
// On some cards a kernel starts while the one before it is still running. So every thread calls
// `await_previous_kernel` before it writes device memory or reads any that that kernel may write.
// Until then it can `prefetch` whole, aligned chunks of anything into the cache.

using u32 = unsigned int;
using u64 = unsigned long long;

#if defined(__AMDGCN__)

// A host compiler that runs this section for tests brings its own.
#ifndef KERNEL
#define KERNEL(threads) \
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, threads))) void
#define DEVICE __attribute__((device, always_inline)) inline
#define SHARED __attribute__((shared))
#endif

#define CROWDED_KERNEL(threads, blocks) KERNEL(threads)

#if defined(__GFX9__)
constexpr u32 WAVE = 64;
#else
constexpr u32 WAVE = 32;
#endif

// Targets are listed one by one, since later members of a family have other instructions.
#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
#define LATIMER_MFMA
#elif defined(__gfx1100__) || defined(__gfx1101__) || defined(__gfx1102__) || \
    defined(__gfx1103__) || defined(__gfx1150__) || defined(__gfx1151__) ||   \
    defined(__gfx1152__) || defined(__gfx1153__)
#define LATIMER_WMMA 3
#elif defined(__gfx1200__) || defined(__gfx1201__)
#define LATIMER_WMMA 4
#elif defined(__gfx906__) || defined(__gfx1011__) || defined(__gfx1012__) || \
    defined(__gfx1030__) || defined(__gfx1031__) || defined(__gfx1032__) ||  \
    defined(__gfx1033__) || defined(__gfx1034__) || defined(__gfx1035__) || defined(__gfx1036__)
#define LATIMER_DOT
#endif

// The matrix instructions of gfx90a take a subnormal half for zero.
#if defined(__gfx90a__) && LATIMER_REAL == LATIMER_FLOAT16
#define LATIMER_FLUSHES_HALVES
#endif

DEVICE u32 thread_index() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE u32 block_x() { return __builtin_amdgcn_workgroup_id_x(); }
DEVICE u32 block_y() { return __builtin_amdgcn_workgroup_id_y(); }
DEVICE u32 block_z() { return __builtin_amdgcn_workgroup_id_z(); }

DEVICE void barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

DEVICE void await_previous_kernel() {}
DEVICE void prefetch(const void*, u32) {}
DEVICE void prefetch_line(const void*) {}

// Adds one to a word of shared memory, and returns what it was.
DEVICE u32 take_number(u32& counter) { return __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED); }

// A pointer that was read from memory could point anywhere, and would be followed by flat
// instructions, which also wait for LDS.
template <class T>
DEVICE T* in_device_memory(T* pointer) {
    return (T*)(__attribute__((address_space(1))) T*)reinterpret_cast<u64>(pointer);
}

// A move within each row of 16 lanes. Unlike `ds_bpermute`, it does not go through LDS.
template <int CONTROL>
DEVICE u32 dpp(u32 x) {
    return u32(__builtin_amdgcn_update_dpp(0, int(x), CONTROL, 0xF, 0xF, true));
}

// The control that gives lanes 0 to 3 of each quad the values of lanes a to d.
constexpr int quad_order(int a, int b, int c, int d) { return a | b << 2 | c << 4 | d << 6; }

// The value of lane LANE of each four.
template <int LANE>
DEVICE u32 from_quad(u32 x) {
    return dpp<quad_order(LANE, LANE, LANE, LANE)>(x);
}

// `mask` is a power of two, and a constant once loops are unrolled.
DEVICE u32 shuffle_xor(u32 x, u32 mask) {
    constexpr int MIRROR_EIGHT = 0x141, ROTATE_BY_EIGHT = 0x128;
    switch (mask) {
        case 1: return dpp<quad_order(1, 0, 3, 2)>(x);
        case 2: return dpp<quad_order(2, 3, 0, 1)>(x);
        case 4: return dpp<quad_order(3, 2, 1, 0)>(dpp<MIRROR_EIGHT>(x));
        case 8: return dpp<ROTATE_BY_EIGHT>(x);
    }
#if defined(__GFX9__)
    return u32(__builtin_amdgcn_ds_bpermute(int((thread_index() % WAVE ^ mask) * 4), int(x)));
#else
    // Each lane names the same lane of the other row.
    return __builtin_amdgcn_permlanex16(x, x, 0x76543210, 0xFEDCBA98, false, false);
#endif
}

// What a lane moves in one instruction. Clang would copy a struct through private memory.
typedef u32 Chunk __attribute__((vector_size(16), may_alias));

#if LATIMER_REAL != LATIMER_BFLOAT16
using Half = _Float16;
DEVICE float from_half(Half x) { return float(x); }
DEVICE Half to_half(float x) { return Half(x); }
DEVICE float low_half(u32 pair) { return __builtin_bit_cast(Half, short(pair)); }

typedef Half Pair __attribute__((vector_size(4)));

DEVICE u32 to_pair(float low, float high) {
    return __builtin_bit_cast(u32, Pair{Half(low), Half(high)});
}

// `a` and `b` are two halves each.
DEVICE u32 difference_of_pairs(u32 a, u32 b) {
    return __builtin_bit_cast(u32, __builtin_bit_cast(Pair, a) - __builtin_bit_cast(Pair, b));
}

DEVICE u32 product_of_pairs(u32 a, u32 b) {
    return __builtin_bit_cast(u32, __builtin_bit_cast(Pair, a) * __builtin_bit_cast(Pair, b));
}

DEVICE float add_dot_of_pairs(float sum, u32 a, u32 b) {
    const Pair x = __builtin_bit_cast(Pair, a), y = __builtin_bit_cast(Pair, b);
#if defined(LATIMER_DOT)
    return __builtin_amdgcn_fdot2(x, y, sum, false);
#else
    return sum + float(x[0]) * float(y[0]) + float(x[1]) * float(y[1]);
#endif
}
#endif

// Flips those bits of `base` that are set in both `x` and `mask`.
DEVICE u32 with_bits_of(u32 base, u32 x, u32 mask) { return base ^ (x & mask); }

DEVICE u32 to_bits(float x) { return __builtin_bit_cast(u32, x); }
DEVICE float from_bits(u32 bits) { return __builtin_bit_cast(float, bits); }

DEVICE float magnitude(float x) { return __builtin_fabsf(x); }
DEVICE float exponential(float x) { return __builtin_expf(x); }
DEVICE float logarithm(float x) { return __builtin_logf(x); }
DEVICE float square_root(float x) { return __builtin_sqrtf(x); }
DEVICE float sine(float x) { return __builtin_sinf(x); }
DEVICE float cosine(float x) { return __builtin_cosf(x); }
DEVICE double nearest_whole(double x) { return __builtin_rint(x); }
DEVICE float fused_sum(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
DEVICE float larger_number(float a, float b) { return __builtin_fmaxf(a, b); }

// These three are one instruction each. They may be off by two bits, and flush subnormal numbers.
DEVICE float reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }
DEVICE float inverse_square_root(float x) { return __builtin_amdgcn_rsqf(x); }
#if __has_builtin(__builtin_amdgcn_exp2f)
DEVICE float power_of_two(float x) { return __builtin_amdgcn_exp2f(x); }
#else
DEVICE float power_of_two(float x) { return __builtin_exp2f(x); }
#endif

#elif defined(__CUDA_ARCH__)

#define KERNEL(threads) extern "C" __global__ __launch_bounds__(threads) void
// Takes so few registers that `blocks` blocks fit on a multiprocessor.
#define CROWDED_KERNEL(threads, blocks) \
    extern "C" __global__ __launch_bounds__(threads, blocks) void
#define DEVICE __device__ __forceinline__
#define SHARED __shared__

constexpr u32 WAVE = 32;

#if __CUDA_ARCH__ >= 800
#define LATIMER_MMA
#endif
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) && LATIMER_HALVES
#define LATIMER_WGMMA
#endif

DEVICE u32 thread_index() { return threadIdx.x; }
DEVICE u32 block_x() { return blockIdx.x; }
DEVICE u32 block_y() { return blockIdx.y; }
DEVICE u32 block_z() { return blockIdx.z; }

DEVICE void barrier() { __syncthreads(); }

#if __CUDA_ARCH__ >= 900
DEVICE void await_previous_kernel() {
    // Letting the next kernel start only now keeps later ones from crowding the card.
    asm volatile("griddepcontrol.wait;\n griddepcontrol.launch_dependents;" ::: "memory");
}

DEVICE void prefetch(const void* first, u32 bytes) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(bytes));
}

DEVICE void prefetch_line(const void* within) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(within));
}
#else
DEVICE void await_previous_kernel() {}
DEVICE void prefetch(const void*, u32) {}
DEVICE void prefetch_line(const void*) {}
#endif

DEVICE u32 take_number(u32& counter) { return atomicAdd(&counter, 1u); }

template <class T>
DEVICE T* in_device_memory(T* pointer) {
    return pointer;
}

template <int LANE>
DEVICE u32 from_quad(u32 x) {
    return __shfl_sync(~0u, x, LANE, 4);
}

DEVICE u32 shuffle_xor(u32 x, u32 mask) { return __shfl_xor_sync(~0u, x, mask); }

struct alignas(16) Chunk {
    u32 words[4];

    DEVICE u32 operator[](u32 index) const { return words[index]; }
};

#if LATIMER_REAL == LATIMER_BFLOAT16
#define PTX_HALF "bf16"

#if defined(LATIMER_MMA)
DEVICE u32 difference_of_pairs(u32 a, u32 b) {
    constexpr u32 MINUS_ONES = 0xBF80BF80;
    asm("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(a) : "r"(b), "r"(MINUS_ONES));
    return a;
}

DEVICE u32 product_of_pairs(u32 a, u32 b) {
    constexpr u32 MINUS_ZEROS = 0x80008000;
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(MINUS_ZEROS));
    return a;
}
#endif
#else
#define PTX_HALF "f16"

struct Half {
    unsigned short bits;
};

DEVICE float from_half(Half x) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}

DEVICE Half to_half(float x) {
    Half rounded;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(rounded.bits) : "f"(x));
    return rounded;
}

DEVICE float low_half(u32 pair) { return from_half({static_cast<unsigned short>(pair)}); }

#if __CUDA_ARCH__ >= 530
DEVICE u32 difference_of_pairs(u32 a, u32 b) {
    asm("sub.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

DEVICE u32 product_of_pairs(u32 a, u32 b) {
    asm("mul.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}
#else
DEVICE u32 difference_of_pairs(u32 a, u32 b) {
    return to_half(low_half(a) - low_half(b)).bits |
           to_half(low_half(a >> 16) - low_half(b >> 16)).bits << 16;
}

DEVICE u32 product_of_pairs(u32 a, u32 b) {
    return to_half(low_half(a) * low_half(b)).bits |
           to_half(low_half(a >> 16) * low_half(b >> 16)).bits << 16;
}
#endif

DEVICE float add_dot_of_pairs(float sum, u32 a, u32 b) {
    return sum + low_half(a) * low_half(b) + low_half(a >> 16) * low_half(b >> 16);
}
#endif

#if defined(LATIMER_MMA)
DEVICE u32 to_pair(float low, float high) {
    u32 pair;
    asm("cvt.rn." PTX_HALF "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}
#elif LATIMER_REAL != LATIMER_BFLOAT16
DEVICE u32 to_pair(float low, float high) { return to_half(low).bits | to_half(high).bits << 16; }
#endif

// Given two constants, the compiler would take two instructions.
DEVICE u32 with_bits_of(u32 base, u32 x, u32 mask) {
    asm("lop3.b32 %0, %0, %1, %2, 0x6A;" : "+r"(x) : "r"(mask), "r"(base));
    return x;
}

DEVICE u32 to_bits(float x) { return __float_as_uint(x); }
DEVICE float from_bits(u32 bits) { return __uint_as_float(bits); }

DEVICE float magnitude(float x) { return fabsf(x); }
DEVICE float exponential(float x) { return expf(x); }
DEVICE float logarithm(float x) { return logf(x); }
DEVICE float square_root(float x) { return sqrtf(x); }
DEVICE float sine(float x) { return sinf(x); }
DEVICE float cosine(float x) { return cosf(x); }
DEVICE double nearest_whole(double x) { return rint(x); }
DEVICE float fused_sum(float a, float b, float c) { return fmaf(a, b, c); }
DEVICE float larger_number(float a, float b) { return fmaxf(a, b); }

DEVICE float reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

DEVICE float inverse_square_root(float x) {
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

DEVICE float power_of_two(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

#else
#error "the prelude has no section for this compiler"
#endif

// A chunk on its way from device memory to shared memory, or zeros if it is not `present`. It may
// land at any time from `start` until `finish` and then `await_copies` have returned. Without
// ASYNC_COPIES it waits in registers, and so cannot start again before it has finished.
//
// `commit_copies` closes a group of them, and `await_groups` waits for all but the last PENDING.
#if defined(LATIMER_MMA)
constexpr bool ASYNC_COPIES = true;

struct AsyncCopy {
    DEVICE void start(const void* from, Chunk& to, bool present = true) {
        const u32 place = u32(__cvta_generic_to_shared(&to));
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(place),
                     "l"(from), "r"(present ? 16 : 0)
                     : "memory");
    }

    DEVICE void finish(Chunk&) const {}
};

DEVICE void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }
DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <u32 PENDING>
DEVICE void await_groups() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}
#else
constexpr bool ASYNC_COPIES = false;

struct AsyncCopy {
    Chunk held;

    DEVICE void start(const void* from, Chunk&, bool present = true) {
        held = Chunk{};
        if (present) held = *static_cast<const Chunk*>(from);
    }

    DEVICE void finish(Chunk& to) const { to = held; }
};

DEVICE void await_copies() {}
DEVICE void commit_copies() {}

template <u32 PENDING>
DEVICE void await_groups() {}
#endif

// gfx906 widens each `bfloat16` into a register of its own. Left to itself, the compiler widens so
// many at once that they spill. No later work moves up past a `scheduling_barrier`.
#if defined(__gfx906__) && LATIMER_REAL == LATIMER_BFLOAT16
constexpr bool SHORT_OF_REGISTERS = true;
DEVICE void scheduling_barrier() { __builtin_amdgcn_sched_barrier(0); }
#else
constexpr bool SHORT_OF_REGISTERS = false;
DEVICE void scheduling_barrier() {}
#endif

// On gfx906, each of a block's 512 threads gets at most 128 registers.
#if defined(__gfx906__)
constexpr bool FEW_REGISTERS_IN_LARGE_BLOCKS = true;
#else
constexpr bool FEW_REGISTERS_IN_LARGE_BLOCKS = false;
#endif

#define UNROLL _Pragma("unroll")
#define UNROLL_TWICE _Pragma("unroll 2")
#define ROLLED _Pragma("unroll 1")
