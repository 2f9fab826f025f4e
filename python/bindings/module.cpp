#include "areas.hpp"
#include "array.hpp"

namespace tilewright::python {
namespace {

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetString(error.code() == ErrorCode::invalid_type    ? PyExc_TypeError
                    : error.code() == ErrorCode::out_of_memory ? PyExc_MemoryError
                                                               : PyExc_ValueError,
                    error.what());
  }
}

}  // namespace
}  // namespace tilewright::python

NB_MODULE(_core, module) {
  using namespace tilewright::python;
  import_numpy();
  // Objects that PyTorch or a cycle still holds at exit are no fault of the program's.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  bind_bigint(module);
  bind_conv(module);
  bind_npu(module);
  bind_runtime(module);
  bind_matmul(module);
  bind_attention(module);
  bind_fft(module);
  bind_systolic(module);
}
