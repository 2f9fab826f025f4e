tilewright_test(attention cases_test.cpp dropout_test.cpp errors_test.cpp properties_test.cpp)
