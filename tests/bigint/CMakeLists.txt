tilewright_test(bigint errors_test.cpp products_test.cpp)
