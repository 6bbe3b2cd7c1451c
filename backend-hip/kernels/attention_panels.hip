// Loads the queries, keys and values of one head into shared memory, as the fragment's operands.
//
// Layout: a row of DIM Reals is cut into lines. A panel holds the first line of each of its rows,
// then the second of each. Panels of keys and of values are KEY_LINES lines, so the wider a head,
// the fewer its keys. Unless the fragment READS_TRANSPOSED, values lie the other way round: column
// c is in line c % KEY_LINES, with its keys in the order of `depth_of`.
// Work: adjacent threads take adjacent chunks of a row, or adjacent keys if they transpose them.

constexpr u32 TILE_THREADS = 4 * WAVE;
constexpr u32 KEY_LINES = 64;
constexpr u32 KEY_CHUNKS = KEY_LINES * LINE_CHUNKS;

template <u32 DIM, u32 ROWS>
struct HeadPanel {
    static constexpr u32 ROW_CHUNKS = DIM / CHUNK_REALS;
    static constexpr u32 LOADS = larger(1u, ROWS * ROW_CHUNKS / TILE_THREADS);

    Lines lines;

    DEVICE explicit HeadPanel(Chunk* first) : lines(first) {}

    // The lines that hold `chunk` of the rows from `row` on, which is a multiple of eight.
    DEVICE Lines holding(u32 row, u32 chunk) const {
        return lines.from(chunk / LINE_CHUNKS * ROWS + row);
    }

    DEVICE static u32 own_row(u32 load) {
        return (load * TILE_THREADS + thread_index()) / ROW_CHUNKS;
    }
    DEVICE static u32 own_chunk() { return thread_index() % ROW_CHUNKS; }

    DEVICE Chunk& own_place(u32 load) const {
        return holding(0, own_chunk()).at(own_row(load), own_chunk() % LINE_CHUNKS);
    }

    // Rows and columns past the task's are zero.
    DEVICE void fill_with_queries(const Attention& a, const Task& task) const {
        const Real* first = a.q.at<Real>(task.row, a.head_column());
        const GlobalLines queries = {first, a.q.stride, int(task.rows), a.dim / CHUNK_REALS};
        Chunk held[LOADS];
        UNROLL for (u32 i = 0; i < LOADS; ++i) held[i] = queries.at(own_row(i), own_chunk());
        if (own_row(0) >= ROWS) return;
        UNROLL for (u32 i = 0; i < LOADS; ++i) own_place(i) = held[i];
    }
};

// A tile's keys and values on their way to two panels, one after the other. Keys past the end
// repeat the last one. Columns past a head's end repeat its last chunk.
template <u32 DIM, bool INT8 = false>
struct KeyLoader {
    static constexpr u32 KEYS = KEY_LINES * LINE_REALS / DIM;
    using Panel = HeadPanel<DIM, KEYS>;
    static constexpr u32 LOADS = Panel::LOADS;

    EntryCopy<INT8> keys[LOADS];

    DEVICE static u32 column_of(u32 chunk, u32 dim) {
        return smaller(chunk * CHUNK_REALS, dim - CHUNK_REALS);
    }

    DEVICE void send(const KeyRows& rows, Span span, u32 dim, Chunk* panels) {
        // The last is for the value that this thread transposes.
        u32 slots[LOADS + 1];
        UNROLL for (u32 i = 0; i <= LOADS; ++i) {
            const u32 key = i < LOADS ? Panel::own_row(i) : thread_index() % KEYS;
            slots[i] = smaller(span.start + key, span.end - 1);
        }
        rows.to_slots(slots);
        UNROLL for (u32 i = 0; i < LOADS; ++i) {
            const u64 slot = slots[i];
            const u32 column = column_of(Panel::own_chunk(), dim);
            keys[i].start(rows.keys + slot * rows.key_stride, column, Panel(panels).own_place(i));
#if defined(READS_TRANSPOSED)
            values[i].start(rows.values + slot * rows.value_stride, column,
                            Panel(panels + KEY_CHUNKS).own_place(i));
#endif
        }
#if !defined(READS_TRANSPOSED)
        const Real* value = rows.values + u64(slots[LOADS]) * rows.value_stride;
        UNROLL for (u32 i = 0; i < LOADS; ++i) {
            const u32 column = column_of(thread_index() / KEYS * LOADS + i, dim);
            values[i].load(value, column);
        }
#endif
    }

    DEVICE void deliver(Chunk* panels) const {
        UNROLL for (u32 i = 0; i < LOADS; ++i) keys[i].finish(Panel(panels).own_place(i));
        deliver_values(panels + KEY_CHUNKS);
        await_copies();
    }

    // The step from `key` on of the 16 columns from `column` on.
    using Values = Operand<Axis::Columns>;

#if defined(READS_TRANSPOSED)
    EntryCopy<INT8> values[LOADS];

    DEVICE void deliver_values(Chunk* panel) const {
        UNROLL for (u32 i = 0; i < LOADS; ++i) values[i].finish(Panel(panel).own_place(i));
    }

    DEVICE static void read(Values& operand, Chunk* panel, u32 key, u32 column) {
        const u32 chunk = column / CHUNK_REALS;
        operand.read_transposed(Panel(panel).holding(key, chunk), chunk % LINE_CHUNKS);
    }
#else
    HeldEntry<INT8> values[LOADS];

    DEVICE void deliver_values(Chunk* panel) const {
        const u32 first = thread_index() / KEYS * LOADS * CHUNK_REALS;
        const u32 depth = first / KEY_LINES * KEYS + depth_of(thread_index() % KEYS);
        const Lines lines = Lines(panel).from(first % KEY_LINES);
        UNROLL for (u32 c = 0; c < LOADS * CHUNK_REALS; ++c) {
            const u32 word = values[c / CHUNK_REALS].widened()[c % CHUNK_REALS * sizeof(Real) / 4];
            RealBits* place = reinterpret_cast<RealBits*>(&lines.at(c, depth / CHUNK_REALS));
            place[depth % CHUNK_REALS] = RealBits(word >> c * sizeof(Real) % 4 * 8);
        }
    }

    DEVICE static void read(Values& operand, Chunk* panel, u32 key, u32 column) {
        const u32 depth = column / KEY_LINES * KEYS + key;
        operand.read(Lines(panel).from(column % KEY_LINES), depth / CHUNK_REALS);
    }
#endif
};
