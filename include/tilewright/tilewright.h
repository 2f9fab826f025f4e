/* The C interface. */
#pragma once

#include "tilewright/c/attention.h"
#include "tilewright/c/bigint.h"
#include "tilewright/c/conv.h"
#include "tilewright/c/core.h"
#include "tilewright/c/fft.h"
#include "tilewright/c/matmul.h"
