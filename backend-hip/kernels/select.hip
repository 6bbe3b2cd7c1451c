// Chooses tokens from a distribution without sorting it.
//
// Layout: logits is [selection][size], and scores the same in floats. An answer is the token and
// the log-probability of each wanted candidate, with NONE for a token that is missing, and then
// the log-probability of each probe.
// Work: a block for each selection, split as in distribution.hip.

struct SelectParams {
    u64 seed;
    Rules rules;
    // Zero asks for the best candidates instead of a sample.
    float temperature;
    // Zero turns either off.
    u32 top_k;
    float top_p;
    u32 wanted;
    List probes;
    // Where the answer goes in `results`.
    u32 answer;
};

// Bits that order as the scores do. Adding zero makes the two zeros equal.
DEVICE u32 ordered(float score) {
    const u32 bits = to_bits(score + 0.0f);
    return bits >> 31 ? ~bits : bits | 1u << 31;
}

// Higher for a higher score, and among equals for a lower token. Zero for a banned token, which
// token_of turns into NONE.
DEVICE u64 rank_of(u32 token, float score) {
    return score == -infinity() ? 0 : u64(ordered(score)) << 32 | ~token;
}

DEVICE u32 token_of(u64 rank) { return ~u32(rank); }

DEVICE void write_candidate(u32* answer, const Distribution& d, u32 token) {
    answer[0] = token;
    answer[1] = token == NONE ? 0 : to_bits(d.log_prob(token));
}

// Each thread offers its best token. After a round, the winner's wave finds it a new offer.
DEVICE void write_best(u32* answer, const Distribution& d, u32 wanted) {
    u64 offer = 0;
    d.each_own([&](u32 token, float score) { offer = larger(offer, rank_of(token, score)); });
    for (u32 place = 0; place < wanted; ++place) {
        const u64 best = across_block<Max, SELECT_THREADS>(offer);
        const u32 winner = token_of(best) / OCTET % SELECT_THREADS;
        if (winner / WAVE != wave_index()) continue;
        u64 next = 0;
        const u32 first = winner * OCTET + lane_index() * SELECT_STEP;
        d.each(first, WAVE * SELECT_STEP, [&](u32 token, float score) {
            const u64 rank = rank_of(token, score);
            if (rank < best) next = larger(next, rank);
        });
        next = across_lanes<Max>(next);
        if (thread_index() != winner) continue;
        offer = next;
        write_candidate(answer + 2 * place, d, token_of(best));
    }
}

constexpr u32 SELECT_GROUPS = 32;
constexpr u32 MAX_FINALISTS = 256;

// Does the same in a few barriers, for up to SELECT_GROUPS candidates, unless it returns false.
//
// The threads form groups. As `wanted` groups reach the `wanted`-th highest of their peaks, no
// lower score can be a candidate, and few others are that high. Adjacent octets are in different
// groups, so that this holds for a smooth distribution too.
DEVICE bool write_best_quickly(u32* answer, const Distribution& d, u32 wanted) {
    SHARED float peaks[SELECT_THREADS], group_peaks[SELECT_GROUPS], bar;
    SHARED u64 finalists[MAX_FINALISTS];
    SHARED u32 count;
    if (wanted > SELECT_GROUPS || d.favoured != NONE) return false;
    const u32 thread = thread_index();
    peaks[thread] = d.own_peak;
    barrier();
    float peak = LOWEST;
    if (thread < SELECT_GROUPS) {
        for (u32 i = thread; i < SELECT_THREADS; i += SELECT_GROUPS) peak = larger(peak, peaks[i]);
        group_peaks[thread] = peak;
    }
    barrier();
    if (thread < SELECT_GROUPS) {
        u32 place = 0;
        for (u32 i = 0; i < SELECT_GROUPS; ++i) {
            place += group_peaks[i] > peak || (group_peaks[i] == peak && i < thread);
        }
        if (place == wanted - 1) {
            bar = peak;
            count = 0;
        }
    }
    barrier();

    const float least = bar;
    if (d.own_peak >= least) {
        d.each_octet(thread * OCTET, SELECT_STEP, [&](u32 token, const Octet& octet) {
            UNROLL for (u32 i = 0; i < OCTET; ++i) {
                const u32 place = octet.at[i] >= least ? take_number(count) : NONE;
                if (place < MAX_FINALISTS) finalists[place] = rank_of(token + i, octet.at[i]);
            }
        });
    }
    barrier();
    if (count > MAX_FINALISTS) return false;
    const u64 own = thread < count ? finalists[thread] : 0;
    u32 place = own ? 0 : thread;
    for (u32 i = 0; own && i < count; ++i) place += finalists[i] > own;
    if (place < wanted) write_candidate(answer + 2 * place, d, token_of(own));
    return true;
}

// The weight of the tokens whose ordered score is at least `least`.
template <class Weigh>
DEVICE float weight_from(const Distribution& d, u32 least, Weigh weigh) {
    float sum = 0.0f;
    d.each_own([&](u32, float score) { sum += ordered(score) >= least ? weigh(score) : 0.0f; });
    return across_block<Sum, SELECT_THREADS>(sum);
}

// The highest ordered score from which the weight reaches `target`, found a bit at a time.
template <class Weigh>
DEVICE u32 threshold(const Distribution& d, float target, Weigh weigh) {
    u32 least = 0;
    for (u32 bit = 1u << 31; bit > 0; bit /= 2) {
        if (weight_from(d, least | bit, weigh) >= target) least |= bit;
    }
    return least;
}

// The same function as the engine's `gumbel`.
DEVICE float gumbel(u64 seed, u32 token) {
    u64 z = seed + (u64(token) + 1) * 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    z ^= z >> 31;
    return -logarithm(-logarithm((float(u32(z >> 41)) + 0.5f) / float(1 << 23)));
}

DEVICE void write_sample(u32* answer, const Distribution& d, const SelectParams& params) {
    float highest = LOWEST;
    d.each_own([&](u32, float score) { highest = larger(highest, score); });
    highest = across_block<Max, SELECT_THREADS>(highest);
    const auto tempered = [&](float score) { return (score - highest) / params.temperature; };

    u32 least = 0;
    if (params.top_k > 0) least = threshold(d, float(params.top_k), [](float) { return 1.0f; });
    if (params.top_p > 0.0f) {
        const auto weigh = [&](float score) { return exponential(tempered(score)); };
        least = larger(least, threshold(d, params.top_p * weight_from(d, least, weigh), weigh));
    }

    u64 best = 0;
    d.each_own([&](u32 token, float score) {
        if (ordered(score) < least) return;
        best = larger(best, rank_of(token, tempered(score) + gumbel(params.seed, token)));
    });
    best = across_block<Max, SELECT_THREADS>(best);
    if (thread_index() == 0) write_candidate(answer, d, token_of(best));
}

#if IN_UNIT(SELECT)
KERNEL(SELECT_THREADS)
select_tokens(View logits, View scores, const SelectParams* selections, const u32* lists,
              u32* results, u32 size) {
    const SelectParams params = selections[block_x()];
    u32* answer = results + params.answer;
    Distribution d = {scores.at<float>(block_x(), 0), size};
    await_previous_kernel();
    const bool possible = d.prepare(logits, params.rules, lists);

    for (u32 i = thread_index(); i < params.probes.len; i += SELECT_THREADS) {
        const u32 token = lists[params.probes.start + i];
        answer[2 * params.wanted + i] = to_bits(possible ? d.log_prob(token) : not_a_number());
    }
    if (!possible) {
        for (u32 place = thread_index(); place < params.wanted; place += SELECT_THREADS) {
            write_candidate(answer + 2 * place, d, NONE);
        }
    } else if (params.temperature > 0.0f) {
        write_sample(answer, d, params);
    } else if (params.wanted > 0 && !write_best_quickly(answer, d, params.wanted)) {
        write_best(answer, d, params.wanted);
    }
}
#endif
