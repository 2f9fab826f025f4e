# Compiler settings for every target of the project.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Kernels unroll and vectorise explicitly, so -O3 only costs build time. Fused multiply-adds are
# explicit too, which keeps the bits of a result independent of how the compiler inlined it.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno)
if(TILEWRIGHT_WERROR)
  add_compile_options(-Werror)
endif()

# Pool threads outlive dlclose(), so their code must stay mapped.
function(tilewright_keep_loaded target)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    target_link_options(${target} PRIVATE "LINKER:-z,nodelete")
  endif()
endfunction()

# Hidden visibility alone still exports the standard library's templates.
function(tilewright_export_only target version_script)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    set(script ${PROJECT_SOURCE_DIR}/${version_script})
    target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
  endif()
endfunction()
