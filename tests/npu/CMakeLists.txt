tilewright_test(npu faults_test.cpp products_test.cpp)
