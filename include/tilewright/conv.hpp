// Two-dimensional convolution, by the rules of torch.nn.functional.conv2d:
// out = activation(x ⋆ w + bias + residual), in fp32, bf16 or fp16.
//
// Images have the shape (N, C, H, W), (C, H, W) or, with a batch of two axes, (N/M, M, C, H, W).
// Filters have the shape (K, C/groups, R, S). All may have any strides.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tilewright/activation.hpp"
#include "tilewright/runtime.hpp"
#include "tilewright/view.hpp"

namespace tilewright {

/// `winograd` needs 3×3 filters with a stride and a dilation of 1.
enum class ConvAlgorithm : int { automatic, direct, winograd };

/// Takes "auto", "direct" or "winograd".
TW_API ConvAlgorithm parse_conv_algorithm(std::string_view name);

/// Pairs are (height, width).
struct ConvOptions {
  std::array<Index, 2> stride{1, 1}, padding{0, 0}, dilation{1, 1};
  Index groups = 1;
  /// Pads so that the output is as large as the input. It needs a stride of 1 and no `padding`.
  bool same_padding = false;
  Activation activation = Activation::none;
  ConvAlgorithm algorithm = ConvAlgorithm::automatic;
  /// With `ConvAlgorithm::winograd`, the m of F(m,3): 2, 4, 5, 6 or 8. With 0 the cost model picks.
  int winograd_tile = 0;
};

/// Images of shape (N, C, H, W) that are stored as [N][H][W][C].
TW_API Layout channels_last_layout(DType dtype, const Dims& shape);

/// Images of shape (N, C, H, W) that are stored as [N/M][C][M][H][W], where M is `merge`. The
/// layout has the shape (N/M, M, C, H, W).
TW_API Layout merged_layout(DType dtype, const Dims& shape, Index merge);

/// The shape and type of the result, without gaps, and stored like `x`: planar, channels-last or
/// merged.
TW_API Layout conv2d_result(const Layout& x, const Layout& w, const ConvOptions& options = {});

/// `bias` has the shape (K) and the images' type or fp32. `residual` has the output's shape and
/// type. No input may overlap the output.
TW_API void conv2d(const View& x, const View& w, const MutableView& out,
                   const ConvOptions& options = {}, const std::optional<View>& bias = {},
                   const std::optional<View>& residual = {});

/// A layer with its own copy of the filters and the bias. It transforms the filters the first time
/// that an algorithm needs them, and keeps them. Copies share the memory, and threads can share it.
class TW_API Conv2d {
 public:
  explicit Conv2d(const View& w, const std::optional<View>& bias = {},
                  const ConvOptions& options = {});

  Layout result(const Layout& x) const;
  void operator()(const View& x, const MutableView& out,
                  const std::optional<View>& residual = {}) const;

  const View& weights() const noexcept;
  /// In fp32.
  const std::optional<View>& bias() const noexcept;
  const ConvOptions& options() const noexcept;
  /// The memory held now: the copies and each transformed form.
  Index bytes() const;

 private:
  friend class ConvPlan;
  struct State;
  std::shared_ptr<State> state_;
};

/// A convolution that is checked and planned once. It is immutable, so threads can share it.
class TW_API ConvPlan {
 public:
  /// Each run transforms the filters anew.
  ConvPlan(const Layout& x, const Layout& w, const Layout& out, const ConvOptions& options = {},
           const std::optional<Layout>& bias = {}, const std::optional<Layout>& residual = {});
  ConvPlan(const Layout& x, const Conv2d& layer, const Layout& out,
           const std::optional<Layout>& residual = {});

  Index workspace_bytes() const noexcept;
  std::string describe() const;

  /// `w` and `bias` are ignored if the plan has a layer, and so is what it was planned without.
  void run(const void* x, const void* w, void* out, const void* bias = nullptr,
           const void* residual = nullptr, Workspace workspace = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace tilewright
