# Instruments the library, with the kernels of one instruction set. The other kernels, the tests and
# the reference compile as in any build, so a compiler cache already has them, and they run fast.
set(TILEWRIGHT_SANITIZE_ISA portable CACHE STRING "The instruction set whose kernels are sanitized")

set(instrumented tilewright_objects tilewright_${TILEWRIGHT_SANITIZE_ISA})
if(TILEWRIGHT_SANITIZE_ISA STREQUAL "avx512_bf16")
  list(APPEND instrumented tilewright_avx512)
endif()
foreach(target IN LISTS instrumented)
  target_compile_options(${target} PRIVATE
    -Og -g1 -fsanitize=${TILEWRIGHT_SANITIZE} -fno-sanitize-recover=all)
endforeach()

add_link_options(-fsanitize=${TILEWRIGHT_SANITIZE})
