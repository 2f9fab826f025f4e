/* Transforms and integer products across MPI ranks. <tilewright/mpi.hpp> describes them. A call
   that is collective returns the same status and message on every rank. */
#pragma once

#include <mpi.h>

#include "tilewright/c/fft.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One rank's consecutive elements of an array. */
typedef struct tw_mpi_block {
  int64_t first, count;
} tw_mpi_block;

TW_API tw_status tw_mpi_block_of(int64_t total, MPI_Comm comm, tw_mpi_block* block);

typedef enum tw_mpi_order {
  TW_MPI_NATURAL,
  TW_MPI_TRANSPOSED_OUTPUT,
  TW_MPI_TRANSPOSED_INPUT
} tw_mpi_order;

/* All zeros, like a NULL pointer to it, means a forward transform in natural order. */
typedef struct tw_mpi_fft_options {
  int inverse;
  int norm;  /* A tw_fft_norm. */
  int order; /* A tw_mpi_order. */
  int64_t piece_bytes;
} tw_mpi_fft_options;

typedef struct tw_mpi_fft_plan tw_mpi_fft_plan;

typedef struct tw_mpi_fft_info {
  tw_mpi_block input, output;
  int64_t split, workspace_bytes;
} tw_mpi_fft_info;

/* Collective. `dtype` is TW_C64 or TW_C128, and `shape` has one, two or three axes. */
TW_API tw_status tw_mpi_fft_plan_create(MPI_Comm comm, int dtype, int axes, const int64_t* shape,
                                        const tw_mpi_fft_options* options, tw_mpi_fft_plan** plan);
TW_API tw_status tw_mpi_fft_plan_info(const tw_mpi_fft_plan* plan, tw_mpi_fft_info* info);
/* Collective. */
TW_API tw_status tw_mpi_fft_plan_run(tw_mpi_fft_plan* plan, const void* input, void* output);
TW_API void tw_mpi_fft_plan_destroy(tw_mpi_fft_plan* plan);

/* Collective. The sizes are those of the whole numbers, and the pointers this rank's blocks. */
TW_API tw_status tw_mpi_multiply(MPI_Comm comm, uint64_t* product, const uint64_t* a,
                                 int64_t a_size, const uint64_t* b, int64_t b_size);

#ifdef __cplusplus
}
#endif
