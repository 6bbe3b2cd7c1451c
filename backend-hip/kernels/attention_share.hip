// A wave's part in attention on the fragment: its scores, its running softmax and its sums.
//
// Layout: all stay in registers, as fragments of queries by keys and of queries by columns. Scores
// become weights in place, and then the left operand of the matmul with the values.
// Work: the waves share out the queries first, and then the keys of each tile.

// The weight of the highest score is two to this. Where subnormal halves count as zero, that keeps
// the small weights normal. The factor cancels when the sums are divided by the total.
#if defined(LATIMER_FLUSHES_HALVES)
constexpr float WEIGHT_EXPONENT = 14.0f;
#else
constexpr float WEIGHT_EXPONENT = 0.0f;
#endif

template <u32 DIM, u32 QUERIES>
struct Share {
    using Loader = KeyLoader<DIM>;
    static constexpr u32 KEYS = Loader::KEYS, WAVES = TILE_THREADS / WAVE;
    // Wide heads leave too few fragments for every wave. The others only load.
    static constexpr u32 WAVES_DOWN = smaller(WAVES, QUERIES / FRAGMENT);
    static constexpr u32 WAVES_ACROSS =
        smaller(WAVES / WAVES_DOWN, KEYS / larger(FRAGMENT, STEP_REALS));
    // A wave takes its keys in rounds, which are shorter if the next tile waits in its registers.
    // Unpacking bfloat16 for plain arithmetic leaves room for fewer still.
    static constexpr u32 OWN_KEYS = KEYS / WAVES_ACROSS;
    static constexpr u32 FEW_KEYS = LATIMER_REAL == LATIMER_BFLOAT16 && STEP_CHUNKS == 1 ? 16 : 32;
    static constexpr u32 ROUND_KEYS = ASYNC_COPIES ? OWN_KEYS : smaller(OWN_KEYS, FEW_KEYS);
    // A wave's fragments: of queries, of a round's keys, and of a head's columns.
    static constexpr u32 DOWN = QUERIES / FRAGMENT / WAVES_DOWN;
    static constexpr u32 ACROSS = ROUND_KEYS / FRAGMENT, COLUMNS = DIM / FRAGMENT;
    using Scores = Sums[DOWN][ACROSS];

    // As in a Partial, for each of a lane's rows. A total covers that lane's keys alone.
    Sums sums[DOWN][COLUMNS] = {};
    float totals[DOWN][OWN_ROWS] = {}, peaks[DOWN][OWN_ROWS];

    DEVICE Share() {
        UNROLL for (u32 q = 0; q < DOWN * OWN_ROWS; ++q) peaks[q / OWN_ROWS][q % OWN_ROWS] = LOWEST;
    }

    DEVICE static u32 first_query() { return wave_index() / WAVES_ACROSS * DOWN * FRAGMENT; }
    DEVICE static u32 first_key() { return wave_index() % WAVES_ACROSS * OWN_KEYS; }

    // `key` is the round's first in the panel.
    DEVICE static void score(Scores& scores, HeadPanel<DIM, QUERIES> queries, Chunk* panel,
                             u32 key) {
        const typename Loader::Panel keys(panel);
        UNROLL_STEPS for (u32 chunk = 0; chunk < DIM / CHUNK_REALS; chunk += STEP_CHUNKS) {
            Operand<Axis::Rows> left[DOWN];
            UNROLL for (u32 i = 0; i < DOWN; ++i) {
                const Lines lines = queries.holding(first_query() + i * FRAGMENT, chunk);
                left[i].read(lines, chunk % LINE_CHUNKS);
            }
            UNROLL for (u32 j = 0; j < ACROSS; ++j) {
                Operand<Axis::Columns> right;
                right.read(keys.holding(key + j * FRAGMENT, chunk), chunk % LINE_CHUNKS);
                UNROLL for (u32 i = 0; i < DOWN; ++i) multiply_add(scores[i][j], left[i], right);
            }
        }
    }

    // Hides the keys that a query does not see, in the round that starts at `first`.
    // This and `soften` may be given only some rows of fragments, from `top` to `end`.
    DEVICE static void mask(Scores& scores, const Attention& a, const Task& task, u32 first,
                            u32 top = 0, u32 end = DOWN) {
        UNROLL for (u32 q = top * OWN_ROWS; q < end * OWN_ROWS; ++q) {
            const u32 i = q / OWN_ROWS, r = q % OWN_ROWS;
            const Span visible = a.visible(task, first_query() + i * FRAGMENT + own_row(r));
            UNROLL for (u32 k = 0; k < ACROSS * OWN_COLUMNS; ++k) {
                const u32 j = k / OWN_COLUMNS, c = k % OWN_COLUMNS;
                const u32 key = first + j * FRAGMENT + own_column(c);
                if (!visible.holds(key)) scores[i][j].at[r * OWN_COLUMNS + c] = -infinity();
            }
        }
    }

    // Multiplies the sums of the lane's row `r` in fragment `i`.
    DEVICE void scale_row(u32 i, u32 r, float factor) {
        UNROLL for (u32 k = 0; k < COLUMNS * OWN_COLUMNS; ++k) {
            sums[i][k / OWN_COLUMNS].at[r * OWN_COLUMNS + k % OWN_COLUMNS] *= factor;
        }
    }

    // Turns scores into weights, and scales down what was summed under a lower peak.
    DEVICE void soften(Scores& scores, float scale, u32 top = 0, u32 end = DOWN) {
        UNROLL for (u32 q = top * OWN_ROWS; q < end * OWN_ROWS; ++q) {
            const u32 i = q / OWN_ROWS, r = q % OWN_ROWS, row = r * OWN_COLUMNS;
            float highest = scores[i][0].at[row];
            UNROLL for (u32 k = 1; k < ACROSS * OWN_COLUMNS; ++k) {
                highest =
                    larger_number(highest, scores[i][k / OWN_COLUMNS].at[row + k % OWN_COLUMNS]);
            }
            const float peak =
                larger_number(peaks[i][r], scale * across_row<LargerNumber>(highest));
            const float factor = power_of_two(peaks[i][r] - peak);
            const float offset = peak - WEIGHT_EXPONENT;
            peaks[i][r] = peak;
            totals[i][r] *= factor;
            scale_row(i, r, factor);
            UNROLL for (u32 k = 0; k < ACROSS * OWN_COLUMNS; ++k) {
                Sums& own = scores[i][k / OWN_COLUMNS];
                const float weight =
                    power_of_two(fused_sum(own.at[row + k % OWN_COLUMNS], scale, -offset));
                own.at[row + k % OWN_COLUMNS] = weight;
                totals[i][r] += weight;
            }
        }
    }

    DEVICE void weigh(const Scores& weights, Chunk* panel, u32 key) {
        UNROLL for (u32 step = 0; step < ROUND_KEYS; step += STEP_REALS) {
            Operand<Axis::Rows> left[DOWN];
            UNROLL for (u32 i = 0; i < DOWN; ++i) {
                left[i] = as_operand(weights[i], step / CHUNK_REALS);
            }
            UNROLL for (u32 j = 0; j < COLUMNS; ++j) {
                Operand<Axis::Columns> right;
                Loader::read(right, panel, key + step, j * FRAGMENT);
                UNROLL for (u32 i = 0; i < DOWN; ++i) multiply_add(sums[i][j], left[i], right);
            }
        }
    }

#if defined(LATIMER_WGMMA)
    // A whole tile of 64 keys by 64 columns, with all four waves at once. It takes one row of
    // fragments after another, which leaves registers for three blocks. `edit` is given each first.
    template <class Edit>
    DEVICE void attend_together(HeadPanel<DIM, QUERIES> queries, Chunk* tile, float scale,
                                Edit edit) {
        Scores scores;
        Operand<Axis::Rows> own[ACROSS], weights[ACROSS];
        UNROLL for (u32 i = 0; i <= DOWN; ++i) {
            UNROLL for (u32 s = 0; i < DOWN && s < ACROSS; ++s) {
                own[s].read(queries.holding(first_query() + i * FRAGMENT, 0), s * STEP_CHUNKS);
            }
            begin_warpgroup();
            if (i < DOWN) multiply_64<false, false>(scores[i], own[0], Lines(tile), 0);
            UNROLL for (u32 s = 1; i < DOWN && s < ACROSS; ++s) {
                multiply_64<true, false>(scores[i], own[s], Lines(tile), s * STEP_CHUNKS);
            }
            commit_warpgroup();
            UNROLL for (u32 s = 0; i > 0 && s < ACROSS; ++s) {
                const Lines values = Lines(tile + KEY_CHUNKS).from(s * FRAGMENT);
                multiply_64<true, true>(sums[i - 1], weights[s], values, 0);
            }
            commit_warpgroup();
            if (i == DOWN) break;
            await_warpgroup<1>();
            pin(scores[i]);
            edit(scores, i);
            soften(scores, scale, i, i + 1);
            await_warpgroup<0>();
            UNROLL for (u32 s = 0; s < ACROSS; ++s) {
                weights[s] = as_operand(scores[i], s * STEP_CHUNKS);
            }
            pin(sums[i]);
        }
        await_warpgroup<0>();
        UNROLL for (u32 i = 0; i < DOWN; ++i) pin(sums[i]);
    }
#endif

    // For a wave that has seen all the keys of its queries.
    DEVICE void set_down_means(Sheet<DIM> sheet) {
        UNROLL for (u32 i = 0; i < DOWN; ++i) {
            UNROLL for (u32 r = 0; r < OWN_ROWS; ++r) {
                scale_row(i, r, reciprocal(across_row<Sum>(totals[i][r])));
            }
            const u32 row = first_query() + i * FRAGMENT;
            UNROLL for (u32 j = 0; j < COLUMNS; ++j) sheet.set(row, j * FRAGMENT, sums[i][j]);
        }
    }

    // The waves that share a query each have their own row for it, QUERIES apart.
    DEVICE void set_down(Sheet<DIM> sheet, Pack<float, 2>* totals_and_peaks) const {
        UNROLL for (u32 i = 0; i < DOWN; ++i) {
            const u32 row = wave_index() % WAVES_ACROSS * QUERIES + first_query() + i * FRAGMENT;
            UNROLL for (u32 j = 0; j < COLUMNS; ++j) sheet.set(row, j * FRAGMENT, sums[i][j]);
            UNROLL for (u32 r = 0; r < OWN_ROWS; ++r) {
                const float total = across_row<Sum>(totals[i][r]);
                if (own_column(0) == 0) totals_and_peaks[row + own_row(r)] = {{total, peaks[i][r]}};
            }
        }
    }
};
