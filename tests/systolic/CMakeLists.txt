tilewright_test(systolic systolic_test.cpp)
