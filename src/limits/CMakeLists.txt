target_sources(tilewright_objects PRIVATE)
tilewright_kernels(kernels/peak.cpp)
