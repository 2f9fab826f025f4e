tilewright_test(fft transform_test.cpp plan_test.cpp convolve_test.cpp)
