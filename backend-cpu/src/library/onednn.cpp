#include "onednn.h"

#include <stdexcept>
#include <vector>

#if DNNL_VERSION_MAJOR != 3
#error "Latimer needs oneDNN 3"
#elif DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_TBB
#error "oneDNN on TBB would start threads of its own; use a build for OpenMP, or a sequential one"
#elif DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_OMP && defined(_WIN32)
#error "on Windows, use a sequential build of oneDNN"
#elif DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_OMP
// Weak, so that they come from whichever OpenMP runtime oneDNN itself has loaded.
extern "C" __attribute__((weak)) int omp_get_max_threads();
extern "C" __attribute__((weak)) void omp_set_num_threads(int);
#endif

namespace latimer {
namespace {

using Desc = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
using Type = dnnl::memory::data_type;

// While this lives, oneDNN plans for this thread and runs on it.
struct OneThread {
#if DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_OMP
    int before;

    OneThread() {
        if (!omp_get_max_threads || !omp_set_num_threads) {
            throw std::runtime_error("its OpenMP runtime was not found");
        }
        before = omp_get_max_threads();
        omp_set_num_threads(1);
    }

    ~OneThread() { omp_set_num_threads(before); }
#endif
};

const dnnl::engine& cpu() {
    static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
    return engine;
}

dnnl::primitive_attr own_scratchpad() {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    return attributes;
}

dnnl::memory borrow(const Desc& desc, const std::uint8_t* data, std::size_t size) {
    if (size != desc.get_size()) {
        throw std::length_error("an operand has the wrong size");
    }
    return dnnl::memory(desc, cpu(), const_cast<std::uint8_t*>(data));
}

std::unique_ptr<Primitive> pack(const dnnl::primitive_desc& plan, const Desc& layout,
                                Bytes weights) {
    dnnl::memory plain = borrow(layout, weights.data(), weights.size());
    dnnl::memory packed(plan.weights_desc(0), cpu());
    dnnl::stream stream(cpu());
    dnnl::reorder(plain, packed).execute(stream, plain, packed);
    stream.wait();
    return std::unique_ptr<Primitive>(new Primitive{dnnl::primitive(plan), packed, plan.src_desc(0),
                                                    plan.dst_desc(0), plan.scratchpad_desc()});
}

}  // namespace

void Primitive::run(Bytes x, rust::Slice<std::uint8_t> out) const {
    struct alignas(64) Line {
        std::uint8_t bytes[64];
    };
    thread_local std::vector<Line> space;
    if (space.size() * sizeof(Line) <= scratchpad.get_size()) {
        space.resize(scratchpad.get_size() / sizeof(Line) + 1);
    }
    [[maybe_unused]] OneThread alone;
    dnnl::stream stream(cpu());
    primitive.execute(stream, {{DNNL_ARG_SRC, borrow(source, x.data(), x.size())},
                               {DNNL_ARG_WEIGHTS, weights},
                               {DNNL_ARG_DST, borrow(result, out.data(), out.size())},
                               {DNNL_ARG_SCRATCHPAD, dnnl::memory(scratchpad, cpu(), space.data())}});
    stream.wait();
}

std::unique_ptr<Primitive> matmul(Bytes weights, bool int8, std::int64_t rows, std::int64_t inputs,
                                  std::int64_t outputs) {
    [[maybe_unused]] OneThread alone;
    const Type weight = int8 ? Type::s8 : Type::f32;
    const dnnl::matmul::primitive_desc plan(
        cpu(), Desc({rows, inputs}, int8 ? Type::u8 : Type::f32, Tag::ab),
        Desc({inputs, outputs}, weight, Tag::any),
        Desc({rows, outputs}, int8 ? Type::s32 : Type::f32, Tag::ab), own_scratchpad());
    return pack(plan, Desc({inputs, outputs}, weight, Tag::ba), weights);
}

std::unique_ptr<Primitive> convolution(Bytes weights, std::int64_t rows, std::int64_t channels,
                                       std::int64_t outputs, std::int64_t taps, std::int64_t stride) {
    [[maybe_unused]] OneThread alone;
    const dnnl::convolution_forward::primitive_desc plan(
        cpu(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
        Desc({1, channels, (rows - 1) * stride + taps}, Type::f32, Tag::nwc),
        Desc({outputs, channels, taps}, Type::f32, Tag::any),
        Desc({1, outputs, rows}, Type::f32, Tag::nwc), {stride}, {0}, {0}, own_scratchpad());
    return pack(plan, Desc({outputs, channels, taps}, Type::f32, Tag::owi), weights);
}

}  // namespace latimer
