// A simulator of the systolic array in hw/systolic, and a cost model for arrays in general.
#pragma once

#include <span>
#include <vector>

#include "tilewright/view.hpp"

namespace tilewright::systolic {

/// The most rows or columns of an array.
inline constexpr Index kMaxSide = 4096;

/// What stays in the cells: sums of C, elements of B (weights) or elements of A (inputs).
enum class Dataflow { output_stationary, weight_stationary, input_stationary };

enum class Schedule {
  overlapped,  ///< A tile enters while the one before leaves, as in the Verilog.
  scalesim     ///< One tile at a time, counted as SCALE-Sim 3 does without stalls.
};

struct Array {
  Index rows = 16, cols = 16;
  Dataflow dataflow = Dataflow::output_stationary;
};

/// An m×k matrix times a k×n one.
struct Product {
  Index m = 0, n = 0, k = 0;
};

struct Cost {
  Index cycles = 0;  ///< From the first operand in to the last result out.
  Index multiplies = 0;
  double utilization = 0;  ///< The share of the multipliers' cycles that do useful work.
  /// Elements that move between the buffers and the array, without padding.
  Index a_reads = 0, b_reads = 0, c_writes = 0;
};

struct Simulation : Cost {
  Index last_multiply_cycle = 0;  ///< Counted from 1. The remaining cycles are read-out.
};

struct RankedArray {
  Array array;
  Cost cost;
};

/// The cost of running the products one after another, with an empty array between them.
TW_API Cost estimate(const Array& array, std::span<const Product> products,
                     Schedule schedule = Schedule::overlapped);
TW_API Cost estimate(const Array& array, const Product& product,
                     Schedule schedule = Schedule::overlapped);

/// Each dataflow on each shape that cannot gain a row or a column within the budget, fastest first.
TW_API std::vector<RankedArray> rank_arrays(Index multipliers, std::span<const Product> products,
                                            Schedule schedule = Schedule::overlapped);

/// The shape and type of a·b. Both are matrices of int8, int16 or int32, and the result is int32.
TW_API Layout matmul_result(const Layout& a, const Layout& b);

/// Gives the values and cycles of the rows×cols Verilog array when neither stream stalls.
TW_API Simulation matmul(const View& a, const View& b, const MutableView& out, Index rows = 16,
                         Index cols = 16);

}  // namespace tilewright::systolic
