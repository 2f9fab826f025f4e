// What changes scores before the softmax, and the dropout after it.
#pragma once

#include "attention/kernels/blocks.hpp"
#include "simd/convert.hpp"
#include "simd/math.hpp"

namespace tilewright::TW_ISA {

template <class T>
void scale_scores(Block scores, double scale, double softcap, Rows slopes) {
  const auto factor = static_cast<T>(softcap > 0 ? scale / softcap : scale),
             cap = static_cast<T>(softcap);
  if (softcap == 0) {
    return update_block<T>(scores,
                           [=](Vec<T> s, Index, Index) TW_INLINE_LAMBDA { return s * factor; });
  }
  update_block<T>(scores, [=](Vec<T> s, Index line, Index v) TW_INLINE_LAMBDA {
    const Vec<T> unit = tanh(s * factor);
    if (slopes.data != nullptr) store(vector_at<T>(slopes, line, v), fma(-unit, unit, splat<T>(1)));
    return unit * cap;
  });
}

template <class T>
void apply_mask(Block scores, Rows mask, bool is_boolean) {
  if (is_boolean) {
    return update_block<T>(scores, [=](Vec<T> s, Index line, Index v) TW_INLINE_LAMBDA {
      return load_at<T>(mask, line, v) == 0 ? -kInfinity<T> : s;
    });
  }
  update_block<T>(scores, [=](Vec<T> s, Index line, Index v) TW_INLINE_LAMBDA {
    const Vec<T> added = load_at<T>(mask, line, v);
    return added == -kInfinity<T> ? added : s + added;
  });
}

/// Calls `visit(line, v, keys, of_query)` for each vector, where `keys` holds its keys' indices and
/// `of_query(array)` reads its queries' entries, both as lanes of `Lane`.
template <class T, class Lane, class Visit>
TW_INLINE void for_each_position(const Block block, LaneAxis axis, Index first_key,
                                 const Visit& visit) {
  using V = Vec<Lane, kLanes<T>>;
  constexpr auto kEachLane = std::make_integer_sequence<int, kLanes<T>>();
  for (Index line = 0; line < block.lines; ++line) {
    if (axis == LaneAxis::queries) {
      const V keys = repeat_lane<V>(static_cast<Lane>(first_key + line), kEachLane);
      for (Index v = 0; v < block.vectors; ++v) {
        visit(line, v, keys, [=](const Lane* array) TW_INLINE_LAMBDA {
          return load_as<V>(array + v * kLanes<T>);
        });
      }
    } else {
      for (Index v = 0; v < block.vectors; ++v) {
        const V keys = iota<Lane, kLanes<T>>() + static_cast<Lane>(first_key + v * kLanes<T>);
        visit(line, v, keys, [=](const Lane* array) TW_INLINE_LAMBDA {
          return repeat_lane<V>(array[line], kEachLane);
        });
      }
    }
  }
}

template <class T>
void limit_keys(Block scores, LaneAxis axis, Index first_key, const void* begins,
                const void* ends) {
  using Lane = IntLike<T>;
  for_each_position<T, Lane>(
      scores, axis, first_key, [=](Index line, Index v, auto keys, auto of_query) TW_INLINE_LAMBDA {
        Vec<T> s = load_at<T>(scores, line, v);
        s = of_query(static_cast<const Lane*>(begins)) > keys ? -kInfinity<T> : s;
        store(vector_at<T>(scores, line, v),
              of_query(static_cast<const Lane*>(ends)) > keys ? s : -kInfinity<T>);
      });
}

/// The words of the query are already random, so two rounds of multiplying and folding suffice.
/// Philox would take ten, and as long as both of attention's products.
template <class T>
void dropout_factors(Block factors, LaneAxis axis, Index first_key, const std::uint32_t* first,
                     const std::uint32_t* second, double p) {
  const T kept = p < 1 ? static_cast<T>(1 / (1 - p)) : 0;
  const auto threshold =
      static_cast<std::int32_t>(lesser(static_cast<Index>(p * 0x1p32), 0xffffffff) - 0x80000000LL);
  for_each_position<T, std::uint32_t>(
      factors, axis, first_key,
      [=](Index line, Index v, auto keys, auto of_query) TW_INLINE_LAMBDA {
        auto bits = keys * 0x9e3779b1U;
        bits = (bits ^ (bits >> 15) ^ of_query(first)) * 0x85ebca6bU;
        bits = ((bits ^ (bits >> 16)) + of_query(second)) * 0xc2b2ae35U;
        const auto draw = convert<IntLike<T>>(as<Vec<std::int32_t, kLanes<T>>>(bits));
        store(vector_at<T>(factors, line, v), threshold > draw ? Vec<T>{} : splat(kept));
      });
}

TW_INLINE void include(Range& range, Index begin, Index end) {
  range = {range.empty() ? begin : range.begin, end};
}

/// Works on the elements' bits: `blocked` is the value that shuts a key out.
template <class Bits>
MaskScan scan_mask_bits(const Matrix& mask, Index rows, Index cols, Bits blocked) {
  using V = Vec<Bits>;
  MaskScan scan;
  for (Index col = 0; col < cols; col += kLanes<Bits>) {
    const Index count = lesser(kLanes<Bits>, cols - col);
    V allows{}, changes{};
    for (Index row = 0; row < rows; ++row) {
      const V bits = load_strided<V>(
          static_cast<const Bits*>(mask.data) + row * mask.row_stride + col, 1, count);
      allows |= bits ^ blocked;
      changes |= sizeof(Bits) == 1 ? as<V>(bits == 0) : bits;
    }
    const V inside = as<V>(iota<Bits>() < static_cast<Bits>(count));
    if (any((allows & inside) != 0)) include(scan.allowed, col, col + count);
    if (any((changes & inside) != 0)) include(scan.changed, col, col + count);
  }
  return scan;
}

inline MaskScan scan_mask(const Matrix& mask, Index rows, Index cols) {
  if (mask.col_stride != 1) return {{0, cols}, {0, cols}};
  if (mask.row_stride == 0) rows = 1;
  switch (mask.dtype) {
    case DType::boolean:
      return scan_mask_bits<std::uint8_t>(mask, rows, cols, 0);
    case DType::f32:
      return scan_mask_bits(mask, rows, cols, as<std::uint32_t>(-kInfinity<float>));
    case DType::f64:
      return scan_mask_bits(mask, rows, cols, as<std::uint64_t>(-kInfinity<double>));
    default:
      return scan_mask_bits<std::uint16_t>(mask, rows, cols,
                                           mask.dtype == DType::bf16 ? 0xff80 : 0xfc00);
  }
}

template <class Bits>
bool clear_where_all_set(Block words, Bits exponent) {
  using V = Vec<Bits>;
  V found{};
  for (Index line = 0; line < words.lines; ++line) {
    for (Index v = 0; v < words.vectors; ++v) {
      found |= as<V>((load_at<Bits>(words, line, v) & exponent) == exponent);
    }
  }
  if (!any(found)) return false;
  update_block<Bits>(words, [=](V bits, Index, Index) TW_INLINE_LAMBDA {
    return (bits & exponent) == exponent ? V{} : bits;
  });
  return true;
}

inline bool clear_non_finite(Block words, DType operand) {
  if (operand == DType::bf16) return clear_where_all_set<std::uint16_t>(words, 0x7f80);
  if (operand == DType::f32) return clear_where_all_set(words, as<std::uint32_t>(kInfinity<float>));
  return clear_where_all_set(words, as<std::uint64_t>(kInfinity<double>));
}

}  // namespace tilewright::TW_ISA
