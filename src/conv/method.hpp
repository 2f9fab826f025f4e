// What the algorithms of convolution have in common.
#pragma once

#include <memory>
#include <string>

#include "conv/kernels.hpp"
#include "conv/problem.hpp"

namespace tilewright::conv {

/// The memory of one run, beyond the images.
struct Resources {
  View weights;                  ///< The caller's filters.
  std::byte* filters = nullptr;  ///< The same from `prepare`, if the method was planned for that.
  float* bias = nullptr;         ///< Never null. A vector may be read from any of its values.
  std::byte* scratch = nullptr;
};

/// One algorithm, planned for one problem. Its bits never depend on the threads.
class Method {
 public:
  virtual ~Method() = default;

  virtual std::string describe() const = 0;
  /// Methods on one instruction set with the same form can share prepared filters.
  virtual int filter_form() const = 0;
  virtual void prepare(const View& weights, std::byte* filters) const = 0;
  /// Returns false if the output may be wrong because something was not finite.
  virtual bool run(const Operands& operands, const Resources& resources) const = 0;

  Index filter_bytes() const { return filter_bytes_; }
  Index scratch_bytes() const { return scratch_bytes_; }

 protected:
  Index filter_bytes_ = 0, scratch_bytes_ = 0;
};

std::unique_ptr<Method> plan_direct(const Problem& problem, Isa isa, bool prepared);
std::unique_ptr<Method> plan_depthwise(const Problem& problem, Isa isa, bool prepared);
std::unique_ptr<Method> plan_planar(const Problem& problem, Isa isa);
std::unique_ptr<Method> plan_winograd(const Problem& problem, Isa isa, int tile, bool prepared);

/// The m of the fastest F(m,3), or 0 if `direct_allowed` and direct convolution is faster. The
/// choice depends on the shapes and the instruction set alone.
int choose_winograd_tile(const Problem& problem, Isa isa, bool prepared, bool direct_allowed);

/// Whether `plan_planar` can run the problem, and is faster than direct convolution.
bool prefers_planar(const Problem& problem, Isa isa, bool prepared);

/// Along which axes direct convolution leaves out the taps over the padding.
enum class Skipping { none, rows, both };
/// `is_readable` says whether only the padding calls for a copy of the images.
Skipping choose_skipping(const Problem& problem, const ProductKernels& kernels, bool is_readable,
                         Index box_pixels);

/// How many workers `multiply_adds` deserve.
int workers_for_products(double multiply_adds, const ProductKernels& kernels);

/// Into how many parts, at most `limit`, to cut the filters so that `tasks` keep all workers busy.
Index filter_parts(Index tasks, int workers, Index limit);

inline const IndirectKernels& find_indirect_kernels(Isa isa, DType operand) {
  const IndirectKernels* own = TW_SELECT_KERNELS(isa, indirect_kernels)(operand);
  return own != nullptr ? *own : *TW_SELECT_KERNELS_NO_DOT(isa, indirect_kernels)(operand);
}

/// Rows of channels that the kernels read or write in place must be a multiple of this long.
inline Index channel_unit(Isa isa) {
  const bool masks = find_indirect_kernels(isa, DType::f32).masks_channels;
  return masks ? 1 : find_product_kernels(isa, DType::f32)->lanes;
}

}  // namespace tilewright::conv
