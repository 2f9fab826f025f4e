if(NOT TILEWRIGHT_MPI)
  return()
endif()

# As in the main command, what includes CLI11 compiles as one unoptimised unit.
add_executable(tilewright_mpi_cli main.cpp trials.cpp ../bench/workload.cpp)
set_target_properties(tilewright_mpi_cli PROPERTIES OUTPUT_NAME tilewright-mpi UNITY_BUILD ON
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(tilewright_mpi_cli PRIVATE -O0)
set_source_files_properties(trials.cpp PROPERTIES COMPILE_OPTIONS -O2)
target_link_libraries(tilewright_mpi_cli PRIVATE
  tilewright_mpi_objects tilewright_reference CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
