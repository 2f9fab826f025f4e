// NumPy arrays and PyTorch tensors as views, without a copy.
#pragma once

#include <optional>
#include <string_view>

#include "areas.hpp"
#include "tilewright/view.hpp"

namespace tilewright::python {

void import_numpy();

/// A view and the Python object that owns its memory.
struct Array : MutableView {
  nb::object owner;
  bool is_tensor = false;
};

/// Takes a tensor, or whatever `numpy.asarray` takes. Only unaligned or byte-swapped arrays are
/// copied. It knows nothing of autograd or PyTorch's lazy negation and conjugation, so tensors go
/// through `tilewright.torch` first.
Array input_array(std::string_view operation, std::string_view name, nb::handle object);

/// The same, or nothing for None.
inline std::optional<Array> optional_input_array(std::string_view operation, std::string_view name,
                                                 nb::handle object) {
  return object.is_none() ? std::nullopt : std::optional(input_array(operation, name, object));
}

/// Takes a writable array or a tensor, and never copies.
Array output_array(std::string_view operation, std::string_view name, nb::handle object);

/// An uninitialised array or tensor, whichever `like` is. The layout must have no gaps.
Array new_array(std::string_view operation, const Array& like, const Layout& layout);

/// Takes a `torch.dtype`, or whatever `numpy.dtype` takes.
DType dtype_from(std::string_view operation, nb::handle object);

}  // namespace tilewright::python
