#pragma once

// c = a·b on packed row-major data: a is a_row×a_col and b is a_col×b_col. Inputs are narrowed to
// Operand, and sums wrap.
extern "C" void mmult(const int* a, const int* b, int* c, int a_row, int a_col, int b_col);
