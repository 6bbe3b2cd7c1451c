// One oneDNN primitive of a fixed shape, with its weights packed.

#pragma once

#include <cstdint>
#include <memory>

#include <oneapi/dnnl/dnnl.hpp>

#include "rust/cxx.h"

namespace latimer {

using Bytes = rust::Slice<const std::uint8_t>;

struct Primitive {
    dnnl::primitive primitive;
    dnnl::memory weights;
    dnnl::memory::desc source, result, scratchpad;

    // Runs on the calling thread alone. Throws unless both slices have the primitive's sizes.
    void run(Bytes x, rust::Slice<std::uint8_t> out) const;
};

// `weights` are [output][input], as floats or as signed bytes that multiply unsigned ones.
std::unique_ptr<Primitive> matmul(Bytes weights, bool int8, std::int64_t rows, std::int64_t inputs,
                                  std::int64_t outputs);

// `weights` are [output][tap][channel], and the input and the result are [row][channel].
std::unique_ptr<Primitive> convolution(Bytes weights, std::int64_t rows, std::int64_t channels,
                                       std::int64_t outputs, std::int64_t taps, std::int64_t stride);

}  // namespace latimer
