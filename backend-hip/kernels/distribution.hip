// Applies a selection's rules to its row of logits. The first half of `select`.
//
// Layout: the row is copied to `scores`, unless it is there already. It is padded with minus
// infinity to whole octets, and edited there. Lists of tokens are in `lists`.
// Work: one block. Octet i belongs to thread i % SELECT_THREADS.

constexpr u32 SELECT_THREADS = 1024;
constexpr u32 SELECT_STEP = SELECT_THREADS * OCTET;

// A run of words in `lists`.
struct List {
    u32 start, len;
};

struct Rules {
    // Each token, and the bits of its offset.
    List penalised;
    float penalty;
    // Where the mask's words are in `lists`, or NONE.
    u32 mask;
    // The start and the end of each range.
    List banned;
    // Zero for none.
    u32 timestamp_boundary;
    // NONE for no bias.
    u32 favoured;
    float bias;
};

// A sum of exponentials, which is still to be multiplied by that of `peak`. A score of infinity, or
// one that is not a number, makes the total not a number.
struct ExpSum {
    float peak = LOWEST, total = 0.0f;

    DEVICE void raise(float highest) {
        total *= power_of_two((peak - highest) * LOG2_E);
        peak = highest;
    }

    DEVICE void add(const Octet& scores) {
        float highest = peak;
        UNROLL for (u32 i = 0; i < OCTET; ++i) highest = larger_number(highest, scores.at[i]);
        raise(highest);
        UNROLL for (u32 i = 0; i < OCTET; ++i) {
            total += power_of_two((scores.at[i] - peak) * LOG2_E);
        }
    }

    DEVICE ExpSum of_block() const {
        ExpSum all = *this;
        all.raise(across_block<Max, SELECT_THREADS>(peak));
        all.total = across_block<Sum, SELECT_THREADS>(all.total);
        return all;
    }
};

// Bans the scores whose bits are set.
DEVICE Octet without(Octet scores, u32 bans) {
    if (bans % (1 << OCTET) == 0) return scores;
    UNROLL for (u32 i = 0; i < OCTET; ++i) {
        if (bans >> i & 1) scores.at[i] = -infinity();
    }
    return scores;
}

// A bit for each token below `end` in the octet that starts at `first`.
DEVICE u32 bits_below(u32 end, u32 first) {
    return (1u << smaller(larger(end, first) - first, OCTET)) - 1;
}

struct Distribution {
    // They rank the tokens as their probabilities do.
    float* scores;
    u32 size;
    // Kept apart, because their sum would round away a log-probability near zero.
    float peak = 0.0f, log_total = 0.0f;
    // The highest score of this thread's, or LOWEST. A favoured token does not count.
    float own_peak = LOWEST;
    u32 favoured = NONE;
    float favoured_log_prob = 0.0f;

    // Visits the first token and the scores of every `step`-th octet from `first`. They are read
    // two at a time, which halves the waits.
    template <class Visit>
    DEVICE void each_octet(u32 first, u32 step, Visit visit) const {
        ROLLED for (u32 token = first; token < size; token += 2 * step) {
            const bool has_next = token + step < size;
            const Octet own = read_octet(scores + token);
            const Octet next = read_octet(scores + token + (has_next ? step : 0));
            visit(token, own);
            if (has_next) visit(token + step, next);
        }
    }

    // Visits the token and the score of each place in those octets.
    template <class Visit>
    DEVICE void each(u32 first, u32 step, Visit visit) const {
        ROLLED for (u32 token = first; token < size; token += step) {
            const Octet octet = read_octet(scores + token);
            UNROLL for (u32 i = 0; i < OCTET; ++i) visit(token + i, octet.at[i]);
        }
    }

    template <class Visit>
    DEVICE void each_own(Visit visit) const {
        each(thread_index() * OCTET, SELECT_STEP, visit);
    }

    DEVICE float log_prob(u32 token) const {
        return token == favoured ? favoured_log_prob : scores[token] - peak - log_total;
    }

    // Returns whether any token can be chosen.
    DEVICE bool prepare(View logits, const Rules& rules, const u32* lists) {
        const bool unedited = logits.at<float>(block_x(), 0) == scores && rules.penalised.len == 0;
        if (!unedited) {
            copy_unbanned(logits, rules, lists);
            penalise(rules, lists);
        }
        if (!normalise(rules, lists, unedited)) return false;
        if (rules.favoured != NONE) favour(rules.favoured, rules.bias);
        return true;
    }

  private:
    // A bit for each banned token of an octet.
    DEVICE u32 bans_from(u32 token, const Rules& rules, const u32* lists) const {
        u32 bans = ~bits_below(size, token);
        if (rules.mask != NONE) bans |= lists[rules.mask + token / 32] >> token % 32;
        ROLLED for (u32 i = 0; i < rules.banned.len; i += 2) {
            const u32* range = lists + rules.banned.start + i;
            bans |= bits_below(range[1], token) & ~bits_below(range[0], token);
        }
        return bans % (1 << OCTET);
    }

    DEVICE void copy_unbanned(View logits, const Rules& rules, const u32* lists) {
        for (u32 token = thread_index() * OCTET; token < size; token += SELECT_STEP) {
            const Octet octet = logits.get({block_x(), token, size - token});
            write_pack(scores + token, without(octet, bans_from(token, rules, lists)));
        }
        barrier();
    }

    DEVICE void penalise(const Rules& rules, const u32* lists) {
        for (u32 i = 2 * thread_index(); i < rules.penalised.len; i += 2 * SELECT_THREADS) {
            const u32* entry = lists + rules.penalised.start + i;
            float& score = scores[entry[0]];
            score = score < 0.0f ? score * rules.penalty : score / rules.penalty;
            score -= from_bits(entry[1]);
        }
        barrier();
    }

    // Text, below the boundary, and timestamps are summed apart, so that either can stand alone.
    // `unedited` scores get their bans on the way, which saves a pass over them.
    DEVICE bool normalise(const Rules& rules, const u32* lists, bool unedited) {
        const u32 boundary = rules.timestamp_boundary;
        ExpSum own_text, own_time;
        each_octet(thread_index() * OCTET, SELECT_STEP, [&](u32 token, Octet octet) {
            if (const u32 bans = unedited ? bans_from(token, rules, lists) : 0) {
                octet = without(octet, bans);
                write_pack(scores + token, octet);
            }
            if (token < boundary) own_text.add(without(octet, ~bits_below(boundary, token)));
            if (token + OCTET > boundary) own_time.add(without(octet, bits_below(boundary, token)));
        });
        ExpSum text = boundary > 0 ? own_text.of_block() : ExpSum(), time = own_time.of_block();
        if (!(text.total + time.total > 0.0f)) return false;

        if (logarithm(time.total) > text.peak - time.peak) {
            ban_below(boundary);
            text = own_text = ExpSum();
        }
        own_peak = larger(own_text.peak, own_time.peak);
        peak = larger(text.peak, time.peak);
        text.raise(peak);
        time.raise(peak);
        log_total = logarithm(text.total + time.total);
        return true;
    }

    DEVICE void favour(u32 token, float bias) {
        favoured_log_prob = logarithm((1.0f - bias) * exponential(log_prob(token)) + bias);
        favoured = token;
        barrier();
        if (bias < 1.0f) {
            log_total -= logarithm(1.0f - bias);
        } else {
            ban_below(size);
        }
        if (thread_index() == 0) scores[token] = favoured_log_prob + log_total + peak;
        barrier();
    }

    DEVICE void ban_below(u32 end) {
        for (u32 token = thread_index(); token < end; token += SELECT_THREADS) {
            scores[token] = -infinity();
        }
        barrier();
    }
};
