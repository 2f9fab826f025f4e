/* The interface of the FALCON convolution library, so that its programs need only be recompiled. */
#pragma once

#include "tilewright/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Optional. Settles the instruction set and the thread count, and reports bad settings of them. */
TW_API void falcon_init_lib(void);

/* Frees the scratch that the calling thread keeps. fal_conv may still be called afterwards. */
TW_API void falcon_free_lib(void);

/* Cross-correlates N images of C channels and side `irows` with the filters [K][C][3][3], with a
 * stride of 1 and no padding. The merge factor M gives the layouts: `image` is
 * [N/M][C][M][irows][irows], and `out` is [N/M][K][M][irows - 2][irows - 2].
 *
 * It is thread-safe. On an error, such as an M that does not divide N, it writes nothing, and gives
 * the cause on standard error and through tw_last_error(). */
TW_API void fal_conv(int M, float* image, int irows, int C, float* filter, int K, int N,
                     float* out);

#ifdef __cplusplus
}
#endif
