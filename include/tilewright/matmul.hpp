// Matrix products: out = activation(alpha·a·b + bias + beta·out), by the rules of numpy.matmul.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tilewright/activation.hpp"
#include "tilewright/runtime.hpp"
#include "tilewright/view.hpp"

namespace tilewright {

/// A K×N right operand, copied into the order in which the kernels read it. It keeps its type and
/// the instruction set that was active. Copies share the memory, which never changes.
class TW_API PackedMatrix {
 public:
  explicit PackedMatrix(const View& b);

  DType dtype() const noexcept { return dtype_; }
  Dims shape() const { return {depth_, cols_}; }
  Isa isa() const noexcept { return isa_; }
  Index bytes() const noexcept { return bytes_; }
  const void* data() const noexcept { return panels_.get(); }

  /// Writes the original values to `out`, which has this shape and type.
  void unpack(const MutableView& out) const;

 private:
  DType dtype_;
  Isa isa_;
  Index depth_ = 0, cols_ = 0, bytes_ = 0;
  std::shared_ptr<const void> panels_;
};

struct MatmulOptions {
  double alpha = 1;
  double beta = 0;  ///< With 0, the output is never read.
  Activation activation = Activation::none;
  /// Broadcasts to the output. It has the type of the inputs or of the sums (int32 for int8).
  std::optional<View> bias{};
};

/// The shape and type of a·b: int32 for int8 inputs, and else the inputs' type. An output may also
/// be fp32 where the inputs are bf16 or fp16.
TW_API Layout matmul_result(const Layout& a, const Layout& b);

TW_API void matmul(const View& a, const View& b, const MutableView& out,
                   const MatmulOptions& options = {});
TW_API void matmul(const View& a, const PackedMatrix& b, const MutableView& out,
                   const MatmulOptions& options = {});

/// A product that is checked and planned once. It is immutable, so threads can share it.
class TW_API MatmulPlan {
 public:
  /// Only the layout of `options.bias` counts here.
  MatmulPlan(const Layout& a, const Layout& b, const Layout& out,
             const MatmulOptions& options = {});
  MatmulPlan(const Layout& a, const PackedMatrix& b, const Layout& out,
             const MatmulOptions& options = {});

  Index workspace_bytes() const noexcept;
  std::string describe() const;

  /// `b` is ignored if the plan has packed weights, and `bias` if it has no bias.
  void run(const void* a, const void* b, void* out, const void* bias = nullptr,
           Workspace workspace = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace tilewright
