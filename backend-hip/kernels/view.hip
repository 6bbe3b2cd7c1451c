// A row-major matrix in device memory, and the work split of kernels that visit each element once.

template <class T>
DEVICE bool is_whole_octet(const T* first, u32 count) {
    return count >= OCTET && reinterpret_cast<u64>(first) % 16 == 0;
}

template <class T>
DEVICE Octet read_up_to_octet(const T* first, u32 count) {
    if (is_whole_octet(first, count)) return read_octet(first);
    Octet octet;
    UNROLL for (u32 i = 0; i < OCTET; ++i) octet.at[i] = i < count ? widen(first[i]) : 0.0f;
    return octet;
}

template <class T>
DEVICE void write_up_to_octet(T* first, u32 count, const Octet& octet) {
    const Pack<T, OCTET> stored = narrow<T>(octet);
    if (is_whole_octet(first, count)) return write_pack(first, stored);
    UNROLL for (u32 i = 0; i < OCTET; ++i) {
        if (i < count) first[i] = stored.at[i];
    }
}

// Up to an octet of one row: `count` is the number of columns from `column` to the row's end.
struct Cell {
    u32 row, column, count;
};

struct View {
    // Null for an optional operand that is absent.
    void* data;
    // Elements from one row to the next. Zero repeats a vector in every row.
    u32 stride;
    // Whether the elements are floats rather than Reals.
    u32 wide;

    template <class T>
    DEVICE T* at(u32 row, u32 column) const {
        return static_cast<T*>(data) + u64(row) * stride + column;
    }

    DEVICE float get(u32 row, u32 column) const {
        return wide ? *at<float>(row, column) : widen(*at<Real>(row, column));
    }

    DEVICE void set(u32 row, u32 column, float x) const {
        wide ? assign(*at<float>(row, column), x) : assign(*at<Real>(row, column), x);
    }

    // Columns past the row's end read as zero.
    DEVICE Octet get(Cell cell) const {
        return wide ? read_up_to_octet(at<float>(cell.row, cell.column), cell.count)
                    : read_up_to_octet(at<Real>(cell.row, cell.column), cell.count);
    }

    DEVICE void set(Cell cell, const Octet& octet) const {
        wide ? write_up_to_octet(at<float>(cell.row, cell.column), cell.count, octet)
             : write_up_to_octet(at<Real>(cell.row, cell.column), cell.count, octet);
    }
};

constexpr u32 CELL_THREADS = 256;

// The size of a matrix whose cells are dealt out one to a thread, row after row.
struct Extent {
    u32 rows, width;

    // The last block's spare threads get a row past the end.
    DEVICE Cell own_cell() const { return cell(block_x() * CELL_THREADS + thread_index()); }

    // With OCTET threads for each cell: a cell of one number. Spare threads get a row past the end.
    DEVICE Cell own_number() const {
        const Cell own = cell(block_x() * (CELL_THREADS / OCTET) + thread_index() / OCTET);
        const u32 offset = thread_index() % OCTET;
        return {offset < own.count ? own.row : rows, own.column + offset, 1};
    }

    DEVICE Cell cell(u32 index) const {
        const u32 in_row = (width + OCTET - 1) / OCTET;
        const u32 column = index % in_row * OCTET;
        return {index / in_row, column, width - column};
    }
};
