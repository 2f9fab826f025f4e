#pragma once
#include <cstdlib>
#define TUNE(name, value)         \
  ([&]() -> Index {               \
    const char* v = getenv(name); \
    return v ? atol(v) : (value); \
  }())
