// Programs repeat a few shapes, and planning can take longer than a small call.
#pragma once

#include <bit>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "parallel/parallel.hpp"
#include "tilewright/view.hpp"

namespace tilewright::python {

/// The plans of one thread's latest calls.
template <class Plan>
class RecentPlans {
 public:
  /// The plan that `make()` gives. `inputs` are all that it depends on, besides the instruction set
  /// and the thread count.
  template <class Make, class... Inputs>
  std::shared_ptr<const Plan> get(const Make& make, const Inputs&... inputs) {
    length_ = 0;
    add(active_isa());
    add(available_threads());
    (add(inputs), ...);
    if (length_ > kLongestKey) return std::make_shared<const Plan>(make());
    const std::span key(key_, length_);
    for (const Entry& entry : entries_) {
      if (std::ranges::equal(entry.key, key)) return entry.plan;
    }
    Entry made{{key.begin(), key.end()}, std::make_shared<const Plan>(make())};
    if (entries_.size() == kCapacity) entries_.pop_back();
    return entries_.insert(entries_.begin(), std::move(made))->plan;
  }

 private:
  static constexpr unsigned kCapacity = 16, kLongestKey = 128;

  struct Entry {
    std::vector<Index> key;
    std::shared_ptr<const Plan> plan;
  };

  template <class Integer>
  requires std::is_integral_v<Integer> || std::is_enum_v<Integer>
  void add(Integer value) {
    if (length_ < kLongestKey) key_[length_] = static_cast<Index>(value);
    ++length_;
  }
  void add(double value) { add(std::bit_cast<Index>(value)); }
  void add(std::span<const Index> values) {
    add(values.size());
    for (const Index value : values) add(value);
  }
  void add(const Layout& layout) {
    add(layout.dtype);
    add(std::span(layout.shape.begin(), layout.shape.end()));
    add(std::span(layout.strides.begin(), layout.strides.end()));
  }
  template <class Value>
  void add(const std::optional<Value>& value) {
    add(value.has_value());
    if (value) add(*value);
  }

  Index key_[kLongestKey];
  unsigned length_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace tilewright::python
