// The one-call transform and the plans that it keeps.
#include <list>

#include "parallel/cache_lock.hpp"
#include "tilewright/fft.hpp"

namespace tilewright {
namespace {

class PlanCache {
 public:
  /// Never destroyed, since other threads may still transform while the process exits.
  static PlanCache& instance() {
    static auto* const cache = new PlanCache;
    return *cache;
  }

  FftPlan get(const Layout& input, const Layout& output, const FftOptions& options) {
    const Isa isa = active_isa();
    const auto find = [&] {
      return std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) {
        return entry.output == output && entry.input == input && entry.options == options &&
               entry.isa == isa;
      });
    };
    auto lock = lock_caches();
    if (const auto found = find(); found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
      return found->plan;
    }
    lock.unlock();
    FftPlan plan(input, output, options);
    lock.lock();
    if (plan.table_bytes() > kMaxCachedFftBytes || find() != entries_.end()) return plan;
    entries_.push_front({input, output, options, isa, plan});
    bytes_ += plan.table_bytes();
    while (entries_.size() > kMaxCachedFftPlans || bytes_ > kMaxCachedFftBytes) {
      bytes_ -= entries_.back().plan.table_bytes();
      entries_.pop_back();
    }
    return plan;
  }

  FftCacheInfo info() {
    const auto lock = lock_caches();
    return {static_cast<int>(entries_.size()), bytes_};
  }

  void clear() {
    const auto lock = lock_caches();
    entries_.clear();
    bytes_ = 0;
  }

 private:
  struct Entry {
    Layout input, output;
    FftOptions options;
    Isa isa;
    FftPlan plan;
  };

  std::list<Entry> entries_;  ///< The latest first.
  Index bytes_ = 0;
};

}  // namespace

void fft(const View& input, const MutableView& output, const FftOptions& options) {
  FftOptions actual = options;
  actual.in_place = input.data == output.data;
  PlanCache::instance().get(input, output, actual).run(input.data, output.data);
}

FftCacheInfo fft_cache_info() { return PlanCache::instance().info(); }

void clear_fft_cache() { PlanCache::instance().clear(); }

}  // namespace tilewright
