# One object library for each instruction set. See src/simd/dispatch.hpp for the run-time side.
set(TILEWRIGHT_FLAGS_portable "")
set(TILEWRIGHT_FLAGS_avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
set(TILEWRIGHT_FLAGS_avx512 ${TILEWRIGHT_FLAGS_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
set(TILEWRIGHT_FLAGS_avx512_bf16 ${TILEWRIGHT_FLAGS_avx512} -mavx512bf16 -mavx512vnni -mavx512ifma)

set(TILEWRIGHT_ISAS portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  list(APPEND TILEWRIGHT_ISAS avx2 avx512 avx512_bf16)
endif()
set(TILEWRIGHT_ONLY_ISA "" CACHE STRING "Build one instruction set alone, for quick kernel work")
if(TILEWRIGHT_ONLY_ISA)
  string(REPLACE avx512_bf16 "avx512;avx512_bf16" TILEWRIGHT_ISAS ${TILEWRIGHT_ONLY_ISA})
endif()

set(TILEWRIGHT_OBJECTS $<TARGET_OBJECTS:tilewright_objects>)
foreach(isa IN LISTS TILEWRIGHT_ISAS)
  string(TOUPPER ${isa} upper)
  add_compile_definitions(TW_BUILT_${upper})
  add_library(tilewright_${isa} OBJECT)
  set_target_properties(tilewright_${isa} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(tilewright_${isa} PRIVATE include src)
  target_compile_definitions(tilewright_${isa} PRIVATE TW_ISA=${isa})
  # Optimised in every build type: an inline function left out of line could replace its baseline
  # twin at link time and crash older CPUs.
  target_compile_options(tilewright_${isa} PRIVATE -O2 -fno-exceptions ${TILEWRIGHT_FLAGS_${isa}})
  list(APPEND TILEWRIGHT_OBJECTS $<TARGET_OBJECTS:tilewright_${isa}>)
endforeach()

# Compiles the given sources once for each instruction set. With NO_DOT they use nothing that
# avx512_bf16 adds, and that level runs their avx512 build.
function(tilewright_kernels)
  cmake_parse_arguments(arg "NO_DOT" "" "" ${ARGN})
  foreach(isa IN LISTS TILEWRIGHT_ISAS)
    if(NOT (arg_NO_DOT AND isa STREQUAL "avx512_bf16"))
      target_sources(tilewright_${isa} PRIVATE ${arg_UNPARSED_ARGUMENTS})
    endif()
  endforeach()
endfunction()
