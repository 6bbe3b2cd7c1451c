// Layer and root-mean-square normalisation.
//
// Layout: x and y are [rows][width]; scale and shift are vectors.
// Work: a block for each row, whose threads share out its cells.

constexpr u32 NORM_THREADS = 256;

#if IN_UNIT(NORMS)
// For rows of any width and alignment. A row of several heads has a block (y) for each, of `width`.
KERNEL(NORM_THREADS)
norm_rows(View x, View y, View scale, View shift, float epsilon, u32 centred, u32 width) {
    const auto each_cell = [&](auto visit) {
        for (u32 column = thread_index() * OCTET; column < width; column += NORM_THREADS * OCTET) {
            const Cell cell = {block_x(), block_y() * width + column, width - column};
            visit(cell, x.get(cell));
        }
    };
    const auto mean_of = [&](auto term) {
        float sum = 0.0f;
        each_cell([&](Cell cell, Octet octet) {
            UNROLL for (u32 i = 0; i < OCTET; ++i) sum += i < cell.count ? term(octet.at[i]) : 0.0f;
        });
        return across_block<Sum, NORM_THREADS>(sum) / float(width);
    };

    await_previous_kernel();
    const float mean = centred ? mean_of([](float value) { return value; }) : 0.0f;
    const float variance = mean_of([&](float value) { return (value - mean) * (value - mean); });
    const float factor = 1.0f / square_root(variance + epsilon);
    each_cell([&](Cell cell, Octet octet) {
        const Cell own = {0, width - cell.count, cell.count};
        const Octet scales = scale.get(own), shifts = shift.data ? shift.get(own) : Octet{};
        UNROLL for (u32 i = 0; i < OCTET; ++i) {
            octet.at[i] = (octet.at[i] - mean) * factor * scales.at[i] + shifts.at[i];
        }
        y.set(cell, octet);
    });
}
#endif

constexpr u32 NORM_MAX_OCTETS = 512;
// How many parts of a split-K matmul are on their way to a thread at once.
constexpr u32 PARTS_AT_ONCE = 4;

// The part of the matmul that makes x which is left to the norm.
struct DeferredEpilogue {
    // If not null, `count` parts that add up to the sums. Otherwise the sums are in x.
    const float* parts;
    // Zero if x is complete.
    u32 count, part_stride;
    const float* bias;
    View residual;

    // Nothing is converted until all is loaded, so that the loads go out together.
    DEVICE Pack<Real, OCTET> complete(View x, u32 row, u32 column, u32 width, Octet sums) const {
        Pack<Real, OCTET> stored = {}, summand = {};
        if (!parts) stored = read_pack<OCTET>(x.at<Real>(row, column));
        if (count == 0) return stored;
        if (residual.data) summand = read_pack<OCTET>(residual.at<Real>(row, column));
        ROLLED for (u32 first = 0; parts && first < count; first += PARTS_AT_ONCE) {
            const float* own = parts + u64(first) * part_stride + u64(row) * width + column;
            Octet held[PARTS_AT_ONCE] = {};
            UNROLL for (u32 i = 0; i < PARTS_AT_ONCE; ++i) {
                if (first + i < count) held[i] = read_octet(own + u64(i) * part_stride);
            }
            UNROLL for (u32 i = 0; i < PARTS_AT_ONCE; ++i) sums += held[i];
        }
        sums += saturated(widen(stored));
        sums += widen(summand);
        stored = narrow<Real>(sums);
        write_pack(x.at<Real>(row, column), stored);
        return stored;
    }
};

#if IN_UNIT(NORMS)
// For rows of whole, aligned octets of Reals, which it reads once. It has a thread for each octet.
KERNEL(NORM_MAX_OCTETS)
norm_octets(View x, View y, View scale, View shift, float epsilon, u32 centred, u32 width,
            DeferredEpilogue deferred) {
    SHARED float of_wave[2][NORM_MAX_OCTETS / WAVE];
    const u32 row = block_x(), column = thread_index() * OCTET;
    const bool busy = column < width;
    const auto own_of = [&](const void* vector) {
        return busy && vector ? read_octet(static_cast<const float*>(vector) + column) : Octet{};
    };
    const Octet bias = own_of(deferred.bias);
    const Octet scales = own_of(scale.data), shifts = own_of(shift.data);
    const float share = reciprocal(float(width));
    await_previous_kernel();
    Octet octet = busy ? widen(deferred.complete(x, row, column, width, bias)) : Octet{};

    const auto mean_of = [&](float* shares, auto term) {
        float sum = 0.0f;
        UNROLL for (u32 i = 0; i < OCTET; ++i) sum += term(octet.at[i]);
        sum = across_lanes<Sum>(busy ? sum : 0.0f);
        if (lane_index() == 0) shares[wave_index()] = sum;
        barrier();
        constexpr u32 WAVES = NORM_MAX_OCTETS / WAVE;
        const u32 wave = lane_index() % WAVES;
        return across_lanes<Sum, WAVES>(wave * WAVE * OCTET < width ? shares[wave] : 0.0f) * share;
    };
    const float mean = centred ? mean_of(of_wave[0], [](float value) { return value; }) : 0.0f;
    const float variance =
        mean_of(of_wave[1], [&](float value) { return (value - mean) * (value - mean); });
    const float factor = inverse_square_root(variance + epsilon);
    UNROLL for (u32 i = 0; i < OCTET; ++i) {
        octet.at[i] = (octet.at[i] - mean) * factor * scales.at[i] + shifts.at[i];
    }
    if (busy) write_pack(y.at<Real>(row, column), narrow<Real>(octet));
}

// The same for many rows of up to WAVE_OCTETS for each lane, and no parts. It has a wave for each
// row, so it needs no barrier, and has more bytes on their way.
KERNEL(NORM_THREADS)
norm_waves(View x, View y, View scale, View shift, float epsilon, u32 centred, u32 width,
           DeferredEpilogue deferred, u32 rows) {
    constexpr u32 WAVE_OCTETS = 5;
    const u32 row = block_x() * (NORM_THREADS / WAVE) + wave_index();
    const auto each = [&](auto visit) {
        UNROLL for (u32 k = 0; k < WAVE_OCTETS; ++k) {
            const u32 column = (k * WAVE + lane_index()) * OCTET;
            if (column < width) visit(k, column);
        }
    };
    await_previous_kernel();
    if (row >= rows) return;
    Pack<Real, OCTET> held[WAVE_OCTETS] = {}, summands[WAVE_OCTETS] = {};
    const View residual = deferred.residual;
    each([&](u32 k, u32 column) {
        held[k] = read_pack<OCTET>(x.at<Real>(row, column));
        if (residual.data) summands[k] = read_pack<OCTET>(residual.at<Real>(row, column));
    });
    if (deferred.count > 0) {
        each([&](u32 k, u32 column) {
            Octet sums = deferred.bias ? read_octet(deferred.bias + column) : Octet{};
            sums += saturated(widen(held[k]));
            sums += widen(summands[k]);
            held[k] = narrow<Real>(sums);
            write_pack(x.at<Real>(row, column), held[k]);
        });
    }
    const auto mean_of = [&](auto term) {
        float sum = 0.0f;
        each([&](u32 k, u32) {
            UNROLL for (u32 i = 0; i < OCTET; ++i) sum += term(widen(held[k].at[i]));
        });
        return across_lanes<Sum>(sum) * reciprocal(float(width));
    };
    const float mean = centred ? mean_of([](float value) { return value; }) : 0.0f;
    const float variance = mean_of([&](float value) { return (value - mean) * (value - mean); });
    const float factor = inverse_square_root(variance + epsilon);
    each([&](u32 k, u32 column) {
        const Octet scales = read_octet(scale.at<float>(0, column));
        Octet octet = shift.data ? read_octet(shift.at<float>(0, column)) : Octet{};
        UNROLL for (u32 i = 0; i < OCTET; ++i) {
            octet.at[i] += (widen(held[k].at[i]) - mean) * factor * scales.at[i];
        }
        write_pack(y.at<Real>(row, column), narrow<Real>(octet));
    });
}
#endif
