// A transducer's greedy search, which stays on the device from a sequence's first frame to its
// last.
//
// Layout: x is [rows][width]. Matrices are [outputs][width], with rows padded to whole octets. The
// output is [rows][1 + 3 * max_symbols]. A sequence's state is in shared memory, and between
// launches in its row of `saved`, followed by its logits and padded likewise.
// Work: a block for each sequence, for up to `steps` steps. Teams of lanes share out each matrix.

// With more waves of 64, each would have too few registers.
constexpr u32 TRANSDUCER_THREADS = WAVE == 64 ? 512 : 1024;
constexpr u32 TRANSDUCER_WIDTH = 1024;
constexpr u32 LSTM_LAYERS = 2;

struct Lstm {
    // Null for a layer that is absent.
    const Real *input, *recurrent;
    const float* bias;
};

// One sequence.
struct Search {
    u32 row, frames;
    // NONE, or places in `lists`: a bit for each banned token, and where each state's boosts start,
    // with the end of the last. A boost is a token, a bonus and the next state.
    u32 banned, states;
};

// `outputs` counts the durations too. The kernel reads these from shared memory. As arguments, they
// would let the compiler keep every loop's first test in scalar registers, of which it has too few.
struct Sizes {
    u32 width, vocabulary, outputs;
};

struct Transducer {
    const Real *embedding, *projection, *head;
    Lstm lower, upper;
    // `durations` is null for an RNN-T.
    const float *head_bias, *durations;
    const Real* x;
    float* saved;
    const Search* searches;
    const u32* lists;
    float* output;
    Sizes sizes;
    u32 x_stride, blank, max_symbols, steps, resumes;
};

struct Progress {
    // `unseen` is the last token until the prediction network has seen it, and otherwise NONE.
    u32 frame, symbols, unseen, biasing_state;
};

struct alignas(16) SearchState {
    float hidden[LSTM_LAYERS][TRANSDUCER_WIDTH], cell[LSTM_LAYERS][TRANSDUCER_WIDTH];
    float predicted[TRANSDUCER_WIDTH];
    Progress progress;
};

DEVICE u32 padded(u32 width) { return (width + OCTET - 1) / OCTET * OCTET; }

// Calls `put` with each output and its product with x, always from the same thread. Both are zero
// from `width` to the end of the octet.
template <class Put>
DEVICE void multiply_vector(const Real* weight, u32 outputs, u32 width, const float* x, Put put) {
    constexpr u32 TEAM = 16, ROWS = 4;
    const u32 member = thread_index() % TEAM, own = thread_index() / TEAM * ROWS;
    const u32 in_wave = wave_index() * (WAVE / TEAM * ROWS);
    ROLLED for (u32 done = 0; done + in_wave < outputs; done += TRANSDUCER_THREADS / TEAM * ROWS) {
        float sums[ROWS] = {};
        ROLLED for (u32 input = member * OCTET; input < width; input += TEAM * OCTET) {
            Pack<Real, OCTET> stored[ROWS];
            UNROLL for (u32 r = 0; r < ROWS; ++r) {
                const u32 output = smaller(done + own + r, outputs - 1);
                stored[r] = read_pack<OCTET>(weight + (output * padded(width) + input));
            }
            const Octet inputs = read_octet(x + input);
            UNROLL for (u32 k = 0; k < ROWS * OCTET; ++k) {
                sums[k / OCTET] += inputs.at[k % OCTET] * widen(stored[k / OCTET].at[k % OCTET]);
            }
        }
        const float sum = sum_each_across_wave<ROWS, TEAM>(sums);
        const u32 output = done + own + member / (TEAM / ROWS);
        if (member % (TEAM / ROWS) == 0 && output < outputs) put(output, sum);
    }
}

// As `rank_of`, but even a score of minus infinity can win, since a search must choose something.
DEVICE u64 choice_rank(float score, u32 index) { return u64(ordered(score)) << 32 | ~index; }

DEVICE u32 best_index(u64 own_rank) {
    return token_of(across_block<Max, TRANSDUCER_THREADS>(own_rank));
}

// The best token. Boosts choose among tokens, but never in place of the blank.
DEVICE u32 choose_token(const Transducer& p, Sizes sizes, const Search& search, const float* logits,
                        u32& state) {
    u64 rank = 0;
    ROLLED for (u32 token = thread_index(); token < sizes.vocabulary; token += TRANSDUCER_THREADS) {
        const bool is_banned = search.banned != NONE && token != p.blank &&
                               p.lists[search.banned + token / 32] >> token % 32 & 1;
        if (!is_banned) rank = larger(rank, choice_rank(logits[token], token));
    }
    const u32 best = best_index(rank);
    if (best == p.blank || search.states == NONE) return best;

    // The candidates are the best token, the state's own boosts, and those of state zero.
    const u32* starts = p.lists + search.states;
    const u32 first = starts[state], own = (starts[state + 1] - first) / 3;
    const auto boost = [&](u32 i) {
        return p.lists + (i < own ? first + 3 * i : starts[0] + 3 * (i - own));
    };
    const u32 count = own + (starts[1] - starts[0]) / 3;
    rank = choice_rank(logits[best], 0);
    ROLLED for (u32 i = thread_index(); i < count; i += TRANSDUCER_THREADS) {
        rank = larger(rank, choice_rank(logits[boost(i)[0]] + from_bits(boost(i)[1]), i + 1));
    }
    const u32 winner = best_index(rank);
    state = winner == 0 ? 0 : boost(winner - 1)[2];
    return winner == 0 ? best : boost(winner - 1)[0];
}

DEVICE float log_probability(const float* logits, u32 vocabulary, u32 token) {
    float peak = LOWEST, total = 0.0f;
    ROLLED for (u32 i = thread_index(); i < vocabulary; i += TRANSDUCER_THREADS) {
        peak = larger(peak, logits[i]);
    }
    peak = across_block<Max, TRANSDUCER_THREADS>(peak);
    ROLLED for (u32 i = thread_index(); i < vocabulary; i += TRANSDUCER_THREADS) {
        total += exponential(logits[i] - peak);
    }
    const float own = logits[token] - peak;
    return own - logarithm(across_block<Sum, TRANSDUCER_THREADS>(total));
}

// Feeds `token` to the prediction network. `x` and `gates` are its scratch.
DEVICE void predict(const Transducer& p, u32 width, u32 token, SearchState& state, float* x,
                    float* gates) {
    ROLLED for (u32 unit = thread_index(); unit < padded(width); unit += TRANSDUCER_THREADS) {
        x[unit] = widen(p.embedding[token * padded(width) + unit]);
    }
    barrier();
    UNROLL for (u32 index = 0; index < LSTM_LAYERS; ++index) {
        const Lstm& layer = index == 0 ? p.lower : p.upper;
        if (!layer.bias) break;
        multiply_vector(layer.input, 4 * width, width, x,
                        [&](u32 gate, float sum) { gates[gate] = sum + layer.bias[gate]; });
        multiply_vector(layer.recurrent, 4 * width, width, state.hidden[index],
                        [&](u32 gate, float sum) { gates[gate] += sum; });
        barrier();
        ROLLED for (u32 unit = thread_index(); unit < width; unit += TRANSDUCER_THREADS) {
            float& cell = state.cell[index][unit];
            cell = sigmoid(gates[width + unit]) * cell +
                   sigmoid(gates[unit]) * capped(gates[2 * width + unit], 1.0f);
            x[unit] = sigmoid(gates[3 * width + unit]) * capped(cell, 1.0f);
            state.hidden[index][unit] = x[unit];
        }
        barrier();
    }
    multiply_vector(p.projection, width, width, x,
                    [&](u32 output, float sum) { state.predicted[output] = sum; });
    barrier();
}

#if IN_UNIT(TRANSDUCER)
KERNEL(TRANSDUCER_THREADS) transduce(Transducer p) {
    constexpr u32 WORDS = sizeof(SearchState) / sizeof(u32);
    SHARED SearchState state;
    SHARED Sizes sizes;
    SHARED struct alignas(16) {
        float x[TRANSDUCER_WIDTH], gates[4 * TRANSDUCER_WIDTH];
    } scratch;
    const Search& search = p.searches[block_x()];
    const u32 thread = thread_index(), output_width = 1 + 3 * p.max_symbols;
    float* saved = p.saved + u64(block_x()) * padded(WORDS + p.sizes.outputs);
    float* logits = saved + WORDS;
    float* words = reinterpret_cast<float*>(&state);
    float* output = p.output + u64(search.row) * output_width;

    await_previous_kernel();
    Progress at = {0, 0, p.blank, 0};
    if (p.resumes) at = reinterpret_cast<const SearchState*>(saved)->progress;
    if (at.frame >= search.frames) return;
    ROLLED for (u32 i = thread; i < WORDS; i += TRANSDUCER_THREADS) {
        words[i] = p.resumes ? saved[i] : 0.0f;
    }
    if (thread == 0) sizes = p.sizes;
    if (!p.resumes) {
        ROLLED for (u32 i = thread; i < search.frames * output_width; i += TRANSDUCER_THREADS) {
            output[i] = 0.0f;
        }
    }
    barrier();

    ROLLED for (u32 step = 0; step < p.steps && at.frame < search.frames; ++step) {
        if (at.unseen != NONE) predict(p, sizes.width, at.unseen, state, scratch.x, scratch.gates);
        const Real* frame = p.x + u64(search.row + at.frame) * p.x_stride;
        ROLLED for (u32 i = thread; i < padded(sizes.width); i += TRANSDUCER_THREADS) {
            const float sum = i < sizes.width ? widen(frame[i]) + state.predicted[i] : 0.0f;
            scratch.x[i] = larger(0.0f, sum);
        }
        barrier();
        multiply_vector(p.head, sizes.outputs, sizes.width, scratch.x,
                        [&](u32 index, float sum) { logits[index] = sum + p.head_bias[index]; });
        barrier();

        u32 likeliest = sizes.vocabulary;
        ROLLED for (u32 i = sizes.vocabulary + 1; i < sizes.outputs; ++i) {
            if (logits[i] > logits[likeliest]) likeliest = i;
        }
        const u32 duration = p.durations ? u32(p.durations[likeliest - sizes.vocabulary]) : 0;
        const u32 token = choose_token(p, sizes, search, logits, at.biasing_state);
        at.unseen = token == p.blank ? NONE : token;
        if (token != p.blank) {
            const float log_prob = log_probability(logits, sizes.vocabulary, token);
            float *row = output + at.frame * output_width, *fields = row + 1 + 3 * at.symbols++;
            if (thread == 0) {
                row[0] = float(at.symbols);
                fields[0] = float(token), fields[1] = float(duration), fields[2] = log_prob;
            }
        }
        if (duration > 0 || token == p.blank || at.symbols == p.max_symbols) {
            at.frame += larger(duration, 1u);
            at.symbols = 0;
        }
    }

    if (thread == 0) state.progress = at;
    barrier();
    ROLLED for (u32 i = thread; i < WORDS; i += TRANSDUCER_THREADS) saved[i] = words[i];
}
#endif
