tilewright_test(matmul cases_test.cpp errors_test.cpp properties_test.cpp)
