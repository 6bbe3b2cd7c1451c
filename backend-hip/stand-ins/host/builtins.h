// The builtins of AMD's compiler that move no matrices, for a host compiler.
//
// The threads of a block are fibers, of which one runs at a time. `src/executor` switches them.

#pragma once

namespace stand_in {

// `Stop` in the executor: why a thread gives way.
enum class Stop : unsigned { Barrier = 1, WaveBarrier, Shuffle, Matrix, UnequalCopies };

// `Position` in the executor: where the running thread is.
struct Position {
    unsigned thread, block[3];
    // The card's lanes in a wave, whatever the kernels believe.
    unsigned wave;
    // Goes up whenever the lanes of a wave have all stopped.
    unsigned round;
};

// `MatrixUnit` in the executor: what matrix instructions get wrong, and what they have done.
struct MatrixUnit {
    enum : unsigned { Sound, SwapsLanes, GivesNan } flaw;
    unsigned long long multiply_adds;
};

extern "C" Position stand_in_position;
extern "C" MatrixUnit stand_in_matrix_unit;
extern "C" void stand_in_wait(Stop);

inline unsigned lane() { return stand_in_position.thread & (stand_in_position.wave - 1); }

// Lanes leave operands in one of two buffers. A lane that runs on to its next exchange then
// overwrites nothing that later lanes have yet to read.
inline unsigned buffer() { return stand_in_position.round % 2; }

inline int from_lane(unsigned source, int own) {
    static int offers[2][64];
    int* offered = offers[buffer()];
    offered[lane()] = own;
    stand_in_wait(Stop::Shuffle);
    return offered[source & (stand_in_position.wave - 1)];
}

// The lane that a DPP move reads: by an order for each quad, a row's rotation to the right, or a
// mirror of each eight lanes.
template <unsigned CONTROL>
inline unsigned dpp_source() {
    if constexpr (CONTROL < 0x100) {
        return (lane() & ~3u) | (CONTROL >> lane() % 4 * 2 & 3);
    } else if constexpr (CONTROL > 0x120 && CONTROL < 0x130) {
        return (lane() & ~15u) | ((lane() - CONTROL) & 15);
    } else {
        static_assert(CONTROL == 0x141, "this control is not imitated");
        return lane() ^ 7;
    }
}

// Each lane of a row of 16 has four bits, which name a lane of the other row.
inline unsigned permlanex16_source(unsigned low, unsigned high) {
    return ((lane() & ~15u) ^ 16) | ((lane() & 8 ? high : low) >> lane() % 8 * 4 & 15);
}

template <class Pair>
inline float dot_of_pairs(Pair a, Pair b, float sum) {
    static_assert(sizeof(a) == 4 && sizeof(a[0]) == 2, "the operands are two halves each");
    return float(a[0]) * float(b[0]) + float(a[1]) * float(b[1]) + sum;
}

}  // namespace stand_in

#define __builtin_amdgcn_workitem_id_x() (+::stand_in::stand_in_position.thread)
#define __builtin_amdgcn_workgroup_id_x() (+::stand_in::stand_in_position.block[0])
#define __builtin_amdgcn_workgroup_id_y() (+::stand_in::stand_in_position.block[1])
#define __builtin_amdgcn_workgroup_id_z() (+::stand_in::stand_in_position.block[2])

#define __builtin_amdgcn_fence(order, scope) void()
#define __builtin_amdgcn_sched_barrier(mask) void()
#define __builtin_amdgcn_s_barrier() ::stand_in::stand_in_wait(::stand_in::Stop::Barrier)
#define __builtin_amdgcn_wave_barrier() ::stand_in::stand_in_wait(::stand_in::Stop::WaveBarrier)

#define __builtin_amdgcn_ds_bpermute(address, x) ::stand_in::from_lane(unsigned(address) / 4, x)
#define __builtin_amdgcn_update_dpp(old, x, control, rows, banks, zeroes) \
    ::stand_in::from_lane(::stand_in::dpp_source<control>(), x)
#define __builtin_amdgcn_permlanex16(old, x, low, high, inactive, zeroes) \
    unsigned(::stand_in::from_lane(::stand_in::permlanex16_source(low, high), int(x)))
#define __builtin_amdgcn_readfirstlane(x) ::stand_in::from_lane(0, x)
#define __builtin_amdgcn_rcpf(x) (1.0f / (x))
#define __builtin_amdgcn_rsqf(x) (1.0f / __builtin_sqrtf(x))
#define __builtin_amdgcn_fdot2(a, b, sum, clamp) ::stand_in::dot_of_pairs(a, b, sum)
