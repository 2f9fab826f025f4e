// Run-time choice between the builds of a kernel file.
//
// A kernel file compiles once for each instruction set, with TW_ISA naming its namespace, and
// defines a function that returns a table of its entry points:
//
//   TW_DECLARE_KERNELS(const FooKernels& foo_kernels(DType));   // in a shared header
//   TW_SELECT_KERNELS(isa, foo_kernels)(dtype).run(...);        // in the operation
#pragma once

#include "tilewright/dtype.hpp"

// clang-format off
#define TW_DECLARE_KERNELS(...)          \
  namespace portable { __VA_ARGS__; }    \
  namespace avx2 { __VA_ARGS__; }        \
  namespace avx512 { __VA_ARGS__; }      \
  namespace avx512_bf16 { __VA_ARGS__; } \
  static_assert(true)
// clang-format on

#if defined(TW_BUILT_AVX512_BF16) && defined(TW_BUILT_PORTABLE)
#define TW_SELECT_FROM(isa, name, top)                    \
  ((isa) == ::tilewright::Isa::avx512_bf16 ? top::name    \
   : (isa) == ::tilewright::Isa::avx512    ? avx512::name \
   : (isa) == ::tilewright::Isa::avx2      ? avx2::name   \
                                           : portable::name)
#elif defined(TW_BUILT_AVX512_BF16)
#define TW_SELECT_FROM(isa, name, top) \
  ((isa) == ::tilewright::Isa::avx512_bf16 ? top::name : avx512::name)
#elif defined(TW_BUILT_AVX512)
#define TW_SELECT_FROM(isa, name, top) (static_cast<void>(isa), avx512::name)
#elif defined(TW_BUILT_AVX2)
#define TW_SELECT_FROM(isa, name, top) (static_cast<void>(isa), avx2::name)
#else
#define TW_SELECT_FROM(isa, name, top) (static_cast<void>(isa), portable::name)
#endif

#define TW_SELECT_KERNELS(isa, name) TW_SELECT_FROM(isa, name, avx512_bf16)

/// For files built with `tilewright_kernels(NO_DOT ...)`.
#define TW_SELECT_KERNELS_NO_DOT(isa, name) TW_SELECT_FROM(isa, name, avx512)
