tilewright_test(runtime memory_test.cpp overlap_test.cpp quota_test.cpp threads_test.cpp)
