// NumPy arrays and PyTorch tensors as views, without a copy.
#pragma once

#include <optional>
#include <string_view>

#include "areas.hpp"
#include "base/errors.hpp"

namespace tilewright::python {

void import_numpy();

/// A view and the Python object that owns its memory.
struct Array : MutableView {
  nb::object owner;
  bool is_tensor = false;
  double elements = 1;  ///< Not an integer, since the extents of an empty array may overflow one.

  void add_axis(Index extent, Index stride) {
    shape.push_back(extent);
    strides.push_back(stride);
    elements *= static_cast<double>(extent);
  }
};

inline void check_rank(std::string_view operation, std::string_view name, int rank) {
  if (rank > kMaxRank) fail_value(operation, name, " has ", rank, " axes; the limit is ", kMaxRank);
}

/// The first type for which `matches(type, its number)` holds.
template <class Matches>
std::optional<DType> find_dtype(const Matches& matches) {
  for (int index = 0; index < kDTypeCount; ++index) {
    if (matches(static_cast<DType>(index), index)) return static_cast<DType>(index);
  }
  return std::nullopt;
}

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

/// An uninitialised array or tensor. The layout must have no gaps.
Array new_array(std::string_view operation, bool as_tensor, const Layout& layout);

/// `out`, or if that is None a new array of the kind of `like`.
inline Array result_array(std::string_view operation, nb::handle out, const Array& like,
                          const Layout& layout) {
  return out.is_none() ? new_array(operation, like.is_tensor, layout)
                       : output_array(operation, "out", out);
}

/// Takes a `torch.dtype`, or whatever `numpy.dtype` takes.
DType dtype_from(std::string_view operation, nb::handle object);

}  // namespace tilewright::python
