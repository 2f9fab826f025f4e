#include "array.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define NPY_TARGET_VERSION NPY_1_22_API_VERSION
#include <numpy/arrayobject.h>

#include "base/validate.hpp"
#include "dlpack.hpp"

namespace tilewright::python {
namespace {

/// How NumPy and DLPack name each `DType`, in its order.
struct TypeCodes {
  int numpy;
  char numpy_kind;
  nb::dlpack::dtype_code dlpack;
};
using Code = nb::dlpack::dtype_code;
constexpr TypeCodes kTypeCodes[kDTypeCount] = {
    {NPY_FLOAT32, 'f', Code::Float},     {NPY_FLOAT64, 'f', Code::Float},
    {NPY_NOTYPE, 0, Code::Bfloat},       {NPY_FLOAT16, 'f', Code::Float},
    {NPY_INT8, 'i', Code::Int},          {NPY_INT16, 'i', Code::Int},
    {NPY_INT32, 'i', Code::Int},         {NPY_INT64, 'i', Code::Int},
    {NPY_UINT64, 'u', Code::UInt},       {NPY_BOOL, 'b', Code::Bool},
    {NPY_COMPLEX64, 'c', Code::Complex}, {NPY_COMPLEX128, 'c', Code::Complex}};

template <class Matches>
std::optional<DType> find_dtype(const Matches& matches) {
  for (int index = 0; index < kDTypeCount; ++index) {
    const auto dtype = static_cast<DType>(index);
    if (matches(dtype, kTypeCodes[index])) return dtype;
  }
  return std::nullopt;
}

nb::object checked(void* new_reference) {
  if (new_reference == nullptr) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(new_reference));
}

PyArrayObject* as_numpy(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

DType dtype_of_descriptor(std::string_view operation, std::string_view name, PyArray_Descr* type) {
  if (PyTypeNum_ISUSERDEF(type->type_num)) {
    if (std::string_view(type->typeobj->tp_name).ends_with("bfloat16")) return DType::bf16;
  } else if (const auto found = find_dtype([&](DType dtype, const TypeCodes& codes) {
               return codes.numpy_kind == type->kind && size_of(dtype) == PyDataType_ELSIZE(type);
             })) {
    return *found;
  }
  fail_type(operation, name, " has the unsupported type ",
            nb::str(nb::handle(reinterpret_cast<PyObject*>(type))).c_str());
}

PyArray_Descr* new_descriptor(DType dtype) {
  if (dtype != DType::bf16) return PyArray_DescrFromType(kTypeCodes[static_cast<int>(dtype)].numpy);
  PyArray_Descr* type = nullptr;
  const nb::object scalar = nb::module_::import_("ml_dtypes").attr("bfloat16");
  if (PyArray_DescrConverter(scalar.ptr(), &type) == 0) throw nb::python_error();
  return type;
}

void check_rank(std::string_view operation, std::string_view name, int rank) {
  if (rank > kMaxRank) fail_value(operation, name, " has ", rank, " axes; the limit is ", kMaxRank);
}

/// Native byte order, aligned, and with strides in whole elements.
bool is_viewable(PyArrayObject* array) {
  bool viewable = PyArray_ISALIGNED(array) && PyArray_ISNOTSWAPPED(array);
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    viewable &= PyArray_DIM(array, axis) <= 1 ||
                (PyArray_STRIDE(array, axis) & (PyArray_ITEMSIZE(array) - 1)) == 0;
  }
  return viewable;
}

Array view_numpy(std::string_view operation, std::string_view name, nb::object owner) {
  PyArrayObject* array = as_numpy(owner);
  check_rank(operation, name, PyArray_NDIM(array));
  Array result;
  result.dtype = dtype_of_descriptor(operation, name, PyArray_DESCR(array));
  const int shift = __builtin_ctzll(size_of(result.dtype));
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    result.shape.push_back(PyArray_DIM(array, axis));
    result.strides.push_back(PyArray_STRIDE(array, axis) >> shift);
  }
  result.data = PyArray_DATA(array);
  result.owner = std::move(owner);
  return result;
}

struct Torch {
  nb::handle tensor_type, empty_strided, cpu;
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
  torch.empty_strided = keep(module.attr("empty_strided"));
  torch.cpu = keep(module.attr("device")("cpu"));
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
  const auto found = find_dtype([&](DType dtype, const TypeCodes& codes) {
    return static_cast<int>(codes.dlpack) == tensor.dtype.code &&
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
    result.shape.push_back(tensor.shape[axis]);
    result.strides.push_back(tensor.strides[axis]);
  }
  result.data = static_cast<char*>(tensor.data) + tensor.byte_offset;
  result.owner = nb::borrow(object);
  result.is_tensor = true;
  return result;
}

nb::object tuple_of(const Dims& dims) {
  nb::object tuple = checked(PyTuple_New(dims.size()));
  for (int axis = 0; axis < dims.size(); ++axis) {
    PyTuple_SET_ITEM(tuple.ptr(), axis, nb::int_(dims[axis]).release().ptr());
  }
  return tuple;
}

nb::object new_tensor(const Layout& layout) {
  const Torch& torch = *imported_torch();
  return torch.empty_strided(tuple_of(layout.shape), tuple_of(layout.strides),
                             nb::arg("dtype") = torch.dtypes[static_cast<int>(layout.dtype)],
                             nb::arg("device") = torch.cpu);
}

nb::object new_numpy(const Layout& layout) {
  npy_intp shape[kMaxRank], strides[kMaxRank];
  for (int axis = 0; axis < layout.rank(); ++axis) {
    shape[axis] = layout.shape[axis];
    strides[axis] = layout.strides[axis] * size_of(layout.dtype);
  }
  return checked(PyArray_NewFromDescr(&PyArray_Type, new_descriptor(layout.dtype), layout.rank(),
                                      shape, strides, nullptr, 0, nullptr));
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

Array input_array(std::string_view operation, std::string_view name, nb::handle object) {
  if (PyArray_Check(object.ptr())) {
    if (is_viewable(as_numpy(object))) return view_numpy(operation, name, nb::borrow(object));
  } else if (is_tensor(object)) {
    return view_tensor(operation, name, object);
  }
  nb::object array = checked(PyArray_CheckFromAny(
      object.ptr(), nullptr, 0, 0, NPY_ARRAY_ALIGNED | NPY_ARRAY_NOTSWAPPED, nullptr));
  if (!is_viewable(as_numpy(array))) array = checked(PyArray_NewCopy(as_numpy(array), NPY_CORDER));
  return view_numpy(operation, name, std::move(array));
}

Array output_array(std::string_view operation, std::string_view name, nb::handle object) {
  if (!PyArray_Check(object.ptr())) {
    if (is_tensor(object)) return view_tensor(operation, name, object);
    fail_type(operation, name, " must be an array or a tensor, not ",
              Py_TYPE(object.ptr())->tp_name);
  }
  Array result = view_numpy(operation, name, nb::borrow(object));
  if (!PyArray_ISWRITEABLE(as_numpy(object))) fail_value(operation, name, " is read-only");
  if (!is_viewable(as_numpy(object))) fail_value(operation, name, " is unaligned or byte-swapped");
  return result;
}

Array new_array(std::string_view operation, const Array& like, const Layout& layout) {
  check_layout(operation, "the result", layout);
  try {
    return like.is_tensor ? view_tensor(operation, "the result", new_tensor(layout))
                          : view_numpy(operation, "the result", new_numpy(layout));
  } catch (const nb::python_error& error) {
    // PyTorch's allocator raises RuntimeError.
    if (!error.matches(PyExc_MemoryError) && !error.matches(PyExc_RuntimeError)) throw;
    fail(ErrorCode::out_of_memory, operation, "cannot allocate a result of shape ", layout.shape);
  }
}

DType dtype_from(std::string_view operation, nb::handle object) {
  if (const Torch* torch = imported_torch()) {
    for (int index = 0; index < kDTypeCount; ++index) {
      if (object.is(torch->dtypes[index])) return static_cast<DType>(index);
    }
  }
  PyArray_Descr* type = nullptr;
  if (PyArray_DescrConverter(object.ptr(), &type) == 0) {
    PyErr_Clear();
    fail_type(operation, nb::repr(object).c_str(), " is not a supported type");
  }
  const nb::object owner = checked(type);
  return dtype_of_descriptor(operation, "the result", type);
}

}  // namespace tilewright::python
