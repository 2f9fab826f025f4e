#pragma once

#include "reference/tensor.hpp"
#include "tilewright/matmul.hpp"

namespace tilewright::reference {

double activate(double value, Activation activation);

/// The element `index` of the result of `matmul`, in fp64. `before` is the output's old content.
double matmul_at(const View& a, const View& b, const View& before, const MatmulOptions& options,
                 const Dims& index);

/// All of them.
Tensor matmul(const View& a, const View& b, const View& before, const MatmulOptions& options = {});

}  // namespace tilewright::reference
