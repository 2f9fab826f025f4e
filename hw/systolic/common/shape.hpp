// The array that the C++ code is built for. It must agree with the Verilog's parameters.
#pragma once

#include <cstdint>

constexpr int kRows = 16;
constexpr int kCols = 16;
using Operand = std::int8_t;
