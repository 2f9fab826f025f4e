// The arrays of one attention call, forward or backward, in one table.
#pragma once

#include <cstdint>

#include "tilewright/attention.hpp"

namespace tilewright {

inline constexpr std::string_view kAttention = "attention";

enum Role : std::uint8_t {
  kQ,
  kK,
  kV,
  kMask,
  kOut,
  kLse,
  kStatistics,
  kGradOut,
  kGradLse,
  kGradQ,
  kGradK,
  kGradV,
  kGradMask,
  kRoleCount
};

const char* name_of(Role role);
/// The input whose gradient has this role.
inline Role input_of(Role gradient) { return static_cast<Role>(gradient - kGradQ); }

/// It points into the caller's arguments, so it lives no longer than the call.
struct AttentionArrays {
  explicit AttentionArrays(const AttentionInputs& inputs);
  AttentionArrays(const AttentionInputs& inputs, const AttentionOutputs& outputs);
  AttentionArrays(const AttentionInputs& inputs, const AttentionUpstream& upstream,
                  const AttentionGradients& gradients);

  bool is_output(Role role) const { return role >= (backward ? kGradQ : kOut); }
  /// Throws unless every address is valid and no output overlaps another array.
  void check_addresses() const;

  const Layout* layouts[kRoleCount] = {};  ///< Null where the call has no such array.
  void* data[kRoleCount] = {};
  std::uint64_t seed;
  bool backward = false;

 private:
  template <class Void>
  void add(Role role, const BasicView<Void>& view) {
    layouts[role] = &view;
    data[role] = const_cast<void*>(static_cast<const void*>(view.data));
  }
  template <class Void>
  void add(Role role, const std::optional<BasicView<Void>>& view) {
    if (view) add(role, *view);
  }
};

}  // namespace tilewright
