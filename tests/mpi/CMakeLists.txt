if(NOT TILEWRIGHT_MPI)
  return()
endif()

add_executable(test_mpi main.cpp errors_test.cpp fft_test.cpp product_test.cpp)
target_link_libraries(test_mpi PRIVATE tilewright_mpi_objects tilewright_test_support)
set_target_properties(test_mpi PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# A C program on the shared libraries, as a user would write it.
add_executable(mpi_example ${PROJECT_SOURCE_DIR}/examples/mpi_spectrum.c)
target_link_libraries(mpi_example PRIVATE tilewright::mpi m)

# For Open MPI: more ranks than cores, which yield while they wait, on shared memory and loopback.
set(environment
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_hwloc_base_binding_policy=none
  OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=sm
  OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_plm=isolated
  OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo TILEWRIGHT_NUM_THREADS=1
  LSAN_OPTIONS=detect_leaks=0)

function(tilewright_mpi_test name ranks target)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
                                $<TARGET_FILE:${target}> ${ARGN})
  # The time limit turns a hang into a failure.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300
                       PROCESSORS ${ranks})
endfunction()

foreach(ranks 1 2 3 4 8)
  tilewright_mpi_test(mpi_${ranks} ${ranks} test_mpi --gtest_brief=1)
endforeach()
tilewright_mpi_test(mpi_example 3 mpi_example)
if(TILEWRIGHT_CLI)
  tilewright_mpi_test(mpi_bench 3 tilewright_mpi_cli bench --seconds 0 --dtype c64 c128
                      --shape 262144 100003 300x211 40x50x33 --bits 3e6)
  tilewright_mpi_test(mpi_bench_refusal 2 tilewright_mpi_cli bench --bits 3e13)
  set_tests_properties(mpi_bench_refusal PROPERTIES PASS_REGULAR_EXPRESSION "bytes of memory")
endif()
