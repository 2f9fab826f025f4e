// Valid calls of the C interface at random, in a form that a test can spoil.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/guarded_tensor.hpp"
#include "tilewright/tilewright.h"

namespace tilewright::testing {

/// A `tw_view`, and what it points to. Every extent starts at 2 or more, so none broadcasts.
struct CArray {
  enum class Use { input, optional_input, output, optional_output };

  CArray(Use role, DType dtype, const Dims& extents);
  const tw_view* get();

  Use use;
  GuardedTensor memory;
  Dims shape, strides;
  tw_view view;
  bool is_null = false, has_null_shape = false;
};

struct CCall {
  using Views = std::vector<const tw_view*>;

  std::string operation;  ///< As error messages give it.
  std::vector<CArray> arrays;
  std::function<tw_status(const Views&)> run;
  /// Makes and drops a plan, which reads no data.
  std::function<tw_status(const Views&)> plan;
  /// Each makes one option invalid.
  std::vector<std::function<void()>> option_faults;
  /// The options that are sizes.
  std::vector<Index*> sizes{};
  bool allows_overlap = false;

  Views views();
};

CCall random_c_call(Random& random);

}  // namespace tilewright::testing
