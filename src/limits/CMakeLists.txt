target_sources(tilewright_objects PRIVATE limits.cpp)
tilewright_kernels(NO_DOT kernels/read.cpp)
