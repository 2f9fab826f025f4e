// PyTorch's side of array.hpp. Nothing compiles or links against PyTorch.
#pragma once

#include "array.hpp"

namespace tilewright::python {

bool is_tensor(nb::handle object);

Array view_tensor(std::string_view operation, std::string_view name, nb::handle object);

Array new_tensor(std::string_view operation, const Layout& layout);

/// Nothing unless `object` is a `torch.dtype` that the library has.
std::optional<DType> tensor_dtype_from(nb::handle object);

}  // namespace tilewright::python
