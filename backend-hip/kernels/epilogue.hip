// activation(x + bias) * gate + residual.
//
// Layout: every operand is [rows][width]. Work: a thread for each cell.

enum class Activation : u32 { None, Relu, Gelu, GeluTanh, GeluSigmoid, Silu, Sigmoid, Cap };

DEVICE float sigmoid(float x) { return reciprocal(1.0f + power_of_two(-LOG2_E * x)); }

// By formula 7.1.26 of Abramowitz and Stegun's handbook, since not every compiler has erf.
DEVICE float normal_distribution(float x) {
    const float t = reciprocal(1.0f + 0.3275911f * 0.70710678f * magnitude(x));
    const float series =
        0.254829592f +
        t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f)));
    const float tail = 0.5f * t * series * power_of_two(-0.5f * LOG2_E * x * x);
    return x < 0.0f ? tail : 1.0f - tail;
}

// cap * tanh(x / cap). Every use of tanh goes through tanh(x) = 2 sigmoid(2x) - 1.
DEVICE float capped(float x, float cap) {
    return cap * (2.0f * sigmoid(2.0f * reciprocal(cap) * x) - 1.0f);
}

DEVICE void activate(Octet& octet, Activation activation, float cap) {
    const auto each = [&](auto of) {
        UNROLL for (u32 i = 0; i < OCTET; ++i) octet.at[i] = of(octet.at[i]);
    };
    switch (activation) {
        case Activation::None: return;
        case Activation::Relu: return each([](float x) { return larger(0.0f, x); });
        case Activation::Gelu: return each([](float x) { return x * normal_distribution(x); });
        case Activation::GeluTanh:
            return each(
                [](float x) { return x * sigmoid(1.59576912f * (x + 0.044715f * x * x * x)); });
        case Activation::GeluSigmoid: return each([](float x) { return x * sigmoid(1.702f * x); });
        case Activation::Silu: return each([](float x) { return x * sigmoid(x); });
        case Activation::Sigmoid: return each([](float x) { return sigmoid(x); });
        case Activation::Cap: return each([&](float x) { return capped(x, cap); });
    }
}

struct Epilogue {
    View bias, gate, residual;
    Activation activation;
    float cap;

    DEVICE Octet apply(Octet x, Cell cell) const {
        if (bias.data) x += bias.get(cell);
        activate(x, activation, cap);
        if (gate.data) {
            const Octet factor = gate.get(cell);
            UNROLL for (u32 i = 0; i < OCTET; ++i) x.at[i] *= factor.at[i];
        }
        if (residual.data) x += residual.get(cell);
        return x;
    }
};

// Where a matmul's sums go: through the epilogue to y, or for keys and values straight to a cache.
struct Sink {
    View y;
    Epilogue epilogue;
    // Null, or where each row's columns go from `first_cached` on, which is a whole octet.
    const Destination* destinations;
    u32 layer, first_cached;

    // `summands` stand in for a residual that the caller has fetched.
    DEVICE void put(Cell cell, const Octet& sums, const Octet& summands = {}) const {
        View to = y;
        Cell place = cell;
        if (destinations && cell.column >= first_cached) {
            to = {destinations[cell.row].in_layer(layer), 0, false};
            place.column -= first_cached;
        }
        Octet results = epilogue.apply(sums, cell);
        results += summands;
        to.set(place, results);
    }
};

// BLAS rounds a sum beyond Real's range to infinity.
DEVICE Octet saturated(Octet sums) {
    UNROLL for (u32 i = 0; i < OCTET; ++i) sums.at[i] = saturated(sums.at[i]);
    return sums;
}

#if IN_UNIT(ROWS)
// With an empty epilogue, this copies between Reals and floats.
KERNEL(CELL_THREADS) pointwise(View x, View y, Epilogue epilogue, Extent extent) {
    const Cell cell = extent.own_cell();
    await_previous_kernel();
    if (cell.row < extent.rows) y.set(cell, epilogue.apply(x.get(cell), cell));
}

// Completes a matmul that BLAS left in y. A cell of `extent` stands for the same columns of up to
// `depth` adjacent `rows`, whose loads go out together.
KERNEL(CELL_THREADS) finish_matmul(Sink sink, u32 rows, u32 depth, Extent extent) {
    constexpr u32 MAX_DEPTH = 4;
    Cell cell = extent.own_cell();
    const bool busy = cell.row < extent.rows;
    const Octet bias = busy && sink.epilogue.bias.data ? sink.epilogue.bias.get(cell) : Octet{};
    sink.epilogue.bias.data = nullptr;
    await_previous_kernel();
    if (!busy) return;
    cell.row *= depth;
    const u32 end = smaller(cell.row + depth, rows);
    const View y = sink.y;
    const bool fetches = !y.wide && y.stride % OCTET == 0 &&
                         is_whole_octet(y.at<Real>(0, cell.column), cell.count);
    Pack<Real, OCTET> held[MAX_DEPTH] = {};
    UNROLL for (u32 i = 0; i < MAX_DEPTH; ++i) {
        const u32 row = cell.row + i;
        if (fetches && row < end) held[i] = read_pack<OCTET>(y.at<Real>(row, cell.column));
    }
    ROLLED for (; cell.row < end; ++cell.row) {
        Octet sums = fetches ? widen(held[0]) : y.get(cell);
        if (!y.wide) sums = saturated(sums);
        sums += bias;
        sink.put(cell, sums);
        UNROLL for (u32 i = 1; i < MAX_DEPTH; ++i) held[i - 1] = held[i];
    }
}
#endif
