// Every kernel, for the format of numbers that LATIMER_REAL names. A run-time compiler is given
// LATIMER_UNIT and one LATIMER_UNIT_*, and then compiles the kernels of that unit alone.
//
// Each file may use those above it. The namespace keeps our names apart from the ones that the
// run-time compilers declare unasked.

#define LATIMER_FLOAT32 1
#define LATIMER_FLOAT16 2
#define LATIMER_BFLOAT16 3
// "Half" is either format of 16 bits.
#define LATIMER_HALVES (LATIMER_REAL != LATIMER_FLOAT32)

#if defined(LATIMER_UNIT)
#define IN_UNIT(unit) LATIMER_UNIT_##unit
#else
#define IN_UNIT(unit) 1
#endif

namespace latimer {

#include "prelude.hip"

#include "numbers.hip"
#include "reduce.hip"
#include "view.hip"

#include "fragment.hip"
#include "fragment_wgmma.hip"
#include "panel.hip"

#include "columns.hip"
#include "gather.hip"
#include "quantised.hip"
#include "rope.hip"
#include "scatter.hip"
#include "quantised_cache.hip"

#include "epilogue.hip"
#include "norm.hip"
#include "gemv.hip"
#include "gemm_split.hip"
#include "gemm_tiles.hip"
#include "gemm_pipelined.hip"
#include "unfold.hip"
#include "depthwise.hip"

#include "attention.hip"
#include "attention_general.hip"
#include "attention_lone.hip"
#include "attention_panels.hip"
#include "attention_share.hip"
#include "attention_tiles.hip"
#include "attention_relative.hip"
#include "recurrent.hip"

#include "distribution.hip"
#include "select.hip"
#include "transducer.hip"

}  // namespace latimer
