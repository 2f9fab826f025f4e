if(NOT TILEWRIGHT_MPI)
  return()
endif()

# The algorithms join the core library, and know MPI only as the interface in network.hpp.
target_sources(tilewright_objects PRIVATE
  agreement.cpp chirp_fft.cpp fft_plan.cpp line_fft.cpp multiply.cpp pipeline.cpp product.cpp
  slab_fft.cpp)

add_library(tilewright_mpi_objects OBJECT api.cpp c_api.cpp communicator.cpp)
target_include_directories(tilewright_mpi_objects PUBLIC ../../include ..)
target_link_libraries(tilewright_mpi_objects PUBLIC MPI::MPI_CXX)

add_library(tilewright_mpi SHARED $<TARGET_OBJECTS:tilewright_mpi_objects>)
add_library(tilewright::mpi ALIAS tilewright_mpi)
target_link_libraries(tilewright_mpi PUBLIC tilewright $<BUILD_INTERFACE:MPI::MPI_CXX>)
set_target_properties(tilewright_mpi PROPERTIES EXPORT_NAME mpi VERSION ${PROJECT_VERSION}
                      SOVERSION 0 INSTALL_RPATH "$ORIGIN"
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
tilewright_export_only(tilewright_mpi cmake/exports.map)
