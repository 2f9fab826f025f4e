tilewright_test(hosts
  allocation_test.cpp bad_calls_test.cpp c_calls.cpp failing_allocator.cpp offsets_test.cpp
  processes_test.cpp wild_plans_test.cpp workloads.cpp)
target_link_options(test_hosts PRIVATE LINKER:--wrap=posix_memalign)
