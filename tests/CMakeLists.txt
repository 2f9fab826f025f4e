find_package(GTest REQUIRED)

# Test code is mostly assertion macros, which are slow to optimise and gain nothing from it.
add_compile_options(-O0)

add_library(tilewright_test_support STATIC support/guarded_tensor.cpp support/isa_test.cpp)
target_compile_options(tilewright_test_support PRIVATE -O1)
target_include_directories(tilewright_test_support PUBLIC .)
target_link_libraries(tilewright_test_support PUBLIC tilewright_reference GTest::gtest_main)

# One program for each module, named test_<module>. Its files compile as one unit, because parsing
# GoogleTest takes longer than the tests in a file.
function(tilewright_test module)
  add_executable(test_${module} ${ARGN})
  target_link_libraries(test_${module} PRIVATE tilewright_test_support)
  set_target_properties(test_${module} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${module} COMMAND test_${module} --gtest_brief=1)
endfunction()

tilewright_add_modules(.)
