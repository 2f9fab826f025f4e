if(TILEWRIGHT_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  nanobind_add_module(_interfaces NB_SUPPRESS_WARNINGS interfaces.cpp)
  target_link_libraries(_interfaces PRIVATE tilewright)
  set_target_properties(_interfaces PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python)
endif()

# Benchmarks against peers that only C offers in their best form. Each is built when asked for by
# name, and exists if its peer is installed.
find_package(PkgConfig QUIET)
if(NOT PkgConfig_FOUND)
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

pkg_check_modules(GMP QUIET IMPORTED_TARGET gmp)
if(GMP_FOUND)
  add_executable(bench_gmp gmp.cpp)
  target_link_libraries(bench_gmp PRIVATE tilewright_reference PkgConfig::GMP)
endif()

pkg_check_modules(FFTW QUIET IMPORTED_TARGET fftw3 fftw3f)
find_library(FFTW_MPI fftw3_mpi)
find_library(FFTWF_MPI fftw3f_mpi)
if(TILEWRIGHT_MPI AND FFTW_FOUND AND FFTW_MPI AND FFTWF_MPI)
  add_executable(bench_fftw_mpi fftw_mpi.cpp)
  target_link_libraries(bench_fftw_mpi PRIVATE
    tilewright_mpi_objects tilewright_reference ${FFTW_MPI} ${FFTWF_MPI} PkgConfig::FFTW)
endif()
