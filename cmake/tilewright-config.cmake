# find_package(tilewright) gives tilewright::tilewright. Only the component mpi looks for MPI.
include(${CMAKE_CURRENT_LIST_DIR}/tilewright-targets.cmake)

if(mpi IN_LIST tilewright_FIND_COMPONENTS AND NOT TARGET tilewright::mpi
   AND EXISTS ${CMAKE_CURRENT_LIST_DIR}/tilewright-mpi-targets.cmake)
  find_package(MPI QUIET)
  if(MPI_FOUND)
    include(${CMAKE_CURRENT_LIST_DIR}/tilewright-mpi-targets.cmake)
    target_link_libraries(tilewright::mpi INTERFACE
      $<TARGET_NAME_IF_EXISTS:MPI::MPI_C> $<TARGET_NAME_IF_EXISTS:MPI::MPI_CXX>)
  endif()
endif()

foreach(component IN LISTS tilewright_FIND_COMPONENTS)
  if(TARGET tilewright::${component})
    set(tilewright_${component}_FOUND TRUE)
  elseif(tilewright_FIND_REQUIRED_${component})
    set(tilewright_FOUND FALSE)
    set(tilewright_NOT_FOUND_MESSAGE "There is no component '${component}'. The only one is mpi, \
which needs MPI and a build with -DTILEWRIGHT_MPI=ON.")
  endif()
endforeach()
