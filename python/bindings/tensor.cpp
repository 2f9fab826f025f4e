#include "tensor.hpp"

#include "base/errors.hpp"
#include "base/memory.hpp"
#include "dlpack.hpp"

namespace tilewright::python {
namespace {

/// How DLPack names each `DType`, in its order.
using Code = nb::dlpack::dtype_code;
constexpr Code kDlpackCodes[kDTypeCount] = {Code::Float, Code::Float, Code::Bfloat,  Code::Float,
                                            Code::Int,   Code::Int,   Code::Int,     Code::Int,
                                            Code::UInt,  Code::Bool,  Code::Complex, Code::Complex};

struct Torch {
  nb::handle tensor_type, empty_strided;
  nb::handle dtypes[kDTypeCount];
  const DlpackExchange* exchange = nullptr;
};

/// PyTorch's entry points, once the program has imported it. The references are kept for good.
const Torch* imported_torch() {
  static Torch torch;  // Guarded by the GIL.
  if (torch.exchange != nullptr) return &torch;
  const nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  if (!module.is_valid() || !nb::hasattr(module, "Tensor")) return nullptr;
  const auto keep = [](nb::object object) { return object.release(); };
  torch.tensor_type = keep(module.attr("Tensor"));
  // The allocator of Inductor's generated code, which passes by the parser and the dispatcher.
  torch.empty_strided =
      keep(module.attr("_C").attr("_dynamo").attr("guards").attr("_empty_strided_cpu"));
  for (int index = 0; index < kDTypeCount; ++index) {
    torch.dtypes[index] = keep(module.attr(name_of(static_cast<DType>(index))));
  }
  const nb::object capsule =
      nb::getattr(torch.tensor_type, "__dlpack_c_exchange_api__", nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api")) return nullptr;
  const auto* exchange = static_cast<const DlpackExchange*>(
      PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  if (exchange->major_version != 1) return nullptr;
  torch.exchange = exchange;
  return &torch;
}

nb::object tuple_of(const Dims& dims) {
  nb::object tuple = checked(PyTuple_New(dims.size()));
  for (int axis = 0; axis < dims.size(); ++axis) {
    PyTuple_SET_ITEM(tuple.ptr(), axis, nb::int_(dims[axis]).release().ptr());
  }
  return tuple;
}

}  // namespace

bool is_tensor(nb::handle object) {
  const Torch* torch = imported_torch();
  return torch != nullptr && PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(
                                                                  torch->tensor_type.ptr()));
}

Array view_tensor(std::string_view operation, std::string_view name, nb::handle object) {
  nb::dlpack::dltensor tensor;
  const bool borrowed = imported_torch()->exchange->borrow_tensor(object.ptr(), &tensor) == 0;
  if (!borrowed || tensor.device.device_type != nb::device::cpu::value) {
    PyErr_Clear();
    fail_type(operation, name, " must be a dense tensor of a supported type on the CPU");
  }
  const auto found = find_dtype([&](DType dtype, int index) {
    return static_cast<int>(kDlpackCodes[index]) == tensor.dtype.code &&
           size_of(dtype) * 8 == tensor.dtype.bits;
  });
  if (!found) {
    fail_type(operation, name, " has the unsupported type ",
              nb::str(nb::object(object.attr("dtype"))).c_str());
  }
  check_rank(operation, name, tensor.ndim);
  Array result;
  result.dtype = *found;
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    result.add_axis(tensor.shape[axis], tensor.strides[axis]);
  }
  result.data = static_cast<char*>(tensor.data) + tensor.byte_offset;
  result.owner = nb::borrow(object);
  result.is_tensor = true;
  return result;
}

Array new_tensor(std::string_view operation, const Layout& layout) {
  const Torch& torch = *imported_torch();
  Array result = view_tensor(operation, "the result",
                             torch.empty_strided(tuple_of(layout.shape), tuple_of(layout.strides),
                                                 torch.dtypes[static_cast<int>(layout.dtype)]));
  // A large result is often fresh from the system. NumPy gives its arrays the same advice.
  prefer_huge_pages(result.data, static_cast<Index>(result.elements) * size_of(result.dtype));
  return result;
}

std::optional<DType> tensor_dtype_from(nb::handle object) {
  const Torch* torch = imported_torch();
  if (torch == nullptr) return std::nullopt;
  return find_dtype([&](DType /*dtype*/, int index) { return object.is(torch->dtypes[index]); });
}

}  // namespace tilewright::python
