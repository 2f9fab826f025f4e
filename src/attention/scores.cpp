#include "attention/scores.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tilewright {
namespace {

/// The output function of SplitMix64.
std::uint64_t mix_bits(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
  return bits ^ (bits >> 31);
}

Range overlap(Range a, Range b) { return {greater(a.begin, b.begin), lesser(a.end, b.end)}; }

Block some_lines(Block block, Index first, Index count) {
  return {block.from(first), count, block.vectors};
}

}  // namespace

ScoreScratch::ScoreScratch(ScratchLayout& layout, const AttentionProblem& problem, Index lines,
                           Index line_bytes, Index queries)
    : block(layout.add(problem.has(kMask) || problem.dropout_p > 0 ? lines : 0, line_bytes)),
      first_array(layout.add(queries, problem.products->word_bytes)),
      second_array(layout.add(queries, problem.products->word_bytes)) {}

ScoreRules::ScoreRules(const AttentionProblem& problem, const AttentionArrays& arrays, Index head,
                       const ScoreScratch& offsets, std::byte* scratch)
    : problem_(problem),
      arrays_(arrays),
      head_(head),
      mask_(problem.has(kMask) ? problem.matrix(arrays, kMask, head) : Matrix{}),
      block_(scratch + offsets.block),
      first_array_(scratch + offsets.first_array),
      second_array_(scratch + offsets.second_array) {}

double ScoreRules::rate(const AttentionProblem& problem) {
  return std::numbers::log2e * (problem.scales_scores ? 1 : problem.scale);
}

ScoreRules::Region ScoreRules::narrow(Range queries, Range keys) const {
  Region region{queries, overlap(keys, problem_.visible_keys(queries)), {}};
  if (mask_.data != nullptr && !region.keys.empty()) {
    const Index first = region.keys.begin;
    const MaskScan scan = problem_.scores->scan_mask(mask_.at(queries.begin, first), queries.size(),
                                                     region.keys.size());
    region.keys = {first + scan.allowed.begin, first + scan.allowed.end};
    region.masked = {first + scan.changed.begin, first + scan.changed.end};
  }
  if (region.keys.empty()) return region;
  region.masked = overlap(region.masked, region.keys);
  // A key that is let back in for the sake of alignment needs the mask again.
  if (const Index extra = (region.keys.begin - keys.begin) & (problem_.products->group - 1)) {
    region.keys.begin -= extra;
    if (mask_.data != nullptr) region.masked = region.keys;
  }
  return region;
}

void ScoreRules::apply(Block scores, LaneAxis axis, const Region& region, Rows slopes) const {
  if (problem_.scales_scores)
    problem_.scores->scale(scores, problem_.scale, problem_.softcap, slopes);
  if (!region.masked.empty()) apply_mask(scores, axis, region);
  if (axis == LaneAxis::keys || problem_.limits_positions()) limit_positions(scores, axis, region);
}

void ScoreRules::apply_mask(Block scores, LaneAxis axis, const Region& region) const {
  const Rows values{block_, scores.stride};
  const Range queries = region.queries;
  if (axis == LaneAxis::keys) {
    problem_.sums->read(mask_.at(queries.begin, region.keys.begin), queries.size(),
                        region.keys.size(), values);
  } else {
    const Range keys = region.masked;
    problem_.sums->read(mask_.at(queries.begin, keys.begin).transposed(), keys.size(),
                        queries.size(), values);
    scores = some_lines(scores, keys.begin - region.keys.begin, keys.size());
  }
  problem_.scores->apply_mask(scores, values, mask_.dtype == DType::boolean);
}

void ScoreRules::limit_positions(Block scores, LaneAxis axis, const Region& region) const {
  const Range queries = region.queries, keys = region.keys;
  const Index count = keys.size();
  const auto relative = [&](Index key) { return std::clamp<Index>(key - keys.begin, 0, count); };
  const Range seen_by_all{relative(problem_.visible_keys(queries.end - 1).begin),
                          relative(problem_.visible_keys(queries.begin).end)};
  const Index lanes = problem_.products->lanes;
  const bool has_padding = axis == LaneAxis::keys && count < scores.vectors * lanes;
  if (seen_by_all.size() == count && !has_padding) return;

  const auto fill_bounds = [&]<class Int>(Int* begins, Int* ends) {
    for (Index i = 0; i < (axis == LaneAxis::keys ? scores.lines : scores.vectors * lanes); ++i) {
      const Range seen = i < queries.size() ? problem_.visible_keys(queries.begin + i) : Range{};
      begins[i] = static_cast<Int>(relative(seen.begin));
      ends[i] = static_cast<Int>(relative(seen.end));
    }
  };
  if (problem_.sum == DType::f64) {
    fill_bounds(reinterpret_cast<std::int64_t*>(first_array_),
                reinterpret_cast<std::int64_t*>(second_array_));
  } else {
    fill_bounds(reinterpret_cast<std::int32_t*>(first_array_),
                reinterpret_cast<std::int32_t*>(second_array_));
  }
  const auto limit = [&](Block part, Index first_key) {
    problem_.scores->limit_keys(part, axis, first_key, first_array_, second_array_);
  };
  if (axis == LaneAxis::keys || seen_by_all.empty()) return limit(scores, 0);
  limit(some_lines(scores, 0, seen_by_all.begin), 0);
  limit(some_lines(scores, seen_by_all.end, count - seen_by_all.end), seen_by_all.end);
}

Rows ScoreRules::dropout_factors(Block scores, LaneAxis axis, const Region& region) const {
  if (problem_.dropout_p == 0) return {};
  auto* first = reinterpret_cast<std::uint32_t*>(first_array_);
  auto* second = reinterpret_cast<std::uint32_t*>(second_array_);
  const std::uint64_t stream = mix_bits(arrays_.seed);
  const std::uint64_t row = head_ * problem_.queries + region.queries.begin;
  for (Index i = 0; i < region.queries.size(); ++i) {
    const std::uint64_t bits = mix_bits(stream + (row + i + 1) * 0x9e3779b97f4a7c15ULL);
    first[i] = static_cast<std::uint32_t>(bits);
    second[i] = static_cast<std::uint32_t>(bits >> 32);
  }
  scores.data = block_;
  problem_.scores->dropout_factors(scores, axis, region.keys.begin, first, second,
                                   problem_.dropout_p);
  return scores;
}

void ScoreRules::write_statistics(Rows statistics, Range queries) const {
  if (problem_.has(kStatistics)) {
    const Matrix target = problem_.matrix(arrays_, kStatistics, head_).at(queries.begin, 0);
    problem_.sums->write(statistics, 2, queries.size(), target.transposed());
  }
  if (!problem_.has(kLse)) return;
  const DType sum = problem_.sum;
  const Matrix lse = problem_.matrix(arrays_, kLse, head_).at(queries.begin, 0);
  const double unit = problem_.scales_scores ? 1 : problem_.scale;
  for (Index i = 0; i < queries.size(); ++i) {
    set_sum(
        sum, lse.data, i * lse.row_stride,
        sum_at(sum, statistics.data, i) * unit + std::log(sum_at(sum, statistics.from(1).data, i)));
  }
}

}  // namespace tilewright
