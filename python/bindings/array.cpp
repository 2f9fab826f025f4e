#include "array.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define NPY_TARGET_VERSION NPY_1_22_API_VERSION
#include <numpy/arrayobject.h>

#include "aligned_memory.hpp"
#include "base/validate.hpp"
#include "tensor.hpp"

namespace tilewright::python {
namespace {

/// How NumPy names each `DType`, in its order.
struct NumpyCodes {
  int number;
  char kind;
};
constexpr NumpyCodes kNumpyCodes[kDTypeCount] = {
    {NPY_FLOAT32, 'f'}, {NPY_FLOAT64, 'f'}, {NPY_NOTYPE, 0},      {NPY_FLOAT16, 'f'},
    {NPY_INT8, 'i'},    {NPY_INT16, 'i'},   {NPY_INT32, 'i'},     {NPY_INT64, 'i'},
    {NPY_UINT64, 'u'},  {NPY_BOOL, 'b'},    {NPY_COMPLEX64, 'c'}, {NPY_COMPLEX128, 'c'}};

// Empirical: below this, changing NumPy's allocator costs more than aligned stores save.
constexpr Index kAlignedResultBytes = Index{16} << 10;

PyArrayObject* as_numpy(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

DType dtype_of_descriptor(std::string_view operation, std::string_view name, PyArray_Descr* type) {
  if (PyTypeNum_ISUSERDEF(type->type_num)) {
    if (std::string_view(type->typeobj->tp_name).ends_with("bfloat16")) return DType::bf16;
  } else if (const auto found = find_dtype([&](DType dtype, int index) {
               return kNumpyCodes[index].kind == type->kind &&
                      size_of(dtype) == PyDataType_ELSIZE(type);
             })) {
    return *found;
  }
  fail_type(operation, name, " has the unsupported type ",
            nb::str(nb::handle(reinterpret_cast<PyObject*>(type))).c_str());
}

PyArray_Descr* new_descriptor(DType dtype) {
  if (dtype != DType::bf16)
    return PyArray_DescrFromType(kNumpyCodes[static_cast<int>(dtype)].number);
  static PyArray_Descr* bf16 = nullptr;  // Guarded by the GIL, and kept for good.
  if (bf16 == nullptr) {
    const nb::object scalar = nb::module_::import_("ml_dtypes").attr("bfloat16");
    if (PyArray_DescrConverter(scalar.ptr(), &bf16) == 0) throw nb::python_error();
  }
  Py_INCREF(bf16);
  return bf16;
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
    result.add_axis(PyArray_DIM(array, axis), PyArray_STRIDE(array, axis) >> shift);
  }
  result.data = PyArray_DATA(array);
  result.owner = std::move(owner);
  return result;
}

/// While one exists, new arrays start on a cache line, unless the program has its own allocator.
class AlignedArrays {
 public:
  AlignedArrays() : active_(checked(PyDataMem_GetHandler()).ptr() == PyDataMem_DefaultHandler) {
    static PyDataMem_Handler handler{
        "tilewright",
        1,
        {nullptr, allocate_aligned, allocate_aligned_zeros, resize_aligned, free_aligned}};
    static PyObject* const capsule =
        checked(PyCapsule_New(&handler, "mem_handler", nullptr)).release().ptr();
    if (active_) checked(PyDataMem_SetHandler(capsule));
  }
  ~AlignedArrays() {
    if (active_) Py_XDECREF(PyDataMem_SetHandler(nullptr));
  }
  AlignedArrays(const AlignedArrays&) = delete;
  AlignedArrays& operator=(const AlignedArrays&) = delete;

 private:
  bool active_;
};

Array new_numpy(std::string_view operation, const Layout& layout) {
  npy_intp shape[kMaxRank], strides[kMaxRank];
  for (int axis = 0; axis < layout.rank(); ++axis) {
    shape[axis] = layout.shape[axis];
    strides[axis] = layout.strides[axis] * size_of(layout.dtype);
  }
  std::optional<AlignedArrays> aligned;
  if (layout.size() >= kAlignedResultBytes / size_of(layout.dtype)) aligned.emplace();
  return view_numpy(
      operation, "the result",
      checked(PyArray_NewFromDescr(&PyArray_Type, new_descriptor(layout.dtype), layout.rank(),
                                   shape, strides, nullptr, 0, nullptr)));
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

Array new_array(std::string_view operation, bool as_tensor, const Layout& layout) {
  check_layout(operation, "the result", layout);
  try {
    return as_tensor ? new_tensor(operation, layout) : new_numpy(operation, layout);
  } catch (const nb::python_error& error) {
    // PyTorch's allocator raises RuntimeError.
    if (!error.matches(PyExc_MemoryError) && !error.matches(PyExc_RuntimeError)) throw;
    fail(ErrorCode::out_of_memory, operation, "cannot allocate a result of shape ", layout.shape);
  }
}

DType dtype_from(std::string_view operation, nb::handle object) {
  if (const auto dtype = tensor_dtype_from(object)) return *dtype;
  PyArray_Descr* type = nullptr;
  if (PyArray_DescrConverter(object.ptr(), &type) == 0) {
    PyErr_Clear();
    fail_type(operation, nb::repr(object).c_str(), " is not a supported type");
  }
  const nb::object owner = checked(type);
  return dtype_of_descriptor(operation, "the result", type);
}

}  // namespace tilewright::python
